"""The token exports, opened by the programs that they are for."""

import datasets
import pyarrow.parquet as pq
import pytest
import torch
from megatron.core.datasets.indexed_dataset import DType, IndexedDataset, IndexedDatasetBuilder

from tests.chat.chat_kit import write_jsonl
from tests.pipeline_kit import build, rows
from tests.tokens.export_kit import export, tokenized
from transforms.tokens.megatron import Megatron

STEPS = ["documents", "tokenization", "megatron", {"pack": {"after": "tokenization", "sequence_length": 16}}]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretraining")
    write_jsonl(folder / "in/a.jsonl", [{"contents": ""}])
    write_jsonl(folder / "in/b.jsonl", [{"contents": f"line {size} é\n" * size} for size in (1, 30, 2, 7)])
    write_jsonl(folder / "in/c.jsonl", [{"contents": ""}])
    write_jsonl(folder / "in/test.jsonl", [{"contents": "<|endoftext|> stays text"}])
    build({"name": "pretraining", "steps": STEPS}, folder / "in", folder / "out")
    return folder / "out"


def documents(output):
    table = rows(output, "tokenization").to_pylist()
    return {(row["dpk_source"], row["dpk_position"]): [*row["tokens"], 0] for row in table}


def test_megatron_reads_every_document(output):
    prefixes = (output / "export/megatron/data_path.txt").read_text().split()
    assert len(prefixes) == 2
    files = [IndexedDataset(prefix) for prefix in prefixes]
    found = [file[number].tolist() for file in files for number in range(len(file))]
    assert found == list(documents(output).values())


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
def test_datasets_opens_the_packed_sequences(output, tmp_path, monkeypatch, streaming):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    empty = [pq.read_metadata(file).num_rows == 0 for file in sorted(output.glob("pack/*"))]
    assert empty == [True, False, True, False]
    sequences = datasets.load_dataset(
        "parquet",
        data_files=f"{output}/pack/*.parquet",
        split="train",
        cache_dir=tmp_path,
        streaming=streaming,
    )
    rebuilt = {}
    for sequence in sequences:
        assert len(sequence["input_ids"]) == 16
        for piece in sequence["documents"]:
            tokens = rebuilt.setdefault((piece["dpk_source"], piece["dpk_position"]), [])
            assert piece["document_offset"] == len(tokens)
            tokens += sequence["input_ids"][piece["start"] :][: piece["length"]]
    assert rebuilt == documents(output)
