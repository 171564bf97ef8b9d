"""Which files of a folder are documents, which are no data, and which fail the run."""

import pytest

from tests.pipeline_kit import build, rows
from tests.transforms.ingest.documents_kit import jsonl, read
from transforms.ingest.documents import Documents


def choose(paths, **options):
    return Documents(**options).choose(sorted(paths.split()))


@pytest.mark.parametrize(
    ("inputs", "no_data"),
    [
        ("a.jsonl", "metadata.json x/metadata.json _SUCCESS .DS_Store .hidden.jsonl .git/a.txt"),
        ("a.jsonl", "_meta/catalog.json _removed/filter/a.parquet __MACOSX/a.csv"),
        ("a.jsonl", "a.jsonl~ a.jsonl.bak a.jsonl.orig #a.jsonl# ~$a.csv a.jsonl.~1~ .a.jsonl.swp"),
        ("a.md", ".ipynb_checkpoints/a-checkpoint.md a.md~"),
        (
            "data/a.jsonl",
            "README.md LICENSE LICENSE.txt LICENSE-MIT docs/README.md README_zh.md CITATION.cff",
        ),
        (
            "a.jsonl",
            "load.py make.sh requirements.txt recipe.yaml SHA256SUMS a.jsonl.md5 a.jsonl.dvc run.log",
        ),
        ("a.txt license-plates.txt", "README.md readme.txt LICENSE.txt"),
        ("README.md a.md b.md guide/README.md", "LICENSE.txt conf.py logo.svg"),
        ("README.md", ""),
        ("captions.jsonl", "images/a.JPG images/b.webp images/c.png Thumbs.db"),
        (
            "train/data-0.arrow",
            "dataset_dict.json train/state.json train/dataset_info.json train/cache-1f.arrow",
        ),
        ("state.json cache-1.arrow", ""),
        ("p=1/a.snappy.parquet", "_metadata _common_metadata p=1/_committed_12 p=1/.a.snappy.parquet.crc"),
        ("b.parquet.gzip b.parquet.snappy c.jsonl.1 d.jsonl.zip e.json-00000-of-00002.gz f.feather", ""),
    ],
)
def test_what_is_no_data_is_passed_over_without_an_error(inputs, no_data):
    choice = choose(f"{inputs} {no_data}")
    assert (sorted(choice.inputs), choice.unread) == (sorted(inputs.split()), {})


@pytest.mark.parametrize(
    "name",
    [
        "b.avro",
        "b.orc",
        "b.xlsx",
        "b.pdf",
        "b.html",
        "b.warc.gz",
        "b.jsonl.lz4",
        "b.gz",
        "part-00000",
        "000000_0",
        "b.zip",
        "b.tar.gz",
        "b.jsonl.part",
        "b.jsonl.dvc",
        "train.en",
        "train.es",
        "b.pkl",
    ],
)
def test_data_that_is_not_read_is_named_with_the_way_out(name):
    choice = choose(f"a.csv {name}")
    assert list(choice.unread) == [name] and "`suffixes`" in choice.unread[name]
    assert not choose(f"a.csv {name}", suffixes=[".csv"]).unread


def test_a_format_that_was_asked_for_is_missed_even_so():
    assert list(choose("a.jsonl b.jsonl.lz4 c.csv", suffixes=[".jsonl"]).unread) == ["b.jsonl.lz4"]


@pytest.mark.parametrize("beside", ["r/README.md", "r/README.md r/notes.txt r/fixture.json"])
def test_a_folder_of_source_code_points_to_the_code_recipe(beside):
    choice = choose(f"{beside} r/a.py r/b.c r/c.rs r/Makefile")
    assert len(choice.unread) == 4 and "code2parquet" in choice.unread["r/a.py"]


def test_the_files_of_a_delta_table_are_not_its_rows():
    choice = choose("t/_delta_log/0.json t/a.parquet t2/a.parquet")
    assert choice.inputs == ["t2/a.parquet"] and "Delta" in choice.unread["t/a.parquet"]


def test_a_card_among_pages_is_told_by_its_front_matter():
    card, page = b"---\nlicense: mit\n---\n# Ferries\n", b"---\ntitle: Ferries\n---\n# Ferries\n"
    assert read({"README.md": card}).reasons() == [(0, "dataset_card")]
    assert read({"README.md": page})["contents"] == [page.decode()]


def test_a_run_reads_what_it_can_says_what_it_took_and_fails_for_the_rest(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.jsonl", "b.avro", "README.md"):
        (tmp_path / "in" / name).write_bytes(jsonl({"text": "The kettle is on."}))
    summary = build({"steps": ["documents", "ededup"]}, tmp_path / "in", tmp_path / "out")
    assert [error.source for error in summary.errors] == ["b.avro"]
    assert "'text' was read as 'contents'" in summary["documents"].stats["notes"][0]
    assert rows(tmp_path / "out", "ededup")["contents"].to_pylist() == ["The kettle is on."]
