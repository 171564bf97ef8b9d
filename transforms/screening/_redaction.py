"""Replaces what the finders find, in every column of a row."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import is_text
from transforms.frames import pl
from transforms.screening._addresses import stand_in
from transforms.screening._nested import Rows, map_strings
from transforms.screening._spans import Entity, Finder, Span

PLACEHOLDERS: dict[Entity, bytes] = {
    "KEY": b"<KEY>",
    "PASSWORD": b"<PASSWORD>",
    "EMAIL_ADDRESS": b"<EMAIL>",
    "CREDIT_CARD": b"<CREDIT_CARD>",
    "PHONE_NUMBER": b"<PHONE_NUMBER>",
}
# Of spans that overlap, the first kind here names the whole.
_RANKS: Sequence[Entity] = get_args(Entity)
_DIGEST = r"^[0-9a-f]{32,64}$"
# The password `postgres` is also a word, so it goes only where it stands as a password.
_ORDINARY = re.compile(rb"(?s).{0,5}|[A-Za-z_-]{0,15}|\d{0,7}")
_ESCAPE = re.compile(rb"(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-Fa-f]{2})$")


@dataclass
class Redacted:
    columns: dict[str, pa.Array]
    """Those that changed."""
    entities: dict[int, list[Entity]]
    """By row, the kind of each value that was replaced."""


class Redaction:
    """One pass finds values. A second replaces each wherever its row repeats it, in any context."""

    def __init__(
        self, finders: Iterable[Finder], entities: Collection[Entity], *, erase: bool = False
    ) -> None:
        self._finders = [finder for finder in finders if not finder.entities.isdisjoint(entities)]
        self._entities, self._erase = entities, erase
        self._spans: dict[bytes, list[Span]] = {}
        self._values: defaultdict[int, dict[bytes, Entity]] = defaultdict(dict)
        self._replaced: defaultdict[int, list[Entity]] = defaultdict(list)

    def of(self, table: pa.Table) -> Redacted:
        rows = np.arange(len(table))
        before = {name: table[name].combine_chunks() for name in table.schema.names}
        for column in before.values():
            map_strings(column, rows, self._find)
        after = {name: map_strings(column, rows, self._replace) for name, column in before.items()}
        return Redacted({n: column for n, column in after.items() if column is not before[n]}, self._replaced)

    def _find(self, texts: pa.Array, rows: Rows) -> pa.Array:
        if not is_text(texts.type) or not len(texts):
            return texts
        gates = {str(n): pl.first().str.contains(finder.gate) for n, finder in enumerate(self._finders)}
        passed = pl.Series(texts).to_frame().select(**gates, digest=pl.first().str.contains(_DIGEST))
        passed_by_text = passed.fill_null(False).to_numpy()
        for index in np.flatnonzero(passed_by_text[:, :-1].any(axis=1) & ~passed_by_text[:, -1]):
            text = texts[index].as_buffer().to_pybytes()
            finders = (f for f, passes in zip(self._finders, passed_by_text[index], strict=False) if passes)
            if spans := [span for f in finders for span in f.find(text) if span.entity in self._entities]:
                self._spans[text] = spans = _merged(spans)
                self._values[int(rows[index])].update((text[s.start : s.end], s.entity) for s in spans)
        return texts

    def _replace(self, texts: pa.Array, rows: Rows) -> pa.Array:
        changed, rewritten = np.zeros(len(texts), bool), []
        for index in np.flatnonzero(np.isin(rows, list(self._values)) & np.asarray(texts.is_valid())):
            text, row = texts[index].as_buffer().to_pybytes(), int(rows[index])
            if not is_text(texts.type) and text.decode(errors="ignore").encode() != text:
                continue  # It would break a picture.
            if spans := _merged([*self._spans.get(text, ()), *_repeats(text, self._values[row])]):
                changed[index] = True
                rewritten.append(_rewritten(text, spans, self._stand_in))
                self._replaced[row] += (span.entity for span in spans)
        if not rewritten:
            return texts
        return pc.replace_with_mask(texts, pa.array(changed), pa.array(rewritten, texts.type))

    def _stand_in(self, value: bytes, entity: Entity) -> bytes:
        return b"" if self._erase else PLACEHOLDERS.get(entity) or stand_in(value)


def _repeats(text: bytes, values: dict[bytes, Entity]) -> Iterable[Span]:
    from ahocorasick_rs import BytesAhoCorasick

    sought = [value for value in values if len(value) <= len(text) and not _ORDINARY.fullmatch(value)]
    if not sought or (len(sought) < 20 and not any(value in text for value in sought)):
        return
    for number, start, end in BytesAhoCorasick(sought).find_matches_as_indexes(text, overlapping=True):
        entity = values[sought[number]]
        if (entity == "KEY" and end - start >= 16) or _stands_alone(text, start, end, entity):
            yield Span(start, end, entity)


def _stands_alone(text: bytes, start: int, end: int, entity: Entity) -> bool:
    before, after = text[max(0, start - 6) : start], text[end : end + 2]
    if entity == "IP_ADDRESS" and (re.search(rb"\d\.$", before) or re.match(rb"\.\d", after)):
        return False
    return not after[:1].isalnum() and (not before[-1:].isalnum() or bool(_ESCAPE.search(before)))


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start < (last := merged[-1]).end:
            merged[-1] = Span(
                last.start, max(last.end, span.end), min(last.entity, span.entity, key=_RANKS.index)
            )
        else:
            merged.append(span)
    return merged


def _rewritten(text: bytes, spans: list[Span], stand_in: Callable[[bytes, Entity], bytes]) -> bytes:
    pieces, done = [], 0
    for start, end, entity in spans:
        pieces += [text[done:start], stand_in(text[start:end], entity)]
        done = end
    return b"".join([*pieces, text[done:]])
