"""Finds the secrets that have no provider's mark, or that Kingfisher reports only in pairs."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from transforms.screening._spans import Finder, Span

_NAMES = [
    *("secret", "password", "passwd", "token"),
    *(f"{kind}{gap}key" for kind in ("api", "access", "secret", "private") for gap in ("", "_", "-", ".")),
]
_NAME = f"(?i:{'|'.join(map(re.escape, _NAMES))})"
# After the name: the end of a subscript or a JSON key, a declared type, the operator and a string's prefix.
_ASSIGNS = r"""(?:\\?["'])?\]?(?:: ?&?[A-Za-z]+| string)?[ \t]*(?::=|=>|[:=])[ \t]*[bruBRU@]?"""
_QUOTED = re.compile(
    rf"""{_ASSIGNS}(?:\\"([^\s"\\]{{8,}})\\"|"((?:[^\s"\\]|\\\S){{8,4000}})"|'((?:[^\s'\\]|\\\S){{8,4000}})')""".encode()
)
# A whole line of a .env or YAML file.
_BARE = re.compile(rb"(?m)(=|: +)([A-Za-z0-9][\w+/=!@#^*~-]{7,2000}+)(?:[ \t]+#[^\n]*)?[ \t]*\r?$")
# A parameter of a URL or a connection string.
_PARAMETER_NAME = re.compile(rb"(?:[\w/][?&](?:amp;)?[\w-]+|; ?Password)$")
_PARAMETER = re.compile(rb"""=([\w+/.~!@^*=-]{7,2000}[\w=!])(?=[;&#"'`\s)<>\\]|[.,](?!\S)|$)""")
# Kingfisher knows a dozen schemes, and spares every password of curl's that begins with an x.
_LOGIN = (
    r"""://[A-Za-z0-9_.%+-]*:([!#-&(-.0-?A-~]{8,})@"""
    r"""|curl (?:[^\n]{0,99} )?(?:-u|--user) ["']?[A-Za-z0-9_.@+-]+:([!#-&(-_a-~]{8,})"""
)
_LETTER_AND_DIGIT = re.compile(rb"(?=[^A-Za-z]*+[A-Za-z])\D*+\d")
_TEMPLATE = re.compile(rb"[<>{}]|://|^[$%]|[$%]\(|%[sd]|^\[\w+\]$")
_TYPE = re.compile(rb"\w*(?:Array|String|Str|Bytes|Hash)")
_TYPE_OR_VARIABLE = re.compile(
    rb"(?:[A-Z]{1,4}[a-z]*\d*){1,4}[A-Z][A-Za-z]+|[a-zA-Z]+\d*(?:_[a-zA-Z]*\d{0,5})+"
)

_AWS_ID = r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}"
_AWS_PAIR = re.compile(
    rf"(?s)(?<![A-Za-z0-9+])({_AWS_ID})(?![A-Za-z0-9+])"
    r"(?:(?=.{1,80}?(?<![A-Za-z0-9/+])([A-Za-z0-9/+]{40})(?![A-Za-z0-9/+]))|)".encode()
)

# Tokens that Kingfisher takes only beside their provider's name, or in a narrower form.
_MARKED = (
    r"(?:Bearer|Authorization.{1,6}(?:Basic|[Tt]oken)) ([A-Za-z0-9_.~+/-]{19,}[A-Za-z0-9_-]=*)"
    r"|(GOCSPX-[A-Za-z0-9_-]{28}|hf_[A-Za-z0-9]{34,}|[0-9]{8,10}:AA[A-Za-z0-9_-]{33})"
)

_ARMOUR = r"-----BEGIN[ A-Z0-9]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_LINE = r"[A-Za-z0-9+/]{40,}+=*"
# Between the lines stand headers, quotes, escapes or comment marks. The end may be cut off.
_PRIVATE_KEY = re.compile(
    rf"(?s){_ARMOUR}(?:(?!-----).){{0,200}}?{_LINE}(?:(?:\\[nr]|[^A-Za-z0-9-]){{1,60}}?{_LINE})*"
    r"(?:.{0,160}?-----END[ A-Z0-9]{0,40}-----|(?:\s+|\\n)[A-Za-z0-9+/]+=+)?".encode()
)


@cache
def _names() -> Any:
    """`re` would take ten times as long to find them."""
    from ahocorasick_rs import BytesAhoCorasick

    return BytesAhoCorasick([name.encode() for name in _NAMES])


def _assigned(text: bytes) -> Iterator[Span]:
    for _, start, end in _names().find_matches_as_indexes(text.lower(), overlapping=True):
        name = text[start:end]
        if match := _QUOTED.match(text, end):
            span = match.span(match.lastindex or 0)
        elif (match := _BARE.match(text, end)) and _is_setting(name, match[1], match[2]):
            span = match.span(2)
        elif (match := _PARAMETER.match(text, end)) and _PARAMETER_NAME.search(text, max(0, start - 40), end):
            span = match.span(1)
        else:
            continue
        if _is_secret(name, text[slice(*span)]):
            yield Span(*span, "PASSWORD" if _is_password(name) else "KEY")


def _is_setting(name: bytes, operator: bytes, value: bytes) -> bool:
    """And not a keyword argument or an annotation."""
    if operator == b"=":
        return name.isupper()
    return not (_TYPE if _is_password(name) else _TYPE_OR_VARIABLE).fullmatch(value)


def _is_password(name: bytes) -> bool:
    return name.lower().startswith(b"passw")


def _is_secret(name: bytes, value: bytes) -> bool:
    if not _LETTER_AND_DIGIT.match(value) or _TEMPLATE.search(value):
        return False
    # These signs mark a variable, except in what is clearly a strong password.
    return not {*b"$%"} & {*value} or (_is_password(name) and not value.islower() and not value.isupper())


def _logins(text: bytes) -> Iterator[Span]:
    for match in re.finditer(_LOGIN.encode(), text):
        if _is_secret(b"password", match[1] or match[2]):
            yield Span(*match.span(match.lastindex or 0), "PASSWORD")


def _marked(text: bytes) -> Iterator[Span]:
    for match in re.finditer(_MARKED.encode(), text):
        if _LETTER_AND_DIGIT.match(match[1] or match[2]):
            yield Span(*match.span(match.lastindex or 0), "KEY")


def _aws(text: bytes) -> Iterator[Span]:
    for match in _AWS_PAIR.finditer(text):
        if match[1].startswith(b"AKIA") or not match[1].isalpha():
            yield Span(*match.span(1), "KEY")
            if match[2] and not match[2].islower():
                yield Span(*match.span(2), "KEY")


def _private_keys(text: bytes) -> Iterator[Span]:
    return (Span(*match.span(), "KEY") for match in _PRIVATE_KEY.finditer(text))


CREDENTIALS = [
    Finder(
        {"KEY", "PASSWORD"}, rf"""(?-u){_NAME}{_ASSIGNS}(?:\\?["'][!-~]*|[\w+/=!@#^*~.-]*)\d""", _assigned
    ),
    Finder({"PASSWORD"}, _LOGIN, _logins),
    Finder({"KEY"}, _MARKED.replace("[0-9]{8,10}:", ":"), _marked),
    Finder({"KEY"}, _AWS_ID, _aws),
    Finder({"KEY"}, _ARMOUR, _private_keys),
]
