import re
from typing import ClassVar

from transforms.shared.patterns import PatternMapper, Span
from transforms.text._domains import OBJECTS, TOP_LEVEL

SCHEME = r"[A-Za-z][A-Za-z0-9]*(?:[-+_][A-Za-z0-9]+)*://"
SLASHLESS = r"(?i-u:mailto:)[0-9A-Za-z]|tel:\+[0-9]|magnet:\?|file:/[A-Za-z]|data:[a-z]+/[-+.a-z0-9]+[;,]"
LATIN = "0-9A-Za-zÀ-ÖØ-öø-\u024f"
WWW = rf"[Ww]{{3}}[0-9]{{0,3}}\.[{LATIN}]"
HOST = rf"[{LATIN}][-.{LATIN}]*\.[A-Za-z]{{2,4}}(?::[0-9]+)?/"

# What follows is for Python. Every repeat is possessive, so no text makes it backtrack.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
WORD = rf"(?:[0-9A-Za-z_]++|[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])"
PLAIN = rf"(?:[-0-9A-Za-z_.~:/?#@!$&*+,;=%^]++|{WORD}|(?<=\w)'(?=\w))"
# Chinese, Thai or Korean prose follows a link with no space, so its letters must be a whole part of the path.
NATIVE = rf"(?<=[/=#_:-])[{UNSPACED}]++(?=[-/?#&=_.\s\"')\]<>]|$)"
INNER = rf"(?:{PLAIN}|[{UNSPACED}])"
# Before Python 3.11.5, a possessive group keeps part of a failed try unless `|(?!)` ends it.
BRACKETS = rf"\((?:{INNER}|\({INNER}*+\)|(?!))*+\)|(?<!/)\[{INNER}*+\](?!\()|\{{{INNER}*+\}}"
AUTHORITY = rf"(?:[-0-9A-Za-z_.:@%+$~*]++|{WORD}|(?<=[/@])\[[0-9A-Fa-f:.]++\]|\$?\{{{INNER}*+\}}|(?!))*+"
REST = re.compile(rf"{AUTHORITY}(?:(?=[/?#])(?:{PLAIN}|{NATIVE}|{BRACKETS}|(?!))*+)?")
PATH = re.compile(rf"(?:{PLAIN}|{NATIVE}|{BRACKETS}|(?!))*+")
ENDS_SENTENCE = ".,;:!?*"
GLUED_SCHEME = re.compile(r"(?<![+])(?:https?|(?<![st])ftps?)://$", re.IGNORECASE)
NOT_HOSTS = frozenset({"asp.net", "vb.net", "ado.net"})
FILE_TYPES = frozenset({"py", "md", "sh", "so", "mk", "am", "pm", "ps"})


class CleanLinksMapper(PatternMapper):
    """Removes links: `scheme://rest`, `www.rest`, `host.tld/rest`, and `mailto:` or `data:` addresses.

    The punctuation, quotes and prose around a link stay, and so do `Note:this` and `Node.js/React`.
    """

    candidate: ClassVar[str] = f"{SCHEME}|{SLASHLESS}|{WWW}|{HOST}"

    @staticmethod
    def confirm(text: str, start: int, end: int) -> Span | None:
        head, before = text[start:end], text[start - 1 : start]
        if head.endswith("://"):
            if glued := GLUED_SCHEME.search(head):
                start += glued.start()
            return _link(text, start, end, REST)
        if before.isascii() and (before.isalnum() or before in ("_", "@")):
            return None
        if head.endswith("/"):
            host = head[:-1].rpartition("..")[2]
            start = end - 1 - len(host)
            is_in_path = before in ("/", "\\") and not text.endswith("//", 0, start)
            return _link(text, start, end, PATH) if _is_host(host) and not is_in_path else None
        if ":" in head:
            return _link(text, start, end - 1, PATH)
        link = _link(text, start, end - 1, REST)
        return link if link and "." in text[end : link[1]] else None


def _link(text: str, start: int, rest: int, pattern: re.Pattern[str]) -> Span | None:
    found = pattern.match(text, rest)
    length = len(found[0].rstrip(ENDS_SENTENCE)) if found else 0
    return (start, rest + length) if length else None


def _is_host(host: str) -> bool:
    name = host.partition(":")[0].lower()
    labels = name.split(".")
    return (
        len(labels) > 1
        and labels[-1] in TOP_LEVEL
        and labels[-1] not in FILE_TYPES
        and labels[0] not in OBJECTS
        and name not in NOT_HOSTS
    )
