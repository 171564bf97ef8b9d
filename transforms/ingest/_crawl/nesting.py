"""Parses HTML, and refuses deeply nested pages: the work grows with the square of the depth."""

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from transforms.ingest._crawl.refusal import Refusal
from transforms.shared.html_depth import has_too_many_unclosed

DEEPEST = 512
"""As in browsers."""


def too_deep() -> Refusal:
    return Refusal("too_deep", f"its elements are nested more than {DEEPEST} deep")


def parse(html: str) -> LexborHTMLParser:
    if has_too_many_unclosed(html):
        raise too_deep()
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def check_depth(element: LexborNode) -> None:
    level = [element]
    for _ in range(DEEPEST):
        if not (level := [child for each in level for child in each.iter()]):
            return
    raise too_deep()
