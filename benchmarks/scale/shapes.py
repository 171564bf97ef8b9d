"""Folders of real text in awkward shapes."""

import json
import random
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from benchmarks import corpora
from benchmarks.corpora import cached, distinct_texts, members, up_to, write_zip
from benchmarks.measure import MB


def tiny_zips(count: int) -> Path:
    """Zips of three source files each, cut to 40 lines."""

    def build(folder: Path) -> None:
        folder.mkdir()
        heads = ((name, b"".join(data.splitlines(True)[:40])) for name, data in distinct_texts())
        small = ((name, data) for name, data in heads if len(data) < 4000)
        for number in range(count):
            write_zip(folder / f"{number:05}.zip", islice(small, 3))

    return cached(f"tiny-zips-{count}", build)


def huge_zip(megabytes: int) -> Path:
    def build(folder: Path) -> None:
        folder.mkdir()
        files = (
            (f"{path.stem}/{name}", data) for path in corpora.repositories() for name, data in members(path)
        )
        write_zip(folder / "huge.zip", up_to(megabytes * MB, files))

    return cached(f"huge-zip-{megabytes}", build)


def large_documents(count: int) -> Path:
    """Documents of 20 MB, each of many source files."""
    texts = distinct_texts()
    joined = (b"".join(data for _, data in up_to(20 * MB, texts))[: 20 * MB] for _ in range(count))
    return _jsonl(f"large-documents-{count}", (data.decode(errors="ignore") for data in joined))


def one_line_documents(count: int) -> Path:
    """Lines of source code, repeated as often as they really are."""
    lines = (line.strip() for _, data in distinct_texts() for line in data.decode().splitlines())
    return _jsonl(
        f"one-line-documents-{count}", islice((line for line in lines if 0 < len(line) < 200), count)
    )


def near_copies(count: int) -> Path:
    """One text of 300 words, with a word of each copy's own in a random place."""

    def copies() -> Iterator[str]:
        words = next(words for _, data in distinct_texts() if len(words := data.decode().split()) >= 300)[
            :300
        ]
        for number, place in enumerate(random.Random(0).choices(range(300), k=count)):
            yield " ".join([*words[:place], f"copy{number}", *words[place + 1 :]])

    return _jsonl(f"near-copies-{count}", copies())


def _jsonl(name: str, texts: Iterable[str]) -> Path:
    def build(folder: Path) -> None:
        folder.mkdir()
        with (folder / "documents.jsonl").open("w", encoding="utf-8") as file:
            for text in texts:
                row = {"contents": text, "programming_language": "Python"}
                print(json.dumps(row, ensure_ascii=False), file=file)

    return cached(name, build)
