import gzip
import io
import random
import stat
import tarfile
import zipfile
from contextlib import suppress
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.data_prep_kit import assert_same_rows
from tests.transform_kit import LocalContext, conformance
from tests.transforms.ingest.archives_kit import (
    FILES,
    LFS,
    fates,
    patched_entry,
    read,
    tarred,
    zip_of_packed,
    zipped,
)
from transforms.errors import MalformedInput, UsageError
from transforms.ingest import _members, code2parquet
from transforms.ingest.code2parquet import Code2Parquet
from transforms.shared.languages import language_of, linguist_table
from transforms.source import InputFile, Part


def test_data_prep_kits_case_without_its_defects():
    folder = conformance("data-prep-kit/code2parquet")
    data, table = (folder / "input/edge/edge-1.0.zip").read_bytes(), folder / "input/lang_extensions.json"
    rows, skips = read(data, "edge-1.0.zip", supported_langs_file=str(table))
    reasons = {
        "r/empty.py": "empty",
        "r/latin1.c": "wrong_encoding",
        "r/nul.bin": "binary",
        "r/link.py": "link",
        "r/t.tar.gz": "wrong_encoding",
    }
    assert {skip.title: skip.reason for skip in skips} == reasons
    expected = pq.read_table(folder / "expected/edge/edge-1.0.parquet").to_pylist()
    expected = [row for row in expected if row["title"] not in reasons]
    recognised = {"r/UP.PY": "Python", "r/Makefile": "Makefile"}
    for row in expected:
        row["programming_language"] = recognised.get(row["title"], row["programming_language"])
    utf16 = next(row for row in rows if row["title"] == "r/utf16.txt")
    rows.remove(utf16)
    found = pa.Table.from_pylist(rows).drop_columns("repo_path")
    assert_same_rows(found, pa.Table.from_pylist(expected), ["document_id", "date_acquired"])


@pytest.mark.parametrize(("pack", "path"), [(zipped, "a.zip"), (tarred, "a.tar")])
def test_every_member_is_a_row_or_a_skip(pack, path):
    members = {
        b"": "empty",
        b"\xff\xfe": "empty",
        b"a\0b": "binary",
        b"\x89PNG\0": "binary",
        "é".encode("latin-1"): "wrong_encoding",
        b"\xed\xa0\x80": "wrong_encoding",
        LFS: "lfs_pointer",
        b"x" * 201: "too_large",
        b"x" * 200: "x" * 200,
        "é\r\n".encode("utf-8-sig"): "\ufeffé\r\n",
        "é".encode("utf-16"): "é",
        "\ufeffé".encode("utf-16-be"): "é",
        "é".encode("utf-32"): "é",
    }
    assert fates(
        pack([(f"f{at}", data) for at, data in enumerate(members)]), path, max_member_size=200
    ) == list(members.values())


def test_another_encoding_yields_to_a_byte_order_mark():
    data = zipped([("a", "数".encode("gbk")), ("b", "数".encode("utf-8-sig"))])
    assert fates(data, encoding="GBK") == ["数", "\ufeff数"]
    with pytest.raises(ValidationError, match="no text encoding"):
        Code2Parquet(encoding="hex")


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:zst", "w:bz2", "w:xz"])
def test_a_tar_gives_the_rows_of_a_zip(mode):
    files = [*FILES, ("r/" + "数据 [1], " * 30 + ".md", b"long name")]
    rows, _ = read(tarred([("r", tarfile.DIRTYPE), *files], mode), "a.tar.gz")
    for found, expected in zip(rows, read(zipped([("r/", b""), *files]))[0], strict=True):
        assert found == expected | {"document": "a.tar.gz", "document_id": found["document_id"]}
    assert (rows[0]["date_acquired"], rows[0]["repo_name"]) == ("2024-02-29T13:05:08", "a")


def test_links_and_special_files():
    data = tarred([("a", tarfile.SYMTYPE), ("b", tarfile.LNKTYPE), ("c", tarfile.FIFOTYPE)])
    assert fates(data, "a.tar") == ["link", "link", "unsupported"]
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert fates(zipped([(link, b"target")])) == ["link"]


