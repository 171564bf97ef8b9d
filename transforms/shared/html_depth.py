"""Tells, before parsing, that HTML nests too deeply: a parser's work grows with the square of the depth."""

import re
from itertools import accumulate

_MOST_UNCLOSED = 10_000
"""What the parser itself manages in a tenth of a second."""
_NEEDS_NO_END = "area|br|col|dd|dt|embed|hr|img|input|li|link|meta|option|p|param|source|t[dhr]|track|wbr"
_TAG = re.compile(rf"<(/?)(?!(?:{_NEEDS_NO_END})\b)[a-z][^<>]*+(?<!/)>", re.IGNORECASE)


def has_too_many_unclosed(html: str) -> bool:
    if html.count("<") <= _MOST_UNCLOSED:
        return False
    unclosed = accumulate((-1 if closes else 1 for closes in _TAG.findall(html)), lambda a, b: max(a + b, 0))
    return max(unclosed, default=0) > _MOST_UNCLOSED
