"""`chat_prompts` renders without transformers. These tests hold the two equal."""

import json

import pytest
import tokenizers
from transformers import AutoTokenizer, Qwen2VLImageProcessorPil

from tests.transform_kit import apply
from tests.transforms.chat.chat_kit import BRIEF, MODEL, TOOLS, convert, model_folder, picture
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


AWKWARD = ["\n\n1" * 9, "x   12345  (a)'S", "cafe\u0301 नमस्ते", " <|im_end|>the the<|im_end|>the"]


@pytest.mark.parametrize(
    ("name", "model_type"),
    [
        ("GPT2Tokenizer", "llama"),
        ("GPTNeoXTokenizerFast", None),
        ("CohereTokenizerFast", None),
        ("Qwen2Tokenizer", "qwen3"),
        ("Qwen2Tokenizer", "qwen3_5"),
        ("LlamaTokenizerFast", "qwen2"),
        ("LlamaTokenizer", None),
        ("GemmaTokenizer", None),
        ("PreTrainedTokenizerFast", "llama"),
        (None, "gpt2"),
    ],
)
def test_lengths_are_those_of_the_class_that_transformers_builds(tmp_path, name, model_type):
    trained = tokenizers.Tokenizer(tokenizers.models.BPE())
    if name in ("LlamaTokenizer", "GemmaTokenizer"):
        trained.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    else:
        trained.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    special = ["<unk>", "<|im_end|>"]
    trained.train_from_iterator(AWKWARD, tokenizers.trainers.BpeTrainer(special_tokens=special))
    trained.save(str(tmp_path / "tokenizer.json"))
    settings = {"tokenizer_class": name, "chat_template": "{{ messages[0].content }}"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    if model_type:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    rows, _ = convert(
        [{"question": text, "answer": 1} for text in AWKWARD], ChatPrompts(tokenizer=str(tmp_path))
    )
    theirs = AutoTokenizer.from_pretrained(tmp_path)(AWKWARD, add_special_tokens=False)["input_ids"]
    assert [row["prompt_length"] for row in rows] == list(map(len, theirs))


def test_a_picture_counts_as_many_tokens_as_the_processor_makes(tmp_path):
    processor = Qwen2VLImageProcessorPil(size={"shortest_edge": 56 * 56, "longest_edge": 280 * 280})
    processor.save_pretrained(tmp_path)
    template = "{% for part in messages[0].content if part.type == 'image' %}<|im_end|>{% endfor %}"
    transform = ChatPrompts(tokenizer=model_folder(tmp_path, chat_template=template))
    sizes = [(10, 10), (100, 60), (333, 150), (840, 560)]
    rows, _ = convert(
        [{"question": "?", "answer": 1, "image": picture("red", size)} for size in sizes], transform
    )
    patches = [processor.get_number_of_image_patches(height, width, {}) for width, height in sizes]
    assert [row["prompt_length"] for row in rows] == [count // 4 for count in patches]
