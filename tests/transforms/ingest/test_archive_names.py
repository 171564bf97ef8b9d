"""Which files of the input folder `code2parquet` reads, passes over, or fails on."""

import pytest

from transforms.ingest.code2parquet import Code2Parquet

ARCHIVES = ["a.zip", "org/b.tar.gz"]


def choose(*others):
    choice = Code2Parquet().choose(sorted([*ARCHIVES, *others]))
    assert list(choice.inputs) == ARCHIVES
    assert not choice.folders
    return choice.unread


def test_what_accompanies_archives_is_no_error():
    beside = ["README.md", "LICENSE", "SHA256SUMS", "a.zip.sha256", "a.zip.asc", "a.zip.dvc", "org/notes.txt"]
    beside += ["repos.csv", "manifest.json", "logo.png", "wget-log", "._a.zip", ".DS_Store", "Thumbs.db"]
    apart = [".git/objects/ab/cd", ".cache/a.zip.lock", "logs/fetch.log", "sums/a.md5", "__MACOSX/._a.zip"]
    assert choose(*beside, *apart) == {}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        *((path, "Unpack it") for path in ("c.7z", "c.RAR", "c.tar.lz4", "c.gz", "c.jar", "x/c.7z")),
        *((path, "Join the pieces") for path in ("a.z01", "c.zip.001", "c.tar.gz.aa", "a.zip.1")),
        *((path, "lacks the suffix") for path in ("org/main", "v1.2.0", "c.zip?ref=main")),
        *((path, "`documents`") for path in ("c.parquet", "c.jsonl.gz")),
        *((path, "beside the repositories") for path in ("main.py", "org/main.py")),
        ("c.zip.part", "unfinished download"),
    ],
)
def test_a_data_file_that_is_not_read_is_named_with_its_cause(path, cause):
    ((named, said),) = choose(path).items()
    assert named == path
    assert cause in said
