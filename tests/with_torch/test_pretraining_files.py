"""The token exports, opened by the programs that they are for."""

from types import SimpleNamespace

import datasets
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.indexed_dataset import DType, IndexedDataset, IndexedDatasetBuilder

from tests.pipeline_kit import build, rows, write_texts
from tests.transforms.tokens.export_kit import END, export, model, prefixes, recipe, tokenized
from transforms.tokens.megatron import Megatron

STEPS = ["documents", "tokenization", "megatron", {"pack": {"after": "tokenization", "sequence_length": 16}}]


@pytest.fixture(autouse=True)
def no_download_counts(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretraining")
    write_texts(folder / "in/a.jsonl", [""])
    write_texts(folder / "in/b.jsonl", [f"line {size} é\n" * size for size in (1, 30, 2, 7)])
    write_texts(folder / "in/c.jsonl", [""])
    write_texts(folder / "in/z.jsonl", ["<|endoftext|> stays text"])
    build({"name": "pretraining", "steps": STEPS}, folder / "in", folder / "out")
    return folder / "out"


def documents(output):
    table = rows(output, "tokenization").to_pylist()
    return {(row["dpk_source"], row["dpk_position"]): [*row["tokens"], 0] for row in table}


def test_megatron_reads_every_document(output):
    files = [IndexedDataset(prefix) for prefix in prefixes(output)]
    found = [file[number].tolist() for file in files for number in range(len(file))]
    assert found == list(documents(output).values())


def samples(output, split, cache=None):
    """One epoch of each of Megatron's three datasets."""
    config = GPTDatasetConfig(
        random_seed=1,
        sequence_length=32,
        blend=(prefixes(output), None),
        split=split,
        path_to_cache=cache and str(cache),
        tokenizer=SimpleNamespace(vocab_size=31, eod=END, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
        create_attention_mask=False,
    )
    return BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, lambda: True, config).build()


@pytest.mark.parametrize("split", ["98,1,1", "949,50,1"])
def test_megatron_splits_a_corpus_with_small_shards(tmp_path, split):
    for name in "abc":
        write_texts(tmp_path / f"in/{name}.jsonl", [name * 40] * 2000)
    write_texts(tmp_path / "in/huge.jsonl", ["h " * 30_000] * 3)
    write_texts(tmp_path / "in/tiny.jsonl", ["t"] * 30)
    steps = recipe(model(tmp_path / "model"), {"megatron": {"sequence_length": 32}})
    build(steps, tmp_path / "in", tmp_path / "out")
    assert len(prefixes(tmp_path / "out")) > 1
    found = samples(tmp_path / "out", split)
    assert all(len(share[len(share) - 1]["tokens"]) == 32 for share in found)
    assert 32 * sum(map(len, found)) == pytest.approx(6000 * 41 + 90_003 + 60, abs=300)


@pytest.mark.parametrize("cache", [None, "elsewhere"])
def test_megatron_trains_on_all_of_a_rebuilt_corpus(tmp_path, cache):
    steps = recipe(model(tmp_path / "model"), "megatron")
    for count in 100, 200:
        write_texts(tmp_path / "in/a.jsonl", ["a" * 31] * count)
        build(steps, tmp_path / "in", tmp_path / "out")
        train, _, _ = samples(tmp_path / "out", "100,0,0", cache and tmp_path / cache)
        assert len(train) == count - 1


@pytest.mark.parametrize("vocab_size", [65_499, 65_500])
def test_the_bytes_are_those_that_megatron_would_write(tmp_path, vocab_size):
    texts = [[1, 2, vocab_size - 1], [], [7]]
    export(Megatron(), tokenized(texts, vocab_size), tmp_path)
    builder = IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), DType.optimal_dtype(vocab_size))
    for tokens in texts:
        builder.add_document(torch.tensor([*tokens, 0]), [len(tokens) + 1])
    builder.finalize(str(tmp_path / "theirs.idx"))
    for suffix in ("bin", "idx"):
        assert (tmp_path / f"shard.{suffix}").read_bytes() == (tmp_path / f"theirs.{suffix}").read_bytes()


@pytest.mark.parametrize("streaming", [False, True])
def test_datasets_opens_the_packed_sequences(output, tmp_path, streaming):
    empty = [pq.read_metadata(file).num_rows == 0 for file in sorted(output.glob("pack/*"))]
    assert empty == [True, False, True, False]
    sequences = datasets.load_dataset(
        str(output / "pack"), split="train", cache_dir=tmp_path, streaming=streaming
    )
    rebuilt = {}
    for sequence in sequences:
        assert len(sequence["input_ids"]) == 16
        for piece in sequence["documents"]:
            tokens = rebuilt.setdefault((piece["dpk_source"], piece["dpk_position"]), [])
            assert piece["document_offset"] == len(tokens)
            tokens += sequence["input_ids"][piece["start"] :][: piece["length"]]
    assert rebuilt == documents(output)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("asset", ["documents", "tokenization", "_removed/tokenization"])
def test_datasets_opens_all_of_a_folder(output, tmp_path, asset, streaming):
    found = datasets.load_dataset(str(output / asset), cache_dir=tmp_path, streaming=streaming)
    assert list(found) == ["train"] and list(found["train"]) == rows(output, asset).to_pylist()


def test_datasets_does_not_serve_an_earlier_build_from_its_cache(tmp_path):
    for text in "old", "new":
        write_texts(tmp_path / "in/a.jsonl", [text])
        build({"steps": ["documents"]}, tmp_path / "in", tmp_path / "out")
        found = datasets.load_dataset(str(tmp_path / "out/documents"), cache_dir=tmp_path / "cache")
        assert found["train"]["contents"] == [text]


@pytest.mark.parametrize("streaming", [False, True])
def test_the_trainer_needs_no_collator_and_takes_no_loss_on_padding(tmp_path, streaming):
    write_texts(tmp_path / "in/a.jsonl", ["abc", "de"])
    build(
        recipe(model(tmp_path / "model"), {"pack": {"sequence_length": 16}}),
        tmp_path / "in",
        tmp_path / "out",
    )
    sequences = datasets.load_dataset(
        str(tmp_path / "out/pack"), split="train", cache_dir=tmp_path / "cache", streaming=streaming
    )
    sizes = dict.fromkeys(["hidden_size", "intermediate_size"], 8) | {"num_attention_heads": 1}
    torch.manual_seed(0)
    network = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=31, num_hidden_layers=1, initializer_range=1.0, **sizes)
    )
    unpadded = torch.tensor([[2, 3, 4, END, 5, 6, END]])
    expected = network(unpadded, labels=unpadded).loss.item()
    arguments = transformers.TrainingArguments(
        tmp_path / "run", max_steps=1, use_cpu=True, save_strategy="no", report_to=[]
    )
    trained = transformers.Trainer(network, arguments, train_dataset=sequences).train()
    assert trained.training_loss == pytest.approx(expected, rel=1e-4)
