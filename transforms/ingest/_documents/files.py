"""Tells a file's format from its name, and opens it so that damage and I/O errors stay apart."""

import bz2
import io
import json
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import pyarrow as pa
from isal import igzip, isal_zlib

from transforms.errors import MalformedInput
from transforms.ingest._reading import Watched
from transforms.source import InputFile

BUFFER_BYTES = 1 << 20
HEAD_BYTES = 1 << 16
_USUAL_COMPRESSION = 4

_DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda stream: igzip.IGzipFile(fileobj=stream, mode="rb"),  # type: ignore[no-untyped-call]
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    ".zstd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}
_SIGNATURES = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "Zstandard", b"PK\x03\x04": "zip or Excel"}
_GZIP_ERROR = cast(type[Exception], isal_zlib.error)
_DAMAGE = (OSError, EOFError, pa.ArrowInvalid, pa.ArrowNotImplementedError, _GZIP_ERROR, lzma.LZMAError)


@dataclass(frozen=True)
class Suffixes:
    """The end of a file's name in lower case, such as `.jsonl` and `.gz`."""

    format: str
    compression: str = ""

    @classmethod
    def of(cls, path: str) -> "Suffixes":
        _, *suffixes = (f".{word}" for word in path.rpartition("/")[2].lower().split("."))
        compression = suffixes.pop() if suffixes and suffixes[-1] in _DECOMPRESSORS else ""
        return cls(suffixes[-1] if suffixes else "", compression)

    def __str__(self) -> str:
        return self.format + self.compression


def estimated_bytes(file: InputFile) -> int:
    return file.size * (_USUAL_COMPRESSION if Suffixes.of(file.path).compression else 1)


@contextmanager
def open_bytes(file: InputFile, buffer_bytes: int = BUFFER_BYTES) -> Iterator[BinaryIO]:
    """The file's uncompressed bytes. Whatever shows it to be damaged becomes MalformedInput."""
    compression = Suffixes.of(file.path).compression
    if compression and not file.size:
        raise MalformedInput(f"the file is empty, which a whole {compression} file never is")
    with file.open() as original:
        watched = Watched(original)
        stream: BinaryIO = io.BufferedReader(watched, buffer_bytes)
        try:
            if compression:
                stream = io.BufferedReader(_DECOMPRESSORS[compression](stream), buffer_bytes)
            yield stream
        except UnicodeError as error:
            raise MalformedInput(
                f"the text is not in the encoding expected ({error}). "
                "Save it as UTF-8, or set the option `encoding`, for example to cp1252"
            ) from error
        except _DAMAGE as error:
            if watched.failure:
                raise watched.failure from None
            raise MalformedInput(f"the file is damaged or cut short: {error}") from error


def read_head(file: InputFile, encoding: str | None) -> tuple[str, str]:
    """The start of a text file, and the encoding to read it in."""
    with open_bytes(file, HEAD_BYTES) as stream:
        head = stream.read(HEAD_BYTES)
    for signature, name in _SIGNATURES.items():
        if head.startswith(signature):
            raise MalformedInput(f"the file holds {name} data, which its suffix does not say")
    marked = json.detect_encoding(head)
    encoding = encoding if encoding and marked == "utf-8" else marked
    return head.decode(encoding, "replace"), encoding


@contextmanager
def open_text(file: InputFile, encoding: str) -> Iterator[io.TextIOWrapper]:
    """The file's text, with every line ending in LF."""
    with open_bytes(file) as stream:
        yield io.TextIOWrapper(stream, encoding)
