"""What both sources need to read a file: its encoding, and a stream that tells damage apart."""

import codecs
import io
import json
from typing import Annotated, Any, BinaryIO, cast

from pydantic import AfterValidator


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"there is no text encoding '{name}'") from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


def encoding_of(data: bytes, declared: str = "utf-8", *, surely_text: bool = False) -> str:
    """The encoding of bytes that begin so: what their byte-order mark says, else the declared one.

    UTF-16 and UTF-32 without a mark show only by their NULs, which binary files have too.
    """
    found = json.detect_encoding(data)
    unmarked = found.endswith(("-le", "-be"))
    return declared if found == "utf-8" or (unmarked and not surely_text) else found


def is_lfs_pointer(data: bytes) -> bool:
    """Whether a file is what Git LFS leaves in place of one that was not fetched."""
    return (
        len(data) < 1024
        and data.startswith(b"version https://git-lfs.github.com/spec/")
        and b"\noid " in data
    )


class Watched(io.RawIOBase):
    """Remembers whether the disk or network failed: decoders raise OSError for bad data too."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.failure: OSError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            return cast(io.BufferedIOBase, self.stream).readinto(buffer)
        except OSError as error:
            self.failure = error
            raise
