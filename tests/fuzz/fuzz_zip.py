"""Fuzzes the zip reader: `pip install atheris`, then `python -m tests.fuzz.fuzz_zip -max_total_time=600`."""

import lzma
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import atheris
import pyarrow as pa

with atheris.instrument_imports(include=["transforms.ingest"]):
    from transforms.errors import MalformedInput
    from transforms.ingest import code2parquet  # noqa: F401

from tests.transforms.ingest.archives_kit import deflate64, read, with_unicode_path, zip_of_packed, zipped

TEXT = b"x = 1\n" * 20


def seeds():
    files = [("r/", b""), ("r/a.py", TEXT), ("./r/a.py", b"y"), (with_unicode_path("?", "é"), b"\xff\xfez\0")]
    for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA:
        yield zipped(files, method)
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 10):
        yield b"#!/bin/sh\n" + zipped(files)
    yield zip_of_packed(TEXT, deflate64(TEXT), 9)
    yield zip_of_packed(TEXT, pa.compress(TEXT, "zstd", asbytes=True), 93)
    yield zip_of_packed(TEXT, lzma.compress(TEXT), 95)


def check(data):
    """A zip is malformed, or each member is a row or a skip, and the same however the zip is split."""
    try:
        rows, skips = read(data)
    except MalformedInput:
        return
    assert len({row["document_id"] for row in rows}) == len(rows)
    pa.array([skip.bytes for skip in skips], pa.int64())
    assert read(data, parts=2) == (rows, skips)


if __name__ == "__main__":
    corpus = tempfile.mkdtemp()
    for number, seed in enumerate(seeds()):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([*sys.argv, corpus], check)
    atheris.Fuzz()
