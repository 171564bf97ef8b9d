"""The few documents that a diff quotes. All that it shows of them has been through the redactors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import ne
from typing import Any

import polars as pl

from dpk_assets.explain.diff.comparison import OTHER_CHUNK, OTHER_POSITION
from dpk_assets.explain.diff.sides import Side
from dpk_assets.explain.diff.streams import KEY, PLACE_BITS
from dpk_assets.explain.differences import Difference, difference
from dpk_assets.explain.documents import texts, titles
from dpk_assets.explain.wording import counted, excerpt, shorten
from resources.store.reader import Row
from transforms.columns import CHUNK, POSITION

MOST_VALUES = 6
LONGEST_VALUE = 60
LONGEST_LIST = 8


@dataclass
class Example:
    """As B has it, or for a removed one as A has it."""

    address: str
    source: str
    position: int
    chunk: int | None
    title: str | None
    excerpt: str | None


@dataclass
class Lone(Example):
    """With the other output's reason for lacking it."""

    step: str | None = None
    reason: str = ""
    detail: str | None = None
    measure: str | None = None
    value: float | None = None
    duplicate_of: str | None = None


@dataclass
class Changed(Example):
    columns: list[str] = field(default_factory=list)
    difference: Difference | None = None
    redacted_line: int | None = None
    """If the texts differ only in what a redaction step hides: where first. The excerpt is then that line."""
    values: dict[str, list[Any]] = field(default_factory=dict)
    """A's and B's, for some of the other columns."""


def lone_examples(holder: Side, other: Side, sample: pl.DataFrame, sources: Sequence[str]) -> list[Lone]:
    rows = _rows(sample, sources)
    docs = [holder.output.ranking.doc(row["source"], row[POSITION], row[CHUNK]) for row in rows]
    found = [Lone(**vars(example)) for example in _examples(holder, docs)]
    for example, row in zip(found, rows, strict=True):
        example.step, example.reason, example.measure = row["step"], row["reason"], row["measure"]
    output = other.output
    for step in {example.step for example in found if example.step}:
        there = [
            (output.ranking.doc(row["source"], row[OTHER_POSITION], row[OTHER_CHUNK]), example)
            for example, row in zip(found, rows, strict=True)
            if example.step == step
        ]
        ledger, columns = (
            output.rows(output.steps[step]).ledger(),
            ["detail", "value", "kept_source", "kept_position"],
        )
        entries = ledger.find(output.ranking, {doc for doc, _ in there}, columns)
        for doc, example in there:
            example.detail, example.value, source, position = entries[doc].values.values()
            example.duplicate_of = source and f"{source}:{position + 1}"
    return found


def changed_examples(
    a: Side, b: Side, sample: pl.DataFrame, sources: Sequence[str], columns: Sequence[str]
) -> list[Changed]:
    rows, text = _rows(sample, sources), b.text_column
    old = [a.output.ranking.doc(row["source"], row[OTHER_POSITION], row[OTHER_CHUNK]) for row in rows]
    new = [b.output.ranking.doc(row["source"], row[POSITION], row[CHUNK]) for row in rows]
    differing = [[name for number, name in enumerate(columns) if row[str(number)]] for row in rows]
    shown = [[name for name in names if name != text][:MOST_VALUES] for names in differing]
    (old_texts, old_rows), (new_texts, new_rows) = (
        _contents(side, docs, {name for names in shown for name in names})
        for side, docs in ((a, old), (b, new))
    )
    old_stored, new_stored = (texts(*side, docs, text, stored=True) for side, docs in ((a, old), (b, new)))
    found = []
    for example, one, other, names, some in zip(_examples(b, new), old, new, differing, shown, strict=True):
        pair = old_texts.get(one, ""), new_texts.get(other, "")
        values = {n: [_brief(old_rows[one].values[n]), _brief(new_rows[other].values[n])] for n in some}
        found.append(changed := Changed(**vars(example), columns=names, values=values))
        if pair[0] != pair[1]:
            changed.difference = difference(*pair)
        elif (before := old_stored.get(one, "")) != (after := new_stored.get(other, "")):
            line = [*map(ne, [*before.split("\n"), None], after.split("\n")), True].index(True)
            changed.redacted_line = line + 1
            changed.excerpt = excerpt(pair[1].split("\n", line)[-1].partition("\n")[0].strip(), 1, 160)
    return found


def _rows(sample: pl.DataFrame, sources: Sequence[str]) -> list[dict[str, Any]]:
    rows = sorted(sample.to_dicts(), key=lambda row: (row[KEY], row[CHUNK]))
    return [row | {"source": sources[row[KEY] >> PLACE_BITS]} for row in rows]


def _contents(side: Side, docs: list[int], columns: set[str]) -> tuple[dict[int, str], dict[int, Row]]:
    output, step = side
    return texts(output, step, docs, side.text_column), output.rows(step).find(output.ranking, docs, columns)


def _examples(side: Side, docs: list[int]) -> list[Example]:
    output, step = side
    names, text = titles(output, docs), texts(output, step, docs, side.text_column)
    has_chunks = CHUNK in output.rows(step).schema.names
    return [
        Example(
            output.address(doc),
            *output.ranking.identity(doc),
            doc % (1 << output.ranking.packing.chunk_bits) if has_chunks else None,
            shorten(names[doc], 1000) if doc in names else None,
            excerpt(text[doc], 3, 160) if doc in text else None,
        )
        for doc in docs
    ]


def _brief(value: Any) -> Any:
    # Token ids would spell out what a redactor hides.
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        return counted(len(value), "value")
    if isinstance(value, list):
        return [*map(_brief, value[:LONGEST_LIST]), *["…"] * (len(value) > LONGEST_LIST)]
    # The redactors are not shown bytes.
    if _holds_bytes(value):
        return "(binary)"
    return value if isinstance(value, int | float | None) else shorten(str(value), LONGEST_VALUE)


def _holds_bytes(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_bytes, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bytes)
