"""Tells a file's format from its name, and opens it so that damage and I/O errors stay apart."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import pyarrow as pa

from transforms.compression import DAMAGE, decompressed
from transforms.errors import MalformedInput
from transforms.shared.reading import Watched, encoding_of, is_lfs_pointer
from transforms.source import InputFile

BUFFER_BYTES = 1 << 20
HEAD_BYTES = 1 << 16
_USUAL_COMPRESSION = 4

_COMPRESSIONS = {".gz", ".gzip", ".bgz", ".zst", ".zstd", ".bz2", ".bzip2", ".xz", ".zip"}
# Writers name these after `.parquet`, though only the pages inside are compressed.
_PARQUET_CODECS = {".snappy", ".lz4", ".brotli", ".br"}
# Rotated logs and numbered shards: `.jsonl.1`, `.jsonl.2024-01-02`, `.jsonl-00000-of-00010`.
_NUMBERING = re.compile(r"[.-]\d(?:[\d_-]|-of-)*$")
_ZIP = b"PK\x03\x04"
_DAMAGE = (*DAMAGE, pa.ArrowInvalid, pa.ArrowNotImplementedError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Suffixes:
    """The end of a file's name in lower case, such as `.jsonl` and `.gz`."""

    format: str
    compression: str = ""

    @classmethod
    def of(cls, path: str) -> "Suffixes":
        name, compression = _NUMBERING.sub("", path.rpartition("/")[2].lower()), ""
        last = _last_suffix(name)
        if last in _COMPRESSIONS or (last in _PARQUET_CODECS and name.endswith(f".parquet{last}")):
            name, compression = _NUMBERING.sub("", name.removesuffix(last)), last
        return cls(_last_suffix(name), compression)

    def __str__(self) -> str:
        return self.format + self.compression


def _last_suffix(name: str) -> str:
    return name[name.rindex(".") :] if "." in name else ""


def is_packed(stream: BinaryIO) -> bool:
    """Whether `open_bytes` is unpacking it, whatever its name says."""
    return not isinstance(cast(io.BufferedReader, stream).raw, Watched)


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
        packed = io.BufferedReader(watched, buffer_bytes)
        try:
            head = packed.peek(1024)
            if is_lfs_pointer(head):
                raise MalformedInput("it is a Git LFS pointer, not the data. Fetch that with `git lfs pull`")
            stream = _only_member(packed) if head.startswith(_ZIP) else decompressed(packed)
            yield packed if stream is packed else io.BufferedReader(cast(Any, stream), buffer_bytes)
        except UnicodeError as error:
            raise MalformedInput(
                f"the text is not in the encoding expected ({error}). "
                "Save it as UTF-8, or set the option `encoding`, for example to cp1252"
            ) from error
        except _DAMAGE as error:
            if watched.failure:
                raise watched.failure from None
            raise MalformedInput(f"the file is damaged or cut short: {error}") from error


def _only_member(packed: BinaryIO) -> BinaryIO:
    try:
        archive = zipfile.ZipFile(packed)
        members = [
            member
            for member in archive.infolist()
            if not member.filename.endswith("/") and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1:
            raise MalformedInput(
                f"it is a zip or Excel file with {len(members)} members. Unpack or convert it"
            )
        return cast(BinaryIO, archive.open(members[0].filename))
    except (RuntimeError, ValueError) as error:
        raise MalformedInput(f"the zip file cannot be opened ({error}). Unpack it") from None


def read_head(file: InputFile, encoding: str | None) -> tuple[str, str]:
    """The start of a text file, and the encoding to read it in."""
    with open_bytes(file, HEAD_BYTES) as stream:
        head = stream.read(HEAD_BYTES)
    encoding = encoding_of(head, encoding or "utf-8", surely_text=True)
    return head.decode(encoding, "replace"), encoding


@contextmanager
def open_text(file: InputFile, encoding: str, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
    """The file's text. Half of a surrogate pair gets through, so that it does not cost the whole file."""
    with open_bytes(file) as stream:
        yield io.TextIOWrapper(stream, encoding, "surrogatepass", newline)
