"""Makes archives in memory, and reads them with `code2parquet`."""

import io
import struct
import tarfile
import warnings
import zipfile
import zlib

import inflate64
import pyarrow as pa

from tests.transform_kit import LocalContext, input_file
from transforms.ingest.code2parquet import Code2Parquet
from transforms.source import InputFile, Part, Skipped

FILES = [(f"r/{number}.py", b"x = %d\n" % number * 200) for number in range(5)]
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 5\n"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, data in files:
            info = zipfile.ZipInfo(name, (2024, 2, 29, 13, 5, 8)) if isinstance(name, str) else name
            archive.writestr(info, data, method)
    return buffer.getvalue()


def tarred(files, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w" if mode == "w:zst" else mode) as archive:
        for name, data in files:
            info = tarfile.TarInfo(name)
            info.mtime = 1709211908
            if len(data) == 1 and data in (
                tarfile.DIRTYPE,
                tarfile.SYMTYPE,
                tarfile.LNKTYPE,
                tarfile.FIFOTYPE,
            ):
                info.type, data = data, b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return pa.compress(buffer.getvalue(), "zstd", asbytes=True) if mode == "w:zst" else buffer.getvalue()


def read(data, path="a.zip", parts=1, context=None, **options):
    """The rows and skips of all parts."""
    step, rows, skips, position = Code2Parquet(**options), [], [], 0
    file = data if isinstance(data, InputFile) else input_file(path, data)
    for index in range(parts):
        found = step.inspect(file, Part(index, parts))
        for item in step.read(
            file, Part(index, parts, position), step.merge_schemas({}), context or LocalContext()
        ):
            if isinstance(item, Skipped):
                skips.append(item)
            else:
                item.validate(full=True)
                rows += item.to_pylist()
        position += found.span
        assert found.records is None or len(rows) + len(skips) == position
    return rows, skips


def fates(data, path="a.zip", **options):
    """Each member's text or reason, by position."""
    rows, skips = read(data, path, **options)
    found = {row["dpk_position"]: row["contents"] for row in rows} | {s.position: s.reason for s in skips}
    return [found[position] for position in range(len(rows) + len(skips))]


def patched_entry(data, offset, layout, value):
    """The zip with one field of its first directory entry changed."""
    data = bytearray(data)
    struct.pack_into(layout, data, data.index(b"PK\1\2") + offset, value)
    return bytes(data)


def zip_of_packed(text, packed, method):
    data = zipped([("a.py", packed)], zipfile.ZIP_STORED)
    for field in (10, "<H", method), (16, "<L", zlib.crc32(text)), (24, "<L", len(text)):
        data = patched_entry(data, *field)
    return data


def deflate64(text):
    deflater = inflate64.Deflater()
    return deflater.deflate(text) + deflater.flush()


def with_unicode_path(stored, real, checked=None):
    info = zipfile.ZipInfo(stored)
    field = struct.pack("<BL", 1, zlib.crc32((checked or stored).encode())) + real.encode()
    info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    return info
