"""Archives as other tools write them, and the members and files that stand in for others."""

import gzip
import lzma
import random
import struct
import subprocess
import tarfile

import pytest

from tests.transform_kit import LocalContext, program
from tests.transforms.ingest.archives_kit import (
    FILES,
    LFS,
    deflate64,
    fates,
    patched_entry,
    read,
    tarred,
    with_unicode_path,
    zip_of_packed,
    zipped,
)
from transforms.errors import MalformedInput
from transforms.ingest import _tar

TEXTS = [data.decode() for _, data in FILES]
both_formats = pytest.mark.parametrize(("pack", "path"), [(zipped, "a.zip"), (tarred, "a.tar")])


@pytest.mark.parametrize(("method", "compress"), [(9, deflate64), (95, lzma.compress)])
def test_a_zip_member_packed_by_a_rarer_method(method, compress):
    text = random.Random(0).randbytes(2000).hex().encode()
    packed = compress(text)
    assert fates(zip_of_packed(text, packed, method)) == [text.decode()]
    assert fates(zip_of_packed(text, packed[:-500], method)) == ["corrupt"]
    assert fates(zip_of_packed(text, b"\xff" * 500, method)) == ["corrupt"]


def test_deflate64_as_7_zip_writes_it():
    line = b"def far_apart(): return 64\n"
    text = line + b"#" * 33_000 + line
    packed = bytes.fromhex(
        "e5deb10980301000c0de290236da8b85cbc8834929f2c4fdddc032cddd2477d5565ae4194f645fd6a364ed6fde65dfa6"
        "99c7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c"
        "1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f1783c1e8fc7e3f178"
        "3c1e8fc7e3f1783c1e8fc7e3f1783c1e6f909f02c107"
    )
    assert fates(zip_of_packed(text, packed, 9)) == [text.decode()]
    # The second line lies further from the first than plain Deflate reaches.
    assert fates(zip_of_packed(text, packed, 8)) == ["corrupt"]


@pytest.mark.parametrize(("field", "cause"), [((8, "<H", 1), "password"), ((10, "<H", 98), "method, 98")])
def test_a_zip_of_which_nothing_can_be_unpacked_is_an_error(field, cause):
    with pytest.raises(MalformedInput, match=cause):
        read(patched_entry(zipped([FILES[0], ("r/", b""), ("r/__init__.py", b"")]), *field))


def test_the_last_piece_of_a_split_zip_is_an_error():
    piece = bytearray(zipped(FILES)[100:])
    struct.pack_into("<HH", piece, len(piece) - 18, 1, 1)
    with pytest.raises(MalformedInput, match="split zip"):
        read(bytes(piece))


def test_a_zstd_tar_with_a_long_window_and_a_skippable_frame():
    plain = tarred(FILES)
    frame = (
        b"\x28\xb5\x2f\xfd\0" + bytes([(31 - 10) << 3]) + (len(plain) << 3 | 1).to_bytes(3, "little") + plain
    )
    assert fates(struct.pack("<LLL", 0x184D2A50, 4, len(frame)) + frame, "a.tar.zst") == TEXTS


def test_a_tar_needs_no_end_blocks():
    whole = tarred(FILES)[: 5 * 2048]
    for data, notes in (gzip.compress(whole), 0), (whole + bytes(512), 0), (whole, 1):
        context = LocalContext()
        assert fates(data, "a.tar", context=context) == TEXTS
        assert ["a.tar has no end blocks" in note for note in context.notes] == [True] * notes


def test_a_tar_cut_inside_a_member_is_malformed():
    long_name = tarred([FILES[0], ("n" * 200, b"text")])
    cuts = [tarred(FILES)[:length] for length in range(0, 5 * 2048, 64) if length % 2048 or not length]
    for data in [*cuts, long_name[: 2048 + 1024]]:
        for form in data, gzip.compress(data):
            with pytest.raises(MalformedInput):
                read(form, "a.tar")


@both_formats
@pytest.mark.parametrize("held", [1, 1100, 10**6])
def test_the_last_member_with_a_path_is_the_file(pack, path, held, monkeypatch):
    monkeypatch.setattr(_tar, "HELD_BYTES", held)
    files = [("r/a", b"1"), ("r/b", b"2"), ("./r/a", b"3"), ("r/B", b"4"), ("r//a", b"last"), ("r/b", b"")]
    assert fates(pack(files), path) == ["replaced", "replaced", "replaced", "4", "last", "empty"]


def test_what_tar_itself_appends_and_repeats(tmp_path):
    def tar(*arguments):
        subprocess.run([program("tar"), *arguments], cwd=tmp_path, check=True)

    (tmp_path / "a.py").write_text("draft")
    (tmp_path / "b.py").write_text("given twice")
    tar("-cf", "a.tar", "a.py", "b.py", "b.py")
    (tmp_path / "a.py").write_text("final")
    tar("-rf", "a.tar", "./a.py")
    assert [row["contents"] for row in read((tmp_path / "a.tar").read_bytes(), "a.tar")[0]] == [
        "given twice",
        "final",
    ]


def test_a_hard_link_to_its_own_path_replaces_nothing():
    link = tarfile.TarInfo("./a.py")
    link.type, link.linkname = tarfile.LNKTYPE, "a.py"
    assert fates(tarred([("a.py", b"text")])[:1024] + link.tobuf() + bytes(1024), "a.tar") == ["text", "link"]


def test_the_unicode_path_counts_only_for_the_name_that_it_was_written_with():
    names = [
        with_unicode_path("??.py", "数据.py"),
        with_unicode_path("??.py", "模型.py"),
        with_unicode_path("renamed.py", "数据.py", checked="??.py"),
    ]
    rows, _ = read(zipped([(name, b"text") for name in names]))
    assert [row["title"] for row in rows] == ["数据.py", "模型.py", "renamed.py"]
    assert len({row["document_id"] for row in rows}) == 3


@both_formats
def test_backups_are_no_documents(pack, path):
    backups = [".ipynb_checkpoints/a-checkpoint.py", "r/.history/src/a_20240101120000.py", "r/.pc/fix/a.c"]
    backups += ["a.py~", "a.py.~1~", "r/#a.py#", "r/.#a.py", "a.py.bak", "a.py.orig"]
    backups += ["a.sync-conflict-20240101-120000-ABCDEFG.py", "a (conflicted copy 2024-01-01 120000).py"]
    others = [
        "history/a.py",
        "r/.history",
        "backup.py",
        "bak/a.py",
        "a-checkpoint.py",
        "#1.md",
        "a copy.py",
    ]
    data = pack([(name, b"text") for name in backups + others])
    assert fates(data, path) == ["backup"] * len(backups) + ["text"] * len(others)
    assert set(fates(data, path, keep_backups=True)) == {"text"}


@both_formats
def test_a_git_lfs_pointer_is_named_as_one(pack, path):
    data = pack([("a.py", LFS), ("b.py", LFS.replace(b"\n", b"\r\n"))])
    assert fates(data, path) == fates(data, path, encoding="utf-16") == ["lfs_pointer"] * 2
    with pytest.raises(MalformedInput, match="git lfs pull"):
        read(LFS, path)


def test_repositories_in_folders_of_their_own_keep_apart():
    paths = ["lantern/main.zip", "compass/main.zip", "main.zip"]
    rows = [read(zipped(FILES), path)[0][0] for path in paths]
    assert [row["repo_name"] for row in rows] == ["lantern/main", "compass/main", "main"]
    assert {row["document"] for row in rows} == {"main.zip"}
