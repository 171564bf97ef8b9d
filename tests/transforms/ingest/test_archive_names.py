"""Which files of the input folder `code2parquet` reads, passes over, or fails on."""

import pytest

from tests.pipeline_kit import build, rows, write_zip
from transforms.errors import UsageError
from transforms.ingest.code2parquet import Code2Parquet

ARCHIVES = ["a.zip", "org/b.tar.gz"]


def choose(*others):
    choice = Code2Parquet().choose(sorted([*ARCHIVES, *others]))
    assert list(choice.inputs) == ARCHIVES
    return choice.unread


def test_what_accompanies_archives_is_no_error():
    beside = ["README.md", "LICENSE", "SHA256SUMS", "a.zip.sha256", "a.zip.asc", "a.zip.dvc", "org/notes.txt"]
    beside += ["repos.csv", "manifest.json", "logo.png", "wget-log", "._a.zip", ".DS_Store", "Thumbs.db"]
    apart = [".git/objects/ab/cd", ".cache/a.zip.lock", "logs/fetch.log", "sums/a.md5", "__MACOSX/._a.zip"]
    assert choose(*beside, *apart) == {}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        *((path, "Pack its files as") for path in ("c.7z", "c.RAR", "c.tar.lz4", "c.gz", "c.whl", "x/c.7z")),
        *((path, "Join the pieces") for path in ("a.z01", "c.zip.001", "c.tar.gz.aa", "a.zip.1")),
        *((path, "lacks the suffix") for path in ("org/main", "v1.2.0", "c.zip?ref=main")),
        *((path, "`documents`") for path in ("c.parquet", "c.jsonl.gz")),
        *((path, "outside any archive") for path in ("main.py", "org/c/guide.md", "c.git/objects/ab/cd")),
        ("c.zip.part", "unfinished download"),
    ],
)
def test_a_data_file_that_is_not_read_is_named_with_its_cause(path, cause):
    ((named, said),) = choose(path).items()
    assert named == path
    assert cause in said


def test_plain_folders_fail_the_run_in_one_message_and_a_pattern_leaves_them_out(tmp_path):
    repos, recipe = tmp_path / "repos", {"steps": ["code2parquet"]}
    for name in ("lantern/app.py", "lantern/src/lib.rs", "compass/main.go", "README.md"):
        (repos / name).parent.mkdir(parents=True, exist_ok=True)
        (repos / name).write_text("text")
    with pytest.raises(UsageError, match="plain folders are not read"):
        build(recipe, repos, tmp_path / "out")

    write_zip(repos / "lantern/tests/fixture.zip", {"a.py": "pass"})
    (error,) = build(recipe, repos, tmp_path / "out").errors
    assert "3 file(s) lie outside any archive (compass/, lantern/)" in error.message
    assert len(rows(tmp_path / "out", "code2parquet")) == 1
    assert not build(recipe, repos / "**/*.zip", tmp_path / "other").errors
