import re

import pyarrow as pa

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import TextMapper

LINE = r"[^\r\n]*+(?:\r\n?|\n|\Z)"
# These look like comments, but a compiler or another tool acts on them.
DIRECTIVE = r"""(?:
    \#[ \t]*+(?:(?:include|import)[ \t]*[<"]|define[ \t]+\w*[A-Z_]|ifn?def\b|pragma\b|-\*-|(?:en)?coding[:=]
        |vim:|///|(?:frozen_string_literal|typed?|noqa|mypy|cython|distutils):|syntax=|shellcheck\b)
    | //(?:go:|[ ]?\+build|/[ ]?<|[ ]@(?:flow|ts-))
    | --\[=*\[
)"""
# Before Python 3.11.5, a possessive group keeps part of a failed try unless `|(?!)` ends it.
COMMENT = rf"""
    /\*(?s:.*?)\*/ | --\[(?P<level>=*)\[(?s:.*?)\](?P=level)\]
    | (?:[ \t]*+(?!{DIRECTIVE})//{LINE}|(?!))++
    | (?:[ \t]*+(?!{DIRECTIVE})--{LINE}|(?!))++
    | (?:[ \t]*+(?!{DIRECTIVE})\#(?=[\s\#]|[-*=~]{{3}}|(?i:copyright)|\Z){LINE}|(?!))++
"""
PREAMBLE = rf"""
    <\?php\b | \"{{3}}(?s:.*?)\"{{3}}
    | (?:\#|//|(?:package|import|using|namespace)[ ][\w.*]+;?(?=[\r\n])|["']use[ ]strict){LINE}
"""
HEADER_PART = re.compile(rf"[\s\ufeff]*+(?:(?P<comment>{COMMENT})|{PREAMBLE})", re.VERBOSE)

DATED = re.compile(r"copyright\W{0,4}(?:c\)|©|\d{4})|(?:©|\(c\))\s*\d{4}", re.IGNORECASE)
LEGAL = re.compile(r"licen[cs]|reserved|\b(?:authors|contributors|inc|ltd|llc|gmbh|corp\w*)\b", re.IGNORECASE)
OPENS_LINE = re.compile(r"^[ \t/*!@-]*+copyright", re.IGNORECASE | re.MULTILINE)


class CleanCopyrightMapper(TextMapper):
    """Removes the comments that hold a copyright notice from the top of source code.

    A comment is a `/* */` block, or a run of lines that start with `//`, `#` or `--`. Code, other comments,
    a shebang and directives such as `#include` stay.
    """

    version = 2

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        return [text and _without_notices(text) for text in batch[self.text_column].to_pylist()]


def _without_notices(text: str) -> str:
    kept, copied, at = [], 0, 0
    while part := HEADER_PART.match(text, at):
        at = part.end()
        if part["comment"] and _is_notice(part["comment"]):
            kept.append(text[copied : part.start("comment")])
            copied = at
    return "".join([*kept, text[copied:]])


def _is_notice(comment: str) -> bool:
    """A comment that only speaks of copyright is none, and `# Copyright law` may be a Markdown heading."""
    if "copyright" in comment.lower():
        return any(pattern.search(comment) for pattern in (DATED, LEGAL, OPENS_LINE))
    return ("©" in comment or "(c)" in comment.lower()) and bool(DATED.search(comment))
