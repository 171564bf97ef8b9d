import pyarrow.parquet as pq
import pytest

from tests.pipeline_kit import build, ledger, rows, write_texts
from tests.transform_kit import conformance


@pytest.mark.parametrize("case", ["upstream", "edge"])
def test_the_loose_key_keeps_what_data_prep_kit_keeps(tmp_path, case):
    module = conformance("data-prep-kit/ededup")
    build(
        "ededup",
        module / "input" / case,
        tmp_path,
        options={"ededup": {"key": "loose", "doc_column": "contents"}},
    )

    files = sorted((module / "expected" / case).glob("*.parquet"))
    expected = [row for file in files for row in pq.read_table(file).to_pylist()]
    assert rows(tmp_path, "ededup").select(list(expected[0])).to_pylist() == expected


def test_the_default_key_is_byte_exact(tmp_path):
    build("ededup", conformance("data-prep-kit/ededup/input/edge"), tmp_path)
    before, after = (
        set(rows(tmp_path, asset)["document_id"].to_pylist()) for asset in ("documents", "ededup")
    )
    assert before - after == {"h"}


def test_the_first_in_corpus_order_stays_and_is_named(tmp_path):
    write_texts(tmp_path / "in" / "a.jsonl", ["same", None, ""])
    write_texts(tmp_path / "in" / "Z.jsonl", ["other", "same", None, "", "same"])
    build("ededup", tmp_path / "in", tmp_path / "out")

    found = ledger(tmp_path / "out", "ededup").select(
        ["dpk_source", "dpk_position", "kept_source", "kept_position", "bytes"]
    )
    assert [tuple(row.values()) for row in found.to_pylist()] == [
        ("Z.jsonl", 4, "Z.jsonl", 1, 4),
        ("a.jsonl", 0, "Z.jsonl", 1, 4),
        ("a.jsonl", 2, "Z.jsonl", 3, 0),
    ]
