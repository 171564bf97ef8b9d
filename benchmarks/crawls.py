"""WARC files of real pages, from two public benchmarks of text extraction."""

import gzip
import json
import random
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpora import cached
from benchmarks.measure import MB, scratch
from benchmarks.packages import DOWNLOADS, call

ARTICLES = ("scrapinghub/article-extraction-benchmark", "4a3bc979f76c0df73cb95fe272e2fc1b96f9f010")
"""181 news articles, nearly all in English (MIT, Scrapinghub)."""
MIXED = ("adbar/trafilatura", "e90b0ef51ab026fdb905fb6c5b3c84dd3d784fd5")
"""About 900 pages of all kinds, mostly in German (Apache-2.0, Adrien Barbaresi and contributors)."""
MEGABYTES = 150
"""About how much HTML they hold. A larger crawl repeats the pages."""


def checkout(repository: str, commit: str) -> Path:
    folder = DOWNLOADS / repository.partition("/")[2]
    if not folder.exists():
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        with scratch() as parent:
            call("git", "init", new := parent / "checkout")
            call("git", "fetch", "--depth=1", f"https://github.com/{repository}", commit, cwd=new)
            call("git", "checkout", "FETCH_HEAD", cwd=new)
            new.rename(folder)
    return folder


def _pages() -> Iterator[tuple[str, bytes]]:
    articles, mixed = checkout(*ARTICLES), checkout(*MIXED) / "tests"
    truth = json.loads((articles / "ground-truth.json").read_text())
    files = {facts["url"]: articles / f"html/{name}.html.gz" for name, facts in truth.items()}
    files |= {
        url: mixed / "eval" / x["file"]
        for url, x in json.loads((mixed / "evaldata.json").read_text()).items()
    }
    for url, path in random.Random(0).sample(sorted(files.items()), len(files)):
        if path.exists():
            yield url, gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def _record(url: str, html: bytes) -> bytes:
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + html
    header = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Date: 2024-01-01T00:00:00Z\r\nWARC-Target-URI: {url}\r\n"
        f"WARC-Record-ID: <{uuid.uuid5(uuid.NAMESPACE_URL, url).urn}>\r\n"
        "WARC-Identified-Payload-Type: text/html\r\nContent-Type: application/http; msgtype=response\r\n"
        f"Content-Length: {len(block)}\r\n\r\n"
    )
    return gzip.compress(header.encode() + block + b"\r\n\r\n", 6, mtime=0)


def crawl(megabytes: int, copies: int = 1) -> Path:
    """A folder with one WARC, compressed by record, of up to that much HTML."""

    def build(folder: Path) -> None:
        folder.mkdir()
        if copies > 1:
            data = (crawl(megabytes) / "pages.warc.gz").read_bytes() * copies
            (folder / "pages.warc.gz").write_bytes(data)
            return
        missing = megabytes * MB
        with (folder / "pages.warc.gz").open("wb") as file:
            for url, html in _pages():
                file.write(_record(url, html))
                if (missing := missing - len(html)) <= 0:
                    return

    return cached(f"crawl-{megabytes}-{copies}", build)