@settings(max_examples=60)
@given(
    files=st.lists(st.tuples(st.text("ab/é数. ", min_size=1, max_size=4), st.text("ab\né"))),
    method=st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]),
    parts=st.integers(2, 9),
    prefix=st.sampled_from([b"", b"#!/bin/sh\n"]),
)
def test_any_split_gives_the_members_that_zipfile_reads(files, method, parts, prefix):
    data = prefix + zipped([(name, "" if name.endswith("/") else text) for name, text in files], method)
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = [info for info in archive.infolist() if not info.is_dir()]
    latest = {PurePosixPath(f"/r/{info.filename}"): info for info in members}.values()
    assert fates(data) == [
        (archive.read(i).decode() or "empty") if i in latest else "replaced" for i in members
    ]
    rows, _ = whole = read(data)
    assert [row["title"] for row in rows] == [i.filename for i in members if i.file_size and i in latest]
    assert len({row["document_id"] for row in rows}) == len(rows)
    assert read(data, parts=parts) == whole


def test_zip64(monkeypatch):
    expected = read(zipped(FILES))
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    assert b"PK\6\6" in (data := zipped(FILES))
    assert read(data, parts=2) == expected


def test_names_as_other_tools_write_them():
    data = zipped([("utf8-XX", b"a"), ("dos-Y", b"a")]).replace(b"XX", "é".encode()).replace(b"-Y", b"-\x82")
    assert [row["title"] for row in read(data)[0]] == ["utf8-é", "dos-é"]
    windows = patched_entry(zipped([("r\\Makefile", b"a"), ("r\\", b"")]), 5, "B", 0)
    (row,), skips = read(windows)
    assert (row["title"], row["programming_language"], skips) == ("r/Makefile", "Makefile", [])


@pytest.mark.parametrize(("pack", "name"), [(zipped, "main.zip"), (tarred, "main.tar")])
def test_ids_follow_the_paths_alone(pack, name):
    def ids(folder, files):
        return [row["document_id"] for row in read(pack(files), f"{folder}/{name}")[0]]

    twice = [("x.py", b"a"), ("x.py", b"a")]
    assert len({*ids("a", twice), *ids("b", twice)}) == 2
    assert ids("a", [("new.py", b"a"), ("x.py", b"edited")])[1] == ids("a", twice)[0]


@pytest.mark.parametrize(
    ("offset", "layout", "value", "reason"),
    [
        (8, "<H", 1, "encrypted"),
        (10, "<H", 98, "unsupported"),
        (10, "<H", 95, "corrupt"),
        (10, "<H", 12, "corrupt"),
        (16, "<L", 1, "corrupt"),
        (24, "<L", 5, "corrupt"),
        (24, "<L", 0, "corrupt"),
        (42, "<L", 10**9, "corrupt"),
    ],
)
def test_one_bad_member_leaves_the_others(offset, layout, value, reason):
    assert fates(patched_entry(zipped(FILES), offset, layout, value)) == [reason, *fates(zipped(FILES))[1:]]


@pytest.mark.parametrize(
    ("data", "path"),
    [
        (zipped([*FILES, ("inner.zip", zipped(FILES))], zipfile.ZIP_STORED), "a.zip"),
        *((tarred(FILES, mode), "a.tar") for mode in ("w:gz", "w:zst", "w:bz2", "w:xz")),
    ],
    ids=["zip", "gz", "zst", "bz2", "xz"],
)
def test_an_archive_cut_anywhere_is_malformed(data, path):
    assert len(read(data, path)[0]) == 5
    for length in range(0, len(data), 4):
        with pytest.raises(MalformedInput):
            read(data[:length], path)


@pytest.mark.parametrize(
    ("data", "path"), [(zipped(FILES), "a.zip"), (tarred(FILES, "w:gz"), "a.tgz")], ids=["zip", "tgz"]
)
def test_a_flipped_byte_never_loses_or_changes_a_text_silently(data, path):
    texts = fates(data, path)
    for at in range(len(data)):
        with suppress(MalformedInput):
            found = fates(data[:at] + bytes([data[at] ^ 0xA5]) + data[at + 1 :], path)
            assert all(fate == text or "\n" not in fate for fate, text in zip(found, texts, strict=True))


def test_a_damaged_header_inside_a_tar_is_not_its_end():
    data = tarred(FILES)
    for damage in b"x" * 512, bytes(512):
        with pytest.raises(MalformedInput):
            read(data[:2048] + damage + data[2560:], "a.tar")


