"""Takes the page or document out of a WARC record."""

import base64
import hashlib
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from fastwarc.stream_io import BrotliReader, ChunkedReader, ZstdReader
from fastwarc.warc import HeaderMap

from transforms.ingest._crawl import formats
from transforms.ingest._crawl.formats import Payload
from transforms.ingest._crawl.refusal import Refusal
from transforms.ingest._crawl.warc import Record

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
_READ_BYTES = 4096
_DECODED = re.compile(rb"(\xef\xbb\xbf)?\s*<|%PDF-")


def fails_digest(record: Record) -> bool:
    """False where the record states no digest of a known kind."""
    name, _, stated = record.fields.get("warc-block-digest", "").partition(":")
    name = name.lower().replace("-", "")
    if name not in ("md5", "sha1", "sha256", "sha512") or len(record.block) != record.size:
        return False
    digest = hashlib.new(name, record.block, usedforsecurity=False).digest()
    spellings = (base64.b16encode, base64.b32encode, base64.b64encode, base64.urlsafe_b64encode)
    return all(
        spell(digest).decode().rstrip("=").upper() != stated.rstrip("=").upper() for spell in spellings
    )


def payload_of(record: Record, most_bytes: Callable[[str], int]) -> Payload:
    """`most_bytes` gives the limit for a media type. Raises Refusal."""
    if record.type not in ("response", "resource", "conversion"):
        raise Refusal("record_type", f"a '{record.type[:40]}' record holds no page")
    body, codings, content_type = record.block, [], record.fields.get("content-type", "")
    if record.type == "response" and (body.startswith(b"HTTP/") or "http" in content_type.lower()):
        headers, body = _split_http(body)
        content_type = headers.get("Content-Type") or ""
        named = (*headers.get_multiple("Content-Encoding"), *headers.get_multiple("Transfer-Encoding"))
        codings = re.findall(r"[\w-]+", ",".join(named).lower())
    stated = (
        content_type if record.type == "conversion" else record.fields.get("warc-identified-payload-type")
    )
    stated = (stated or content_type).partition(";")[0].partition(",")[0].strip().lower()
    truncated = "warc-truncated" in record.fields or "warc-segment-number" in record.fields
    limit = most_bytes(stated)
    for coding in reversed(codings) if stated in formats.KINDS or stated in formats.VAGUE else ():
        body, is_whole = _decode(body, coding, limit)
        truncated |= not is_whole
    if record.type == "conversion" and stated in (formats.TEXT, ""):
        media_type = formats.TEXT
    elif (media_type := formats.media_type(stated, body, record.url or "")) == formats.TEXT:
        # On the web, that is robots.txt, logs and source code.
        raise formats.wrong_type(media_type)
    if len(record.block) != record.size or len(body) > most_bytes(media_type):
        raise formats.too_large(media_type)
    charset = _CHARSET.search(content_type)
    return Payload(body, media_type, charset[1] if charset else None, truncated)


def _split_http(block: bytes) -> tuple[HeaderMap, bytes]:
    headers, blank = HeaderMap("latin1"), re.search(rb"\r?\n\r?\n|\Z", block)
    assert blank
    with suppress(OSError):
        headers.parse(io.BytesIO(b"\r\n".join([*block[: blank.start()].splitlines(), b"", b""])))
    if headers.status_code != 200:
        raise Refusal("http_status", f"the status is {headers.status_code or 'missing'}")
    return headers, block[blank.end() :]


def _decode(body: bytes, coding: str, limit: int) -> tuple[bytes, bool]:
    """At most a little over `limit` bytes, and whether the coding came to its end."""
    # Some crawlers store the decoded body under the original headers.
    if _DECODED.match(body):
        return body, True
    decoded = bytearray()
    try:
        for chunk in _chunks(body, coding):
            decoded += chunk
            if len(decoded) > limit:
                break
    except (OSError, EOFError, zlib.error):
        return (bytes(decoded), False) if decoded else (body, True)
    return bytes(decoded), True


def _chunks(body: bytes, coding: str) -> Iterator[bytes]:
    readers: dict[str, Any] = {"chunked": ChunkedReader, "br": BrotliReader, "zstd": ZstdReader}
    if coding in readers:
        reader = readers[coding](io.BytesIO(body))
        yield from iter(lambda: reader.read(_READ_BYTES), b"")
    elif coding in ("gzip", "x-gzip", "deflate"):
        # Servers send `deflate` with and without zlib's header.
        stream = zlib.decompressobj(47 if body.startswith((b"\x1f\x8b", b"\x78")) else -15)
        for start in range(0, len(body), _READ_BYTES):
            yield stream.decompress(body[start : start + _READ_BYTES])
        if not stream.eof:
            raise EOFError
    else:
        yield body
