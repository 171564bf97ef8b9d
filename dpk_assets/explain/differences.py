"""A short account of where a duplicate differs from the document that was kept."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice, pairwise, zip_longest

from dpk_assets.explain.wording import shorten

MOST_CHANGES = 12
# The matcher's time grows with at least the square of these.
COMPARED_LINES, COMPARED_WORDS = 300, 600
CONTEXT = 40
LONGEST_CHANGE = 160
LEAST_GAP = 10
"""Edits with fewer characters between them are shown as one."""
_WORD = re.compile(r"\w{1,30}\s*|\W\s*")

Edit = tuple[int, int, int, int]
"""Its start and end in one text, and in the other."""


@dataclass(frozen=True)
class Line:
    number: int
    before: str
    changed: str
    after: str


@dataclass(frozen=True)
class Change:
    """One edit, in a line of each document or of the only one that has it."""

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
    every = (change for at, other in pairs for change in _changes(left, at, right, other, start + 1))
    changes = list(islice(every, MOST_CHANGES))
    lines = (line for change in changes for line in (change.kept, change.removed) if line)
    is_abridged = any(len(line.changed) >= LONGEST_CHANGE for line in lines)
    return Difference(changes, cut or is_abridged or next(every, None) is not None)


def _changes(
    left: list[str], at: int | None, right: list[str], other_at: int | None, first: int
) -> Iterator[Change]:
    one, other = "" if at is None else left[at], "" if other_at is None else right[other_at]
    edits = list(islice(_joined(_edits(one, other)), MOST_CHANGES + 1)) or [(0, len(one), 0, len(other))]
    for index in range(len(edits)):
        yield Change(
            None if at is None else _line(first + at, one, [edit[:2] for edit in edits], index),
            None if other_at is None else _line(first + other_at, other, [edit[2:] for edit in edits], index),
        )


def _edits(one: str, other: str) -> Iterator[Edit]:
    """Word by word, through a window that moves on from each edit."""
    here = there = 0
    while one[here:] != other[there:]:
        same = _shared(one[here:], other[there:])
        ours, theirs = _word_starts(one, here + same), _word_starts(other, there + same)
        words = [one[a:b] for a, b in pairwise(ours)], [other[a:b] for a, b in pairwise(theirs)]
        first = SequenceMatcher(None, *words, autojunk=False).get_matching_blocks()[0]
        here, there = (ours[first.a], theirs[first.b]) if first.size else (len(one), len(other))
        tail = _shared(one[ours[0] : here][::-1], other[theirs[0] : there][::-1])
        yield ours[0], here - tail, theirs[0], there - tail


def _word_starts(text: str, start: int) -> list[int]:
    return [start, *(word.end() for word in islice(_WORD.finditer(text, start), COMPARED_WORDS))]


def _joined(edits: Iterator[Edit]) -> Iterator[Edit]:
    last = next(edits, None)
    while last:
        edit = next(edits, None)
        if edit and edit[0] - last[1] < LEAST_GAP and edit[1] - last[0] < LONGEST_CHANGE:
            last = last[0], edit[1], last[2], edit[3]
        else:
            yield last
            last = edit


def _line(number: int, text: str, spans: list[tuple[int, int]], index: int) -> Line:
    """The context stops at the edits on either side."""
    start, end = spans[index]
    before = "…" + text[spans[index - 1][1] : start] if index else text[:start]
    after = text[end : spans[index + 1][0]] + "…" if index + 1 < len(spans) else text[end:]
    changed = shorten(text[start:end], LONGEST_CHANGE)
    return Line(number, shorten(before[::-1], CONTEXT)[::-1], changed, shorten(after, CONTEXT))


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of their common start."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
