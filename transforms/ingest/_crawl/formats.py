"""The media types that give text, and how to tell them."""

import re
from typing import Any, NamedTuple, TypeAlias

from transforms.ingest._crawl.refusal import Refusal

HTML, TEXT, PDF = "text/html", "text/plain", "application/pdf"
_OPEN_XML = "application/vnd.openxmlformats-officedocument"
OFFICE = {
    ".docx": f"{_OPEN_XML}.wordprocessingml.document",
    ".pptx": f"{_OPEN_XML}.presentationml.presentation",
    ".xlsx": f"{_OPEN_XML}.spreadsheetml.sheet",
    ".doc": "application/msword",
    ".ppt": "application/vnd.ms-powerpoint",
    ".xls": "application/vnd.ms-excel",
}
BY_SUFFIX = {
    **dict.fromkeys((".html", ".htm", ".xhtml", ".shtml"), HTML),
    **dict.fromkeys((".txt", ".md"), TEXT),
    ".pdf": PDF,
    **OFFICE,
    ".docm": OFFICE[".docx"],
    ".pptm": OFFICE[".pptx"],
    ".xlsm": OFFICE[".xlsx"],
}
KINDS = {
    HTML: "html",
    "application/xhtml+xml": "html",
    TEXT: "text",
    PDF: "pdf",
    **dict.fromkeys(OFFICE.values(), "office"),
}
VAGUE = ("", "application/octet-stream", "binary/octet-stream", "application/zip", "application/x-download")
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""How Office's older formats begin, and its encrypted files."""

_MARKUP = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?"
    rb"<(!doctype html|!--|(html|head|body|title|meta|script|div|h1|p)[\s>])",
    re.IGNORECASE,
)

Settings: TypeAlias = dict[str, Any] | None
"""The arguments with which trafilatura extracts a page. Without any, Resiliparse does."""


class Payload(NamedTuple):
    data: bytes
    media_type: str
    charset: str | None = None
    truncated: bool = False


def suffix_of(name: str) -> str:
    """Mirrors keep a URL's query in the file's name."""
    name = name.partition("?")[0].rpartition("/")[2].lower()
    return name[name.rindex(".") :] if "." in name else ""


def media_type(stated: str, data: bytes, name: str) -> str:
    """What a server or a suffix stated, corrected by the first bytes. Raises Refusal for other types."""
    if stated in KINDS or stated in VAGUE:
        if data.startswith(b"%PDF-"):
            return PDF
        if KINDS.get(stated) not in ("html", "text", "pdf") and _MARKUP.match(data):
            return HTML
        if stated in VAGUE and suffix_of(name) in OFFICE and data.startswith((b"PK", COMPOUND_FILE)):
            return OFFICE[suffix_of(name)]
    if stated not in KINDS:
        raise wrong_type(stated)
    return stated


def wrong_type(media_type: str) -> Refusal:
    return Refusal("content_type", f"its type is {media_type[:100] or 'unknown'}")


def is_page(media_type: str) -> bool:
    return KINDS.get(media_type) in ("html", "text")


def too_large(media_type: str) -> Refusal:
    return Refusal("too_large", f"it exceeds `max_{'page' if is_page(media_type) else 'document'}_bytes`")