@pytest.mark.parametrize(("pack", "path"), [(zipped, "a.zip"), (lambda f: gzip.compress(tarred(f)), "a.tgz")])
def test_limits(pack, path, monkeypatch):
    with pytest.raises(MalformedInput, match="max_members"):
        read(pack(FILES), path, max_members=4)
    runaway = pack([("zeros", bytes(2_000_000))])
    assert fates(runaway, path) == ["binary"]
    monkeypatch.setattr(_members, "ANY_RATIO_BELOW", 1_000_000)
    with pytest.raises(MalformedInput, match="max_expansion"):
        read(runaway, path)
    assert fates(runaway, path, max_expansion=2000) == ["binary"]


class Watched(io.BytesIO):
    def __init__(self, data, reads, fail_from=None):
        super().__init__(data)
        self.reads, self.fail_from = reads, fail_from

    def read(self, size=-1):
        if self.fail_from is not None and len(self.reads) >= self.fail_from:
            raise ConnectionResetError
        self.reads.append(len(data := super().read(size)))
        return data

    def readinto(self, buffer):
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@pytest.fixture(scope="module")
def many_files():
    generator = random.Random(0)
    return [(f"{number}.txt", generator.randbytes(2000).hex().encode()) for number in range(1000)]


def test_a_part_reads_only_its_share_in_a_few_calls(many_files, monkeypatch):
    monkeypatch.setattr(code2parquet, "BATCH_BYTES", 400_000)
    data, reads, step = zipped(many_files, zipfile.ZIP_STORED), [], Code2Parquet()
    file = InputFile("a.zip", len(data), lambda: Watched(data, reads))
    tables = step.read(file, Part(1, 4), step.merge_schemas({}), LocalContext())
    assert list(map(len, tables)) == [100, 100, 50]
    assert len(reads) <= 4
    assert sum(reads) < 0.3 * len(data)
    assert step.measure(file).bytes == pytest.approx(4_000_000, rel=0.1)


@pytest.mark.parametrize("mode", ["zip", "w:gz", "w:zst"])
def test_a_failing_disk_is_not_blamed_on_the_archive(many_files, mode):
    data = zipped(many_files) if mode == "zip" else tarred(many_files, mode)
    path, good_reads = ("a.zip", 2) if mode == "zip" else ("a.tar", 1)
    with pytest.raises(ConnectionResetError):
        read(InputFile(path, len(data), lambda: Watched(data, [], good_reads)))


def test_languages():
    expected = {
        "a.h": "C",
        "README.MD": "Markdown",
        "a.rs": "Rust",
        "a.d.ts": "TypeScript",
        "a.m": "Objective-C",
        "a.sql": "SQL",
        "a.html": "HTML",
        "a.json": "JSON",
        "a.yml": "YAML",
        "a.txt": "Text",
        "a.pl": "Perl",
        "CMakeLists.txt": "CMake",
        "makefile": "Makefile",
        ".bashrc": "Shell",
        "a.blade.php": "Blade",
        "py": "unknown",
        "a.inc": "unknown",
        "": "unknown",
        "a.": "unknown",
    }
    assert {name: language_of(name, linguist_table()) for name in expected} == expected


def test_options_shape_the_columns(tmp_path):
    (row, *_), _ = read(
        zipped(FILES), text_column="text", domain="d", snapshot="s", detect_programming_lang=False
    )
    assert (row["text"][:5], row["domain"], row["snapshot"]) == ("x = 0", "d", "s")
    assert "programming_language" not in row
    with pytest.raises(UsageError, match="text_column"):
        read(zipped(FILES), text_column="title")
    (tmp_path / "table.json").write_text('{"Python": ".py"}')
    with pytest.raises(UsageError, match="must be JSON such as"):
        Code2Parquet(supported_langs_file=str(tmp_path / "table.json")).state()
    (tmp_path / "table.json").write_text('{"Python": [".py"],\n}')
    with pytest.raises(UsageError, match="not JSON, at line"):
        Code2Parquet(supported_langs_file=str(tmp_path / "table.json")).state()


def test_inputs_are_told_by_their_suffix():
    names = ["a.ZIP", "b/a.tar", "a.tar.gz", "a.tgz", "a.tar.zst", "a.gz", "a.zip.part", "zip"]
    assert list(filter(Code2Parquet().accepts, names)) == names[:5]


def test_a_zip_member_packed_with_zstandard():
    text = b"x = 1\n" * 100
    data = zip_of_packed(text, pa.compress(text, "zstd", asbytes=True), 93)
    assert fates(data) == [text.decode()]
    assert fates(patched_entry(data, 24, "<L", 10)) == ["corrupt"]
