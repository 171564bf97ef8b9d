"""`chat_prompts` renders without transformers. These tests hold the two equal."""

import pytest
from transformers import AutoTokenizer

from tests.chat.chat_kit import BRIEF, MODEL, TOOLS, model_folder
from tests.transform_kit import apply
from transforms.chat.chat_prompts import ChatPrompts

CHATS = [
    BRIEF,
    [{"role": "user", "content": "  {{ 1 }} <b>&amp; 你好 🙂\r\n<|im_end|>"}],
    [*BRIEF, {"role": "assistant", "content": "4"}, {"role": "user", "content": "Sure?"}],
]
DEMANDING = """{{ bos_token }}{{ unset_token }}
{% set seen = namespace(turns=0) %}
  {% if tools is not none %}
    {% for tool in tools %}{{ tool | tojson }}{{ tool | tojson(indent=2, sort_keys=true) }}{% endfor %}
  {% endif %}
{% for message in messages %}
    {% if message.role == 'system' %}{% continue %}{% endif %}
    {% set seen.turns = seen.turns + 1 %}
    {% generation %}
{{ seen.turns }} {{ message['content'] | trim }}{{ eos_token }}
    {% endgeneration %}
{% endfor %}
{{ documents is none }} {{ enable_thinking }}
{% if add_generation_prompt %}Go:
{% endif %}
"""
NAMED = [{"name": "default", "template": "plain"}, {"name": "tool_use", "template": DEMANDING}]
TOOL_FILES = {"chat_template.jinja": "plain", "additional_chat_templates/tool_use.jinja": DEMANDING}
LAYOUTS = {
    "settings": {"chat_template": DEMANDING, "bos_token": {"__type": "AddedToken", "content": "<|im_end|>"}},
    "file": {"files": {"chat_template.jinja": DEMANDING}},
    "named": {"chat_template": NAMED},
    "named files": {"files": TOOL_FILES},
}


@pytest.mark.parametrize("layout", ["hub", *LAYOUTS])
def test_text_and_length_equal_those_of_transformers(tmp_path, layout):
    model = MODEL if layout == "hub" else model_folder(tmp_path, **LAYOUTS[layout])
    tokenizer = AutoTokenizer.from_pretrained(model)
    for tools in (None, TOOLS):
        ours = ChatPrompts(tokenizer=model, tools=tools, chat_template_kwargs={"enable_thinking": False})
        rows = apply(ours, {"messages": CHATS, "answer": ["4"] * len(CHATS)}).rows
        options = {"tools": tools, "add_generation_prompt": True, "enable_thinking": False}
        texts = tokenizer.apply_chat_template(CHATS, tokenize=False, **options)
        assert rows["prompt_text"].to_pylist() == texts
        if layout == "hub":
            ids = tokenizer.apply_chat_template(CHATS, return_dict=False, **options)
            assert rows["prompt_length"].to_pylist() == list(map(len, ids))
