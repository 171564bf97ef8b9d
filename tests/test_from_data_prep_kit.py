"""Follows docs/from-data-prep-kit.md."""

import pyarrow.parquet as pq

from dpk_assets.recipe.options import parse_yaml
from tests.pipeline_kit import build
from tests.test_docs import blocks
from tests.transform_kit import ROOT
from tests.transforms.screening.screening_kit import write_records
from tests.transforms.text.prose import ENGLISH
from transforms import lacking


def test_the_moved_pipeline_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = [
        ("https://bad.org", "It is short."),
        ("https://a.org", ENGLISH),
        ("https://b.org", "It is plain."),
    ]
    write_records("in/a.jsonl", [{"url": url, "contents": text} for url, text in pages])
    (tmp_path / "blocked.txt").write_text("bad.org")
    assert not build(parse_yaml(blocks("docs/from-data-prep-kit.md", "yaml")[0]), "in", "out").errors
    assert pq.read_table("out/export/resize")["url"].to_pylist() == ["https://b.org"]


def test_what_is_refused_is_listed_as_lacking():
    rows = [line for line in (ROOT / "docs/moving-in.md").read_text().splitlines() if "| Lacking" in line]
    assert [name for name in lacking.TRANSFORMS if not any(f"`{name}`" in row for row in rows)] == []
