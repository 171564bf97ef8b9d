"""TRL's trainers on the `sft` recipe's files, called as the manual calls them."""

import re
from functools import partial

import datasets
import pytest
import torch
import trl
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from tests.transform_kit import ROOT
from tests.transforms.chat.sft_kit import ADD, chat, run_sft, tool_chat

SFT, DPO = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sft.md").read_text(), re.DOTALL)
QUICK = {"max_steps": 4, "learning_rate": 0.01, "logging_steps": 1, "use_cpu": True, "bf16": False}
QUICK |= {"save_strategy": "no", "report_to": "none", "per_device_train_batch_size": 2}
CHATS = [{"messages": chat(f"What is {n} plus {n}?", f"It is {2 * n}.", "Sure?", "Yes.")} for n in range(40)]


def trained(script, folder, monkeypatch):
    """The trainer that the manual's code makes, after a few steps with a tiny model."""
    tokenizer = AutoTokenizer.from_pretrained(folder / "model")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder / "model")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", folder / "cache")
    for name in ("SFTConfig", "DPOConfig"):
        monkeypatch.setattr(trl, name, partial(getattr(trl, name), **QUICK))
    names = {"model": str(folder / "model")}
    exec(re.sub(r"(?m)^(\w+Trainer\(.*\))\.train\(\)", r"(trainer := \1).train()", script), names)
    return names["trainer"]


def losses(trainer):
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


@pytest.mark.parametrize("pack_length", [None, 256])
def test_sft_trainer_learns_from_our_labels(tmp_path, monkeypatch, pack_length):
    run_sft(tmp_path, {"a.jsonl": CHATS}, {"trl.pack_length": pack_length})
    trainer = trained(SFT, tmp_path, monkeypatch)
    assert losses(trainer)[-1] < losses(trainer)[0] and len(trainer.eval_dataset)

    row = trainer.train_dataset[0]
    batch = trainer.data_collator([row])
    said = trainer.processing_class.decode(batch["labels"][batch["labels"] >= 0])
    assert re.fullmatch(r"(It is \d+\.<\|im_end\|>\nYes\.<\|im_end\|>\n)+", said)
    if pack_length:
        # The last conversation gets the logits that it would get alone.
        assert len(row["seq_lengths"]) > 1 and batch["position_ids"][0].tolist() == row["position_ids"]
        logits = partial(LlamaForCausalLM.from_pretrained(tmp_path / "model"), use_cache=False)
        last = slice(-row["seq_lengths"][-1], None)
        packed = logits(input_ids=batch["input_ids"], position_ids=batch["position_ids"]).logits
        assert torch.allclose(
            packed[:, last], logits(input_ids=batch["input_ids"][:, last]).logits, atol=1e-5
        )


@pytest.mark.parametrize("with_tools", [False, True])
def test_dpo_trainer_gets_our_tokens_from_the_pairs(tmp_path, monkeypatch, with_tools):
    pairs = [{"prompt": f"What is {n} plus {n}?", "chosen": str(2 * n), "rejected": "Ten."} for n in range(9)]
    pairs += [{"chosen": tool_chat()[:2], "rejected": chat("Add two.", "No."), "tools": [ADD]}] * with_tools
    run_sft(tmp_path, {"a.jsonl": pairs}, {"chat_messages.test_fraction": 0})
    trainer = trained(DPO, tmp_path, monkeypatch)
    assert len(losses(trainer)) == 4 and len(trainer.train_dataset) == len(pairs)
    for row in trainer.train_dataset:
        for side in ("chosen", "rejected"):
            assert row[f"{side}_input_ids"] == row["prompt_ids"] + row[f"{side}_ids"]
            assert row[f"{side}_labels"] == [-100] * len(row["prompt_ids"]) + row[f"{side}_ids"]
