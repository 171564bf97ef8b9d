"""Tells from their names which files are inputs, which hold no text, and which are data left unread."""

import re

from transforms.errors import install_hint
from transforms.ingest._crawl import formats

_PACKED = re.compile(r"(\.(gz|gzip|zst|zstd|bz2|xz|lz4))?(\.open)?$", re.IGNORECASE)
_WARCS = (".warc", ".wet")


def _dotted(words: str) -> frozenset[str]:
    return frozenset(f".{word}" for word in words.split())


_SERVED = _dotted("php asp aspx jsp cfm cgi") | {""}
"""A mirror stores pages under these names too. Their first bytes show whether they are HTML."""
_NO_TEXT = _dotted(
    "css scss less js mjs map wasm json webmanifest xml xsl rss atom swf ics "
    "jpg jpeg png apng gif webp bmp tif tiff svg svgz ico cur avif heic psd eps ttf otf woff woff2 eot "
    "wav mp3 flac ogg opus m4a aac mp4 m4v mkv webm mov avi "
    "wat cdx cdxj idx paths log md5 sha1 sha256 sha512 crc sig asc yaml yml toml ini cfg conf lock inv "
    "py pyc sh bat url lnk bak orig swp tmp"
)
_HOUSEKEEPING = re.compile(
    r"(readme|licen[cs]e|copying|notice|robots|ads|humans|(md5|sha\d+|check)sums?)(\.(txt|md))?"
    r"|thumbs\.db|_success|wget-log|~\$.*|.*~",
    re.IGNORECASE,
)
_WAY_OUT = "To leave it out, give a glob as the input"


def unpacked_name(path: str) -> str:
    return _PACKED.sub("", path)


def is_warc(path: str) -> bool:
    return formats.suffix_of(unpacked_name(path)) in _WARCS


def holds_no_text(path: str) -> bool:
    names = path.split("/")
    return (
        formats.suffix_of(unpacked_name(path)) in _NO_TEXT
        or bool(_HOUSEKEEPING.fullmatch(names[-1]))
        or any(name.startswith(".") or name == "__MACOSX" for name in names)
    )


def why_unread(path: str, lacks_office: bool) -> str | None:
    suffix = formats.suffix_of(unpacked_name(path))
    if formats.BY_SUFFIX.get(suffix) in formats.OFFICE.values() and lacks_office:
        return f"Word, PowerPoint and Excel files need an extra. {install_hint('office')}"
    if suffix in formats.BY_SUFFIX or suffix in _WARCS or suffix in _SERVED:
        return None
    if suffix in _dotted("zip wacz tar tgz 7z rar"):
        return f"`crawl` does not look into archives. Unpack it. {_WAY_OUT}"
    if suffix in _dotted("parquet jsonl ndjson csv tsv arrow"):
        return f"tables of text are read by the source `documents`, not by `crawl`. {_WAY_OUT}"
    return f"`crawl` does not read {suffix} files. Convert it to WARC, HTML, PDF or text. {_WAY_OUT}"
