"""The one way to decompress a stream, for sources and side inputs."""

import bz2
import io
import lzma
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, cast

from isal import igzip, isal_zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (cast(type[Exception], isal_zlib.error), lzma.LZMAError, zstd.ZstdError, EOFError, OSError)
"""What reading damaged data raises. `Watched` tells whether an OSError came from the disk instead."""

# `zstd --long=31` asks for a larger window than readers allow by default. Only what is used takes memory.
_WINDOW = zstd.DecompressionParameter.window_log_max
_ANY_WINDOW: dict[int, int] = {_WINDOW: _WINDOW.bounds()[1]}
# pzstd begins with one of the sixteen skippable frames.
_ZSTD = (b"\x28\xb5\x2f\xfd", *(bytes([first]) + b"\x2a\x4d\x18" for first in range(0x50, 0x60)))
_BZ2 = tuple(b"BZh%d%s" % (level, block) for level in range(1, 10) for block in (b"1AY&SY", b"\x17rE8P\x90"))
_OPENERS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): igzip.open,
    _ZSTD: lambda stream: zstd.open(stream, options=_ANY_WINDOW),
    _BZ2: bz2.open,
    (b"\xfd7zXZ\0",): lzma.open,
}


def decompressed(stream: "io.BufferedReader[Any]") -> BinaryIO:
    """What a gzip, zstd, bz2 or xz stream holds. Any other stream is returned itself.

    It goes by first bytes, not by name: browsers unpack a `.gz` and leave its name as it was.
    """
    head = stream.peek(16)
    opener = next((opener for marks, opener in _OPENERS.items() if head.startswith(marks)), None)
    return cast(BinaryIO, opener(stream)) if opener else stream
