"""A short account of where a duplicate differs from the document that was kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice, zip_longest

from dpk_assets.explain.wording import shorten

MOST_CHANGES = 6
# The matcher's time grows with at least the square of this.
COMPARED_LINES = 300
CONTEXT = 40
LONGEST_CHANGE = 160


@dataclass(frozen=True)
class Line:
    number: int
    before: str
    changed: str
    after: str


@dataclass(frozen=True)
class Change:
    """A line of each document, or of the only one that has it."""

    kept: Line | None
    removed: Line | None


@dataclass(frozen=True)
class Difference:
    changes: list[Change]
    more: bool
    """Whether the documents differ elsewhere too."""


def difference(kept: str, removed: str) -> Difference:
    left, right = kept.split("\n"), removed.split("\n")
    start = _shared(left, right)
    tail = _shared(left[start:][::-1], right[start:][::-1])
    left, right = left[start : len(left) - tail], right[start : len(right) - tail]
    cut = max(len(left), len(right)) > COMPARED_LINES
    blocks = SequenceMatcher(
        None, left[:COMPARED_LINES], right[:COMPARED_LINES], autojunk=False
    ).get_opcodes()
    if cut and len(blocks) > 1:
        blocks.pop()  # It may owe its difference to the cut.
    pairs = (
        pair
        for kind, left_start, left_end, right_start, right_end in blocks
        if kind != "equal"
        for pair in zip_longest(range(left_start, left_end), range(right_start, right_end))
    )
    changes = [
        Change(_line(left, at, right, other, start), _line(right, other, left, at, start))
        for at, other in islice(pairs, MOST_CHANGES)
    ]
    return Difference(changes, cut or next(pairs, None) is not None)


def _line(
    lines: list[str], at: int | None, others: list[str], other_at: int | None, start: int
) -> Line | None:
    if at is None:
        return None
    text, other = lines[at], "" if other_at is None else others[other_at]
    head = _shared(text, other)
    end = len(text) - _shared(text[head:][::-1], other[head:][::-1])
    before = shorten(text[:head][::-1], CONTEXT)[::-1]
    return Line(start + at + 1, before, shorten(text[head:end], LONGEST_CHANGE), shorten(text[end:], CONTEXT))


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of their common start."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
