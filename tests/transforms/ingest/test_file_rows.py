from hashlib import sha256

import pytest

from tests.pipeline_kit import build, dataset, ledger, rows, write_zip
from tests.transforms.text.prose import ENGLISH
from transforms.errors import UsageError

PAGE = (
    '<html><head><meta charset="windows-1252"></head><body><nav><a href="/">Home</a></nav><article>'
    f'<h1>The café</h1><p>{ENGLISH}</p><p>See <a href="https://example.org/map">the map</a> too.</p>'
    "</article></body></html>"
).encode("cp1252")


def fates(output, step):
    return [(row["title"] or row["dpk_source"], row["reason"]) for row in ledger(output, step).to_pylist()]


def test_folder2parquet_gives_every_file_a_row_or_a_reason(tmp_path):
    source = tmp_path / "in"
    write_zip(source / "a/b.zip", {"c/d.bin": b"\0\xff", "c/": "", "e": "", ".env": "x", "big": "x" * 3000})
    for name, content in {
        "f.png": b"\x89PNG",
        ".secret": b"x",
        "cut.zip": b"PK\3\4",
        "g": b"x" * 3000,
    }.items():
        (source / name).write_bytes(content)
    options = {"folder2parquet": {"max_member_size": 2000, "content_column": "bytes"}}
    summary = build("folder2parquet", source, tmp_path / "out", options=options)

    table = rows(tmp_path / "out", "folder2parquet").to_pydict()
    assert table["file_name"] == ["a/b.zip/c/d.bin", "a/b.zip/e", "f.png"]
    assert table["bytes"] == [b"\0\xff", b"", b"\x89PNG"]
    assert len(set(table["document_uuid"])) == 3
    assert fates(tmp_path / "out", "folder2parquet") == [
        *((".env", "hidden"), ("big", "too_large"), ("cut.zip", "malformed_input"), ("g", "too_large"))
    ]
    assert [error.source for error in summary.errors] == ["cut.zip"]
    build("folder2parquet", source, tmp_path / "split", options=options, shard_size=300)
    assert dataset(tmp_path / "split") == dataset(tmp_path / "out")


def test_two_columns_of_one_name_are_refused(tmp_path):
    write_zip(tmp_path / "in/a.zip", {"a": "b"})
    with pytest.raises(UsageError, match="both be called 'file_name'"):
        build(
            "folder2parquet",
            tmp_path / "in",
            tmp_path / "out",
            options={"folder2parquet.content_column": "file_name"},
        )


def test_html2parquet_reads_pages_and_zips_as_markdown(tmp_path):
    pytest.importorskip("trafilatura")
    source = tmp_path / "in"
    write_zip(source / "site.zip", {"a/B.HTM": PAGE, "a/style.css": "p {}", "blank.html": "<html></html>"})
    for name in ("page.html", "paper.pdf", "logo.png"):
        (source / name).write_bytes(PAGE)
    summary = build("html2parquet", source, tmp_path / "out")

    page, member = rows(tmp_path / "out", "html2parquet").to_pylist()
    text = f"# The café\n\n{ENGLISH}\n\nSee [the map](https://example.org/map) too."
    assert page["contents"] == member["contents"] == text
    assert (page["document_id"], page["size"]) == (sha256(text.encode()).hexdigest(), len(text))
    names = [(row["title"], row["document"], row["date_acquired"]) for row in (page, member)]
    assert names == [("page.html", "page.html", None), ("a/B.HTM", "site.zip", "2024-01-01T00:00:00")]
    assert fates(tmp_path / "out", "html2parquet") == [
        ("a/style.css", "content_type"),
        ("blank.html", "no_text"),
    ]
    assert [error.source for error in summary.errors] == ["paper.pdf"]
