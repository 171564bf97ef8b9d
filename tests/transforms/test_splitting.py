"""A user's splitter, and the steps below one."""

import hashlib

import pytest

from dpk_assets import BuildFailed
from tests.pipeline_kit import build, dataset, ledger, rows, write_texts, write_zip

SPLITTER = """
import pyarrow as pa
from dpk_assets import Splitter

class Cut(Splitter):
    at: str = "|"
    fault: str = ""

    def adds(self):
        return {"letters": pa.int64()}

    def split(self, batch, context):
        texts = [[part for part in text.split(self.at) if part] for text in batch["contents"].to_pylist()]
        letters = [[len(part) for part in parts] for parts in texts]
        if self.fault == "bare":
            texts = batch["contents"].to_pylist()
        return {"contents": texts, "letters": [[] for _ in letters] if self.fault == "short" else letters}
"""


@pytest.fixture
def cut(tmp_path):
    (tmp_path / "cut.py").write_text(SPLITTER)
    return lambda **options: {f"{tmp_path}/cut.py:Cut": options}


def table(output, asset, *columns):
    return [tuple(row.values()) for row in rows(output, asset).select(list(columns)).to_pylist()]


def test_chunks_are_numbered_and_the_rows_balance(tmp_path, cut):
    write_texts(tmp_path / "in/a.jsonl", ["one|two|three", "|", "four"])
    summary = build({"steps": ["documents", cut()]}, tmp_path / "in", tmp_path / "out")
    assert table(tmp_path / "out", "cut", "dpk_position", "dpk_chunk", "contents", "letters") == [
        (0, 0, "one", 3),
        (0, 1, "two", 3),
        (0, 2, "three", 5),
        (2, 0, "four", 4),
    ]
    assert table(tmp_path / "out", "_removed/cut", "dpk_position", "reason") == [(1, "no_chunks")]
    step = summary["cut"]
    assert (step.rows_in, step.added, step.rows_out, step.removed, summary.errors) == (3, 2, 4, 1, [])


def test_dedup_and_ids_tell_chunks_apart(tmp_path, cut):
    write_texts(tmp_path / "in/a.jsonl", ["x|menu|x"])
    write_texts(tmp_path / "in/b.jsonl", ["y", "z|menu"])
    build(
        {"steps": ["documents", cut(), "ededup", {"doc_id": {"int_column": "id"}}]},
        tmp_path / "in",
        tmp_path / "out",
    )
    names = "dpk_source", "dpk_position", "dpk_chunk", "kept_source", "kept_position", "kept_chunk"
    assert table(tmp_path / "out", "_removed/ededup", *names) == [
        ("a.jsonl", 0, 2, "a.jsonl", 0, 0),
        ("b.jsonl", 1, 1, "a.jsonl", 0, 1),
    ]
    assert len(set(rows(tmp_path / "out", "doc_id")["id"].to_pylist())) == 4


def test_a_second_splitter_names_the_parent_chunk_whatever_the_batches(tmp_path, cut, monkeypatch):
    write_texts(tmp_path / "in/a.jsonl", ["a b|c|d e f|g h", "i j"])
    recipe = {"steps": ["documents", cut(), cut(at=" ")]}
    build(recipe, tmp_path / "in", tmp_path / "out")
    assert table(tmp_path / "out", "cut_2", "dpk_chunk", "dpk_parent_chunk") == [
        *enumerate([0, 0, 1, 2, 2, 2, 3, 3]),
        *enumerate([0, 0]),
    ]
    monkeypatch.setattr("resources.store.tables.BATCH_ROWS", 2)
    build(recipe, tmp_path / "in", tmp_path / "small")
    assert dataset(tmp_path / "small") == dataset(tmp_path / "out")


def test_hash_and_size_describe_the_chunk(tmp_path, cut):
    write_zip(tmp_path / "in/a.zip", {"a.py": "é|bc"})
    build({"steps": ["code2parquet", cut()]}, tmp_path / "in", tmp_path / "out")
    assert table(tmp_path / "out", "cut", "hash", "size") == [
        (hashlib.sha256(text.encode()).hexdigest(), len(text)) for text in ("é", "bc")
    ]
    assert not len(ledger(tmp_path / "out", "cut"))


@pytest.mark.parametrize(
    ("text", "fault", "message"),
    [
        ("a|b", "bare", "a list of 'contents' for each row"),
        ("a|b", "short", "lists of 'letters' are not as long"),
        ("a|" * 65537, "", "a.jsonl:1 gives more than 65,536 chunks"),
    ],
    ids=["bare", "short", "too many"],
)
def test_a_faulty_split_fails_with_its_cause(tmp_path, cut, text, fault, message):
    write_texts(tmp_path / "in/a.jsonl", [text])
    with pytest.raises(BuildFailed, match=message):
        build({"steps": ["documents", cut(fault=fault)]}, tmp_path / "in", tmp_path / "out")
