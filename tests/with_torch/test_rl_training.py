"""From JSON Lines through the `rl` recipe to a model."""

import pickle

import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer

from dpk_assets.training import ChatDataset, collate
from tests.pipeline_kit import build, rows
from tests.transforms.chat.chat_kit import MODEL, sums, write_jsonl


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rl")
    write_jsonl(folder / "in/b.jsonl", sums(7**power for power in range(8)))
    write_jsonl(folder / "in/B.jsonl", sums(range(10, 40)))
    build("rl", folder / "in", folder / "out", options={"chat_prompts": {"test_fraction": 0.2}})
    return folder / "out"


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture
def load(output, tokenizer, tmp_path):
    config = {"cache_dir": tmp_path, "max_prompt_length": 64, "return_raw_chat": True}
    return lambda path, **more: ChatDataset(output / path, tokenizer, config | more)


def test_an_assets_folder_gives_the_items_of_transformers(load, output, tokenizer):
    table, items = rows(output, "ededup"), list(load("ededup", split="all"))
    ids = tokenizer.apply_chat_template(table["prompt"].to_pylist(), add_generation_prompt=True)["input_ids"]
    assert [item["raw_prompt_ids"] for item in items] == ids
    assert table["prompt_length"].to_pylist() == list(map(len, ids))
    assert len({item["index"] for item in items}) == 38


def test_the_two_splits_are_not_mixed_by_mistake(load):
    with pytest.raises(ValueError, match="both splits"):
        load("export/verl")
    train, test = (
        [item["index"] for item in load(f"export/verl/{side}.parquet")] for side in ("train", "test")
    )
    assert [item["index"] for item in load("ededup")] == train
    assert [item["index"] for item in load("ededup", split="test")] == test


@pytest.mark.slow
def test_padding_does_not_change_a_models_logits(load, tokenizer):
    dataset = load("export/verl/train.parquet")
    loader = DataLoader(dataset, 4, num_workers=2, multiprocessing_context="spawn", collate_fn=collate)
    batches = list(loader)
    assert [index for batch in batches for index in batch["index"]] == [item["index"] for item in dataset]
    batch = batches[-2]
    assert not batch["attention_mask"][:, 0].any()
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    with torch.no_grad():
        inputs = {name: batch[name] for name in ("input_ids", "attention_mask", "position_ids")}
        for padded, messages in zip(model(**inputs).logits[:, -1], batch["raw_prompt"], strict=True):
            alone = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
            torch.testing.assert_close(padded, model(**alone).logits[0, -1], atol=1e-3, rtol=0)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_checkpoint_goes_on_at_the_same_item(load, workers):
    def loader(path):
        return StatefulDataLoader(
            load(path),
            batch_size=2,
            shuffle=True,
            generator=torch.Generator().manual_seed(1),
            collate_fn=collate,
            num_workers=workers,
        )

    first = loader("export/verl/train.parquet")
    batches = iter(first)
    next(batches), next(batches)
    checkpoint = pickle.dumps(first.state_dict())
    rest = [batch["index"] for batch in batches]
    resumed = loader("export/verl/train.parquet")
    resumed.load_state_dict(pickle.loads(checkpoint))
    assert [batch["index"] for batch in resumed] == rest != []

    other = loader("export/verl/test.parquet")
    other.load_state_dict(pickle.loads(checkpoint))
    with pytest.raises(RuntimeError, match="Changed since the checkpoint: files"):
        next(iter(other))
