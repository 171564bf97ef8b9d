"""What `--text` and `--url` look for, as expressions that Arrow and Python read alike."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import quote, unquote

from transforms.errors import UsageError

LONGEST = 2000
_SPACES = "[ \t-\r\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+"
_SCHEME = r"(?:(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?//)?"


@dataclass(frozen=True)
class Query:
    looks_in: Literal["text", "url"]
    expression: str
    advice: str
    """For when nothing matches. It never repeats what was typed, which may be a secret."""

    @classmethod
    def text(cls, typed: str) -> Self:
        """Lines break elsewhere in a terminal or a browser, so any white space matches any other."""
        words = _checked(typed, "--text").split()
        spellings = (
            _SPACES.join(re.escape(unicodedata.normalize(form, word) if form else word) for word in words)
            for form in (None, "NFC", "NFD")
        )
        expression = "|".join(dict.fromkeys(spellings))
        if typed == typed.lower():
            return cls("text", f"(?i){expression}", "Try fewer words.")
        return cls("text", expression, "Try fewer words, or type them in lower case, which matches any case.")

    @classmethod
    def url(cls, typed: str) -> Self:
        written = _checked(typed, "--url").strip().partition("#")[0]
        address = re.sub(f"(?i)^{_SCHEME}(?:www\\.)?", "", written)
        host, rest = re.split(r"(?=[/?:]|$)", address, maxsplit=1)
        if not host:
            raise UsageError("--url needs a host, as in example.org/page.")
        if not rest and "//" not in written:
            start, end = rf"(?:[^/?#]*[.@])?{_host(host)}", r"(?:[/?#:].*)?"
        else:
            path, mark, parameters = re.sub(r"^:(?:80|443)\b", "", rest).partition("?")
            start = rf"(?:www\.)?{_host(host)}(?::80|:443)?{_path(path.rstrip('/'))}/*"
            end = rf"\?{_path(parameters)}(?:#.*)?" if mark else r"(?:[?#].*)?"
        advice = "A bare host, such as example.org, finds a whole site, and * stands for any text."
        return cls("url", rf"(?is)^\s*{_SCHEME}{start}{end}\s*$", advice)


def _checked(typed: str, flag: str) -> str:
    if not typed.strip():
        raise UsageError(f"{flag} is empty.")
    if len(typed) > LONGEST:
        raise UsageError(
            f"{flag} has {len(typed):,} characters, and may have {LONGEST:,}. Give a part of it."
        )
    if typed != typed.encode(errors="replace").decode():
        raise UsageError(f"{flag} is not UTF-8, as all stored text is.")
    return typed


def _host(host: str) -> str:
    """A browser shows bücher.example, where a crawl has xn--bcher-kva.example."""
    spellings = [host]
    with suppress(UnicodeError):
        spellings += [host.encode("idna").decode(), host.encode("idna").decode("idna")]
    return f"(?:{'|'.join(map(re.escape, dict.fromkeys(spellings)))})".replace(r"\*", "[^/]*")


def _path(path: str) -> str:
    """Each character as itself, or percent-encoded."""

    def either(character: str) -> str:
        stored = character.encode(errors="surrogateescape")
        encoded = "".join(f"%{byte:02x}" for byte in stored)
        if character == "*":
            return ".*"
        if quote(stored) == character and character != "/":
            return re.escape(character)
        return encoded if "\udc80" <= character <= "\udcff" else f"(?:{re.escape(character)}|{encoded})"

    return "".join(map(either, unquote(path, errors="surrogateescape")))
