"""Brings URLs, and the entries of lists about them, into one spelling."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

import regex

from transforms.screening._domains import suffix_list

_URL = re.compile(
    r"\s*(?:(?:[A-Za-z][A-Za-z0-9+.-]*:)?//)?(?:[^/?#\\]*@)?(\[[^\]]*\]|[^/?#:\\]*)(:\d*)?([^#]*)"
)
_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)+|\[[0-9a-f:.]+\]")
# A line of a hosts file or of an ad blocker's list, with any comment.
_DOMAIN_LINE = re.compile(r"(?:(?:0\.0\.0\.0|127\.0\.0\.1|::1?)\s+(?!#)|\|\||\*?\.)?(\S+?)\^?(?:\s+#.*)?")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_WORD = regex.compile(r"(?V1)[\p{Latin}0-9]+|[[\p{L}\p{M}\p{N}]--[\p{Latin}0-9]]+")


class Url(NamedTuple):
    host: str
    """In lower case and in ASCII."""
    rest: str

    @classmethod
    def of(cls, written: str) -> "Url":
        match = _URL.match(written.rstrip())
        assert match
        host, port, path = match.groups("")
        port = "" if port in (":", ":80", ":443") else port
        return cls(_recoded(host.lower().rstrip("."), to_ascii=True), port + unquote(path).rstrip("/"))

    @property
    def whole(self) -> str:
        """As lists have it: without the scheme and `www`."""
        return (self.host.removeprefix("www.") + self.rest).lower()

    def domains(self) -> Iterator[str]:
        """The registered domain, then each longer name up to the whole host."""
        is_address = self.host.startswith("[") or self.host.rpartition(".")[2].isdigit()
        registered = None if is_address else suffix_list().privatesuffix(self.host)
        labels = self.host.split(".")
        for count in range((registered or self.host).count(".") + 1, len(labels) + 1):
            yield ".".join(labels[-count:])

    def words(self) -> list[str]:
        return words(_recoded(self.host, to_ascii=False) + self.rest)


def _recoded(host: str, *, to_ascii: bool) -> str:
    with suppress(UnicodeError):
        if to_ascii and not host.isascii():
            # Python's `idna` codec would turn ß into ss, which is another domain.
            labels = host.split(".")
            return ".".join(x if x.isascii() else "xn--" + x.encode("punycode").decode() for x in labels)
        if not to_ascii and "xn--" in host:
            labels = host.split(".")
            return ".".join(x[4:].encode().decode("punycode") if x.startswith("xn--") else x for x in labels)
    return host


def words(text: str) -> list[str]:
    return list((_ASCII_WORD if text.isascii() else _WORD).findall(text.lower()))


def listed_domain(line: str) -> str | None:
    if _HOST.fullmatch(line):
        return line
    url = Url.of(match[1]) if (match := _DOMAIN_LINE.fullmatch(line)) else None
    return url.host if url and not url.rest and _HOST.fullmatch(url.host) else None


def listed_url(line: str) -> str | None:
    url = Url.of(line)
    return url.whole if _HOST.fullmatch(url.host) else None


def listed_words(line: str) -> str | None:
    return " ".join(words(line.partition(" #")[0])) or None
