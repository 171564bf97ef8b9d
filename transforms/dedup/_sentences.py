"""Draws a repeat's ends in to whole sentences, so that cutting it leaves none broken."""

import re
from bisect import bisect_left, bisect_right


def _one_of(marks: str) -> bytes:
    return b"(?:%s)" % b"|".join(re.escape(mark.encode()) for mark in marks)


_CLOSING = _one_of("\"')]”’“»」』）") + b"*"
# An initial or a title ends no sentence. Before a small letter, it takes both a mark and a line break.
_SPACED = rb"(?:\.(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)|%s)%s(?=\s+[^\sa-z0-9]|\r?\n)" % (
    _one_of("!?…।؟۔።។။"),
    _CLOSING,
)
_BREAK = re.compile(
    rb"(%s|%s+%s|(?<=\S)(?=[ \t\r]*\n\s*[^\sa-z]))\s*" % (_SPACED, _one_of("。！？"), _CLOSING)
)
_CONTEXT = 16


def whole_sentences(text: bytes, start: int, end: int, slack: int) -> tuple[int, int]:
    """Gives up less than `slack` bytes at both ends together. An end that would take more stays."""
    first = max(start - _CONTEXT, 0)
    while first and text[first : first + 1].isspace():
        first -= 1
    last = end
    while text[last : last + 1].isspace():
        last += 1
    breaks = [*_BREAK.finditer(text, max(first - _CONTEXT, 0), last + 1)]
    starts = [found.end() for found in breaks] if text[first:start].strip() else [start]
    ends = [found.end(1) for found in breaks] if last < len(text) else [end]
    later, earlier = bisect_left(starts, start), bisect_right(ends, end)
    head = starts[later] - start if later < len(starts) else slack
    tail = end - ends[earlier - 1] if earlier else slack
    if head + tail >= slack:
        head, tail = (head, 0) if 0 < head <= tail or not tail else (0, tail)
    return (start + head, end - tail) if head + tail < slack else (start, end)
