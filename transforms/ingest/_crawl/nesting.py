"""Parses HTML, and refuses deeply nested pages: the work grows with the square of the depth."""

import re
from itertools import accumulate

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from transforms.ingest._crawl.refusal import Refusal

DEEPEST = 512
"""As in browsers."""
_MOST_UNCLOSED = 10_000
"""What the parser itself manages in a tenth of a second."""
_NEEDS_NO_END = "area|br|col|dd|dt|embed|hr|img|input|li|link|meta|option|p|param|source|t[dhr]|track|wbr"
_TAG = re.compile(rf"<(/?)(?!(?:{_NEEDS_NO_END})\b)[a-z][^<>]*+(?<!/)>", re.IGNORECASE)


def too_deep() -> Refusal:
    return Refusal("too_deep", f"its elements are nested more than {DEEPEST} deep")


def parse(html: str) -> LexborHTMLParser:
    if html.count("<") > _MOST_UNCLOSED:
        unclosed = accumulate(
            (-1 if closes else 1 for closes in _TAG.findall(html)), lambda a, b: max(a + b, 0)
        )
        if max(unclosed, default=0) > _MOST_UNCLOSED:
            raise too_deep()
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def check_depth(element: LexborNode) -> None:
    level = [element]
    for _ in range(DEEPEST):
        if not (level := [child for each in level for child in each.iter()]):
            return
    raise too_deep()
