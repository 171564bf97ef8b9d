import bz2
import gzip
import io
import lzma
import struct

import pytest

from transforms.compression import DAMAGE, decompressed, zstd
from transforms.shared.reading import encoding_of

TEXT = b"The kettle is on.\n" * 50


def long_window(data):
    """As `zstd --long=31` writes from a pipe, where it cannot know that less would do."""
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(data) + packer.flush()


def after_a_skippable_frame(data):
    packed = zstd.compress(data)
    return struct.pack("<III", 0x184D2A50, 4, len(packed)) + packed


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress, long_window, after_a_skippable_frame]


def unpacked(data):
    return decompressed(io.BufferedReader(io.BytesIO(data))).read()


@pytest.mark.parametrize("pack", [*PACKERS, bytes])
def test_every_member_of_a_stream_is_read(pack):
    assert unpacked(pack(b"") + pack(TEXT) + pack(TEXT)) == TEXT * 2


@pytest.mark.parametrize("pack", PACKERS)
def test_a_stream_cut_short_is_damage(pack):
    with pytest.raises(DAMAGE):
        unpacked(pack(TEXT)[:-5])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_overrules_the_declared_encoding(encoding):
    data = "\ufeffcafé".encode(encoding)
    assert data.decode(encoding_of(data, "cp1252")) == "café"


def test_nuls_mean_utf16_only_in_what_must_be_text():
    data = "café".encode("utf-16-le")
    assert (encoding_of(data), encoding_of(data, surely_text=True)) == ("utf-8", "utf-16-le")
