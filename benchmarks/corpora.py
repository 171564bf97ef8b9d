"""Real corpora of a requested size, built once and kept under `benchmarks/work/corpora/`.

Sizes are megabytes (10^6 bytes) of UTF-8 text, and a smaller corpus is the start of a larger one.
Treat the returned paths as read-only: corpora share their files through hard links.
"""

import gzip
import hashlib
import html
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from benchmarks import packages
from benchmarks.measure import MB, WORK, BenchmarkError, scratch

CORPORA = WORK / "corpora"
LARGEST_MEMBER = 5 * MB
PROSE_DOCUMENT_BYTES = 4000
ID_COLUMN = "int_id_column"  # Data Prep Kit's fdedup works with no other name.

Member = tuple[str, bytes]


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The file or folder `name` among the corpora. If it is missing, `build` creates it at the given path."""
    path = CORPORA / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(CORPORA / ".locks" / name), scratch() as folder:
            if not path.exists():
                print(f"building {name}", file=sys.stderr)
                build(folder / path.name)
                (folder / path.name).rename(path)
                os.sync()  # Not during the measurement that follows.
    return path


def code_zips(megabytes: int) -> Path:
    """A folder of repository zips, one for each release of a package."""

    def build(folder: Path) -> None:
        folder.mkdir()
        missing = megabytes * MB
        for repository in repositories():
            if text_bytes(repository) >= missing:
                write_zip(folder / repository.name, up_to(missing, members(repository)))
                return
            (folder / repository.name).hardlink_to(repository)
            missing -= text_bytes(repository)

    return cached(f"code-{megabytes}", build)


def code_documents(megabytes: int) -> Path:
    """Parquet files with the repositories' distinct texts: `contents`, numbered by `ID_COLUMN`."""

    def build(folder: Path) -> None:
        folder.mkdir()
        files = 2 * (1 + megabytes // 64)  # Even, because the peers share out work by the file.
        texts, first_id = distinct_texts(), 0
        for number in range(files):
            contents = [data for _, data in up_to(megabytes * MB // files, texts)]
            ids = range(first_id, first_id := first_id + len(contents))
            table = pa.table({ID_COLUMN: ids, "contents": pa.array(contents, pa.string())})
            pq.write_table(table, folder / f"{number:04}.parquet", compression="zstd")

    return cached(f"documents-{megabytes}", build)


def prose_jsonl(megabytes: int) -> Path:
    """One JSON Lines file of `{"id", "text"}`: RFCs, dictionaries, and a handbook in 26 languages."""

    def build(path: Path) -> None:
        missing = megabytes * MB
        with cached("prose-all.jsonl", _write_all_prose).open("rb") as lines, path.open("wb") as file:
            for line in lines:
                file.write(line)
                missing -= len(json.loads(line)["text"].encode())
                if missing <= 0:
                    return
        raise BenchmarkError(f"there are only {megabytes - missing / MB:.0f} MB of prose")

    return cached(f"prose-{megabytes}.jsonl", build)


def repositories() -> Iterator[Path]:
    """Repository zips without end: the real ones, then edition after edition of them."""
    for edition in itertools.count(1):
        for name, version in packages.source_releases():
            original = _repository(name, version)
            yield original if edition == 1 else _edition(original, edition)


def distinct_texts() -> Iterator[Member]:
    seen = set()
    for repository in repositories():
        for name, data in members(repository):
            if is_text(data) and (digest := hashlib.sha256(data).digest()) not in seen:
                seen.add(digest)
                yield name, data


def is_text(data: bytes) -> bool:
    try:
        return bool(data.decode()) and b"\0" not in data
    except UnicodeDecodeError:
        return False


def members(path: Path) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir() and member.file_size <= LARGEST_MEMBER:
                yield member.filename, archive.read(member)


def up_to(size: int, source: Iterable[Member]) -> Iterator[Member]:
    """The first members that together hold `size` bytes of text."""
    for name, data in source:
        yield name, data
        size -= len(data) if is_text(data) else 0
        if size <= 0:
            return


def write_zip(path: Path, source: Iterable[Member]) -> None:
    size = 0
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in source:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
            size += len(data) if is_text(data) else 0
        archive.comment = b"%d" % size


def text_bytes(path: Path) -> int:
    """How much text a zip from `write_zip` holds."""
    with zipfile.ZipFile(path) as archive:
        return int(archive.comment)


def _repository(name: str, version: str) -> Path:
    """A release's files under one top folder, less the compiled libraries that no repository has."""

    def build(path: Path) -> None:
        with scratch() as folder:
            files = members(packages.download_wheel(name, version, folder))
            write_zip(path, ((f"{path.stem}/{file}", data) for file, data in files if data[:4] != b"\x7fELF"))

    return cached(f"repositories/{name}-{version}.zip", build)


def _edition(original: Path, edition: int) -> Path:
    """The repository with one more word on every line.

    Most five-word shingles cross a line's end, so a file is no near-duplicate of its other
    editions, while the duplicates within one edition remain.
    """

    def mark(data: bytes) -> bytes:
        return data.replace(b"\r\n", b"\n").replace(b"\n", b" v%d\n" % edition) if is_text(data) else data

    files = ((name, mark(data)) for name, data in members(original))
    return cached(f"repositories/v{edition}-{original.name}", lambda path: write_zip(path, files))


def _write_all_prose(path: Path) -> None:
    texts = [text for deb in packages.download_debs() for work in _works(deb) for text in _documents(work)]
    random.Random(0).shuffle(texts)  # So that any start of the file is a fair sample.
    with path.open("w", encoding="utf-8") as file:
        for number, text in enumerate(texts):
            print(json.dumps({"id": number, "text": text}, ensure_ascii=False), file=file)


def _works(deb: Path) -> Iterator[str]:
    """Each RFC, dictionary or page of the handbook, as plain text."""
    with (
        subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb], stdout=subprocess.PIPE) as unpacker,
        tarfile.open(fileobj=unpacker.stdout, mode="r|") as archive,
    ):
        for member in archive:
            if not member.isfile() or not (file := archive.extractfile(member)):
                continue
            if member.name.endswith((".txt.gz", ".dict.dz")):
                yield gzip.decompress(file.read()).decode(errors="replace")
            elif deb.name.startswith("debian-handbook") and member.name.endswith(".html"):
                yield html.unescape(re.sub("<[^>]*>", "", file.read().decode().replace("</div>", "\n\n")))


def _documents(work: str) -> Iterator[str]:
    """Runs of whole paragraphs, about as long as a web page, each paragraph unwrapped to one line."""
    paragraphs, size = [], 0
    for block in re.split(r"\n\s*\n", work):
        if paragraph := " ".join(block.split()):
            paragraphs.append(paragraph)
            size += len(paragraph)
        if size >= PROSE_DOCUMENT_BYTES:
            yield "\n\n".join(paragraphs)
            paragraphs, size = [], 0
    if paragraphs:
        yield "\n\n".join(paragraphs)
