"""`chat_tokens` on the real templates that TRL ships, against transformers and TRL's marked twins of them."""

import re
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import pytest
from transformers import PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

from tests.transforms.chat.sft_kit import ADD, byte_model, chat, tokenized, tool_chat
from transforms.chat._renderer import TODAY
from transforms.chat.chat_tokens import ChatTokens

FOLDER = Path(distribution("trl").locate_file("trl/chat_templates"))
# Each differs from the others in how it opens or closes an answer.
TEMPLATES = [
    "cohere2", "deepseek_r1_distill", "deepseekv3", "deepseekv3_v2", "deepseekv3_v5", "deepseekv4_1_flash",
    "diffusion_gemma", "gemma", "gemma3", "gemma4_v10", "glm4_7", "glm4moe", "gptoss", "laguna", "lfm2",
    "llama3", "llama3_1_v2", "llama3_2", "mistral", "mistral_large_4", "nemotron_3_nano", "olmo3_think",
    "phi3", "phi4_mini", "qwen2_5", "qwen3", "qwen3_5_nothink", "qwen3_6", "qwen3_coder", "smollm2",
]  # fmt: skip
SPECIAL = re.compile(
    r"<[|｜][^<>\s'{}]*>|<[a-z_]+\|>|</?s>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,}\]|</assistant>"
)
THOUGHT = "<think>\nLet me see.\n</think>\n\nBecause."
ORDINARY = [
    chat("What is it?", "It is the sun."),
    chat("user", "It is the sun.\n\nYes", " Yes \n", "<b>é 你好</b>", "And?", "I  said so."),
    chat("Hi", "\n I do \n", "x", " ok "),
]
# A template may refuse these, or have no place for a part of them.
DEMANDING = [
    {"messages": chat("What is it?", "It is the sun.", system="Be brief.")},
    {"messages": chat("Why?", THOUGHT)},
    {"messages": chat("Why?", THOUGHT, "And then?", THOUGHT)},
    {"messages": [*chat("Why?"), chat("", "So.")[1] | {"reasoning_content": "Hm.", "thinking": "Hm."}]},
    {"messages": tool_chat(), "tools": [ADD]},
    {"messages": tool_chat()[:2], "tools": [ADD]},
]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    special = {
        token for name in TEMPLATES for token in SPECIAL.findall((FOLDER / f"{name}.jinja").read_text())
    }
    folder = byte_model(
        tmp_path_factory.mktemp("model"), special=sorted(special), plain=["<think>", "</think>"]
    )
    return PreTrainedTokenizerFast.from_pretrained(folder)


@pytest.mark.parametrize("name", TEMPLATES)
def test_ids_are_those_of_transformers_and_labels_those_of_the_twin(name, tokenizer, monkeypatch):
    monkeypatch.setattr(chat_template_utils, "datetime", SimpleNamespace(now=lambda: TODAY))
    file, twin = FOLDER / f"{name}.jinja", (FOLDER / f"{name}_training.jinja").read_text()
    records = [*({"messages": each} for each in ORDINARY), *DEMANDING]
    ours = ChatTokens(tokenizer=tokenizer.name_or_path, chat_template=str(file), require_reasoning=False)
    rows = tokenized(ours, records).rows.to_pylist()
    assert [row["dpk_position"] for row in rows[: len(ORDINARY)]] == [*range(len(ORDINARY))]
    compared = 0
    for row in rows:
        record = records[row["dpk_position"]]
        given = {"conversation": record["messages"], "tools": record.get("tools")}
        ids = tokenizer.apply_chat_template(**given, chat_template=file.read_text(), return_dict=False)
        # GLM's leave out the last end token.
        assert row["input_ids"][: -1 if name.startswith("glm") else None] == ids
        marked = tokenizer.apply_chat_template(**given, chat_template=twin, return_assistant_tokens_mask=True)
        if marked["input_ids"] == row["input_ids"]:
            pairs = zip(marked["input_ids"], marked["assistant_masks"], strict=True)
            assert row["labels"] == [token if trained else -100 for token, trained in pairs]
            compared += 1
    assert compared
