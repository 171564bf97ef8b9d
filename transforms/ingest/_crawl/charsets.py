"""Decodes a page, whose declared encoding is often a server's default and not the page's own."""

import codecs
import re

from resiliparse.parse.encoding import detect_encoding, map_encoding_to_html5

from transforms.ingest._crawl.refusal import Refusal

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}
# Browsers read each of these as the larger set, and pages count on that.
_SUPERSETS = {"shift_jis": "cp932", "euc_kr": "cp949", "gbk": "gb18030", "gb2312": "gb18030", "big5": "cp950"}
_DECLARED = re.compile(rb"""<(?:meta|\?xml)[^>]{0,300}?(?:charset|encoding)\s*=\s*["']?([\w:.-]+)""", re.I)
_HEAD_BYTES, _SAMPLE_BYTES = 1 << 15, 1 << 14
_CONTROLS = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_LATIN, _SIGNS = "À-ÖØ-öø-ɏ", "\xa1-\xa9\xac\xaf\xb1-\xb3\xb5\xb6\xb8\xb9\xbc-\xbe×÷†‡ˆ‰˜ˇ˘˙˛˝"
_ALPHABETS = "\u0370-\u06ff\u0e00-\u0e7f"
# What text looks like in the wrong encoding: signs within words, runs of accents, scripts and cases mixed.
_GARBLED = re.compile(
    f"[\ufffd\x80-\x9f\u2500-\u259f\uff61-\uff9f\ue000-\uf8ff]|[{_LATIN}](?=[{_LATIN}]{{2}})"
    f"|(?<=\\w)[{_SIGNS}](?=\\w)|[a-zß-ÿ][À-Þ]|[а-яα-ω][А-ЯΑ-Ω]|(?<=\\W)[а-я](?=[А-Я])"
    f"|[a-z][{_ALPHABETS}]|[{_ALPHABETS}][a-z]|[a-z][\u4e00-\u9fff][a-z]"
)


def decode(data: bytes, charset: str | None) -> str:
    """`charset` is the HTTP header's. Raises Refusal for bytes that are no text."""
    text = _decode(data, charset)
    if len(_CONTROLS.findall(text, 0, 2048)) > 2 + min(len(text), 2048) // 20:
        raise Refusal("content_type", "it is binary, though its type or name says otherwise")
    return text.removeprefix("\ufeff")


def _decode(data: bytes, charset: str | None) -> str:
    if marked := next((name for mark, name in _MARKS.items() if data.startswith(mark)), None):
        return data.decode(marked, "replace")
    if b"\x1b" in data and data.isascii() and b"\x1b$" in data:
        return data.decode("iso2022_jp_ext", "replace")
    try:
        # Not final: a page may be cut off within a character.
        return codecs.utf_8_decode(data, "strict", False)[0]
    except UnicodeDecodeError:
        text = data.decode("utf-8", "surrogateescape")
    strays = len(_STRAY_BYTE.findall(text))
    if len(text) - len(text.encode("ascii", "ignore")) - strays > 2 * strays:
        # UTF-8 with a piece pasted in from elsewhere. Legacy text is never this close to valid.
        return _STRAY_BYTE.sub(lambda byte: bytes([ord(byte[0]) - 0xDC00]).decode("cp1252", "ignore"), text)
    return data.decode(_legacy_encoding(data, charset), "replace")


def _legacy_encoding(data: bytes, charset: str | None) -> str:
    """Of the declared encodings and the detected one, the first that reads about as well as any."""
    sample = b" ".join(piece for piece in re.split(rb"[<>\n]", data) if not piece.isascii())[:_SAMPLE_BYTES]
    in_page = _DECLARED.search(data, 0, _HEAD_BYTES)
    declared = [_codec(label) for label in (in_page and in_page[1].decode(), charset) if label]
    detected = _codec(detect_encoding(sample, html5_compatible=False) or "")
    names = [name for name in (*declared, detected, "cp1252") if name]
    flaws = {name: len(_GARBLED.findall(sample.decode(name, "replace"))) for name in names}
    return next(name for name in names if flaws[name] <= 2 * min(flaws.values()))


def _codec(label: str) -> str | None:
    try:
        name = codecs.lookup(map_encoding_to_html5(label, fallback_utf8=False) or label).name
        readable = b"<a>\xe9".decode(name, "replace").startswith("<a>")
    except (LookupError, ValueError):
        return None
    return _SUPERSETS.get(name, name) if readable and not name.startswith("utf") else None
