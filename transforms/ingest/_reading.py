"""What both sources need to read a file: its encoding as an option, and a stream that tells damage apart."""

import codecs
import io
from typing import Annotated, Any, BinaryIO, cast

from pydantic import AfterValidator


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"there is no text encoding '{name}'") from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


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
