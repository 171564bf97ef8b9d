"""Keeps what a redactor finds out of quotes from the tables that it has not been through."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from resources.graph.record import StepRecord
from resources.store.identity import Ranking
from resources.store.reader import AssetReader, Row
from transforms.base import Transform
from transforms.columns import SOURCE
from transforms.registry import Reference

_ORIGINAL = "dpk_original"
_NAMES = {SOURCE, "kept_source", "step"}


class Concealer:
    """Runs redactors on a few values. Their results are not used, since they may not have got that far."""

    def __init__(
        self, redactors: Sequence[StepRecord], sources: Sequence[AssetReader], ranking: Ranking
    ) -> None:
        self._records, self._sources, self._ranking = redactors, sources, ranking
        self._originals: dict[int, list[str]] = {}

    @cached_property
    def _redactors(self) -> list[Transform]:
        return [Reference(step.transform).load().model_validate(step.options) for step in self._records]

    def conceal(self, rows: Sequence[tuple[int, dict[str, Any]]]) -> list[dict[str, Any]]:
        """Each document's values. A secret that only its text gives away goes from its title too."""
        shown = [
            {name: _strings(values[name]) for name in values if name not in _NAMES} for _, values in rows
        ]
        names = sorted({name for row in shown for name in row if row[name]})
        if not names:
            return [values for _, values in rows]
        self._read_originals({doc for doc, _ in rows})
        originals = [self._originals[doc] for doc, _ in rows]
        columns = {name: [row.get(name, []) for row in shown] for name in names} | {_ORIGINAL: originals}
        table = {name: pa.array(lists, pa.list_(pa.large_string())) for name, lists in columns.items()}
        for redactor in self._redactors:
            table |= redactor.conceal(pa.table(table))
        return [
            values | {n: _with_strings(values[n], table[n][at].as_py()) for n in names if n in values}
            for at, (_, values) in enumerate(rows)
        ]

    def _read_originals(self, docs: set[int]) -> None:
        new = docs - self._originals.keys()
        self._originals |= {doc: [] for doc in new}
        for source in self._sources:
            columns = [c.name for c in source.schema if "string" in str(c.type) and c.name != SOURCE]
            for doc, row in source.find(self._ranking, new, columns).items():
                self._originals[doc] = _strings(row.values)


@dataclass(frozen=True)
class ConcealingReader(AssetReader):
    concealer: Concealer = field(kw_only=True)

    def ledger(self) -> "ConcealingReader":
        return replace(self, is_ledger=True)

    def find(self, ranking: Ranking, docs: Collection[int], columns: Iterable[str] = ()) -> dict[int, Row]:
        found = super().find(ranking, docs, columns)
        values = self.concealer.conceal([(doc, row.values) for doc, row in found.items()])
        return {doc: replace(found[doc], values=v) for doc, v in zip(found, values, strict=True)}


def concealed(rows: AssetReader, texts: Sequence[tuple[int, str | None]]) -> list[str | None]:
    """Texts about documents, which were read from `rows` in batches."""
    if not isinstance(rows, ConcealingReader):
        return [text for _, text in texts]
    return [values["text"] for values in rows.concealer.conceal([(doc, {"text": t}) for doc, t in texts])]


def _map_strings(value: Any, function: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, function) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_map_strings(item, function) for item in value)
    return function(value) if isinstance(value, str) else value


def _strings(value: Any) -> list[str]:
    found: list[str] = []
    _map_strings(value, found.append)
    return found


def _with_strings(value: Any, strings: list[str]) -> Any:
    remaining = iter(strings)
    return _map_strings(value, lambda _: next(remaining))
