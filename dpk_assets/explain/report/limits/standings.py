"""Where each document that met a step stands with one of its limits.

A ledger names only the first rule that a document fails. Whether it would pass the others is learnt by
judging it again with the limit lifted, if the transform's `rejudges` allows that:

    "all"      Judging is cheap. It also shows which documents the limit exempts.
    "removed"  Only what the limit removed is judged again, and of very many only a sample.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dpk_assets.explain.report.columns import is_numeric, numbers
from dpk_assets.explain.report.histogram import Floats
from dpk_assets.explain.report.limits.finding import Limit
from dpk_assets.explain.report.losses import scattered
from resources.graph.record import StepRecord
from resources.store.identity import Docs
from transforms.base import BatchTransform, Context, Verdict
from transforms.casts import as_array
from transforms.columns import is_list

Mask = NDArray[np.bool_]
BEYOND_ALL = 1e300
PROBED_ROWS = 20
NO_LIMITS_DOING = ["other_language"]
"""Reasons whose ledger rows may name a measure all the same."""


class Standing(IntEnum):
    SURE = 0
    """It passes the other rules, so the limit alone decides."""
    SAMPLED = 1
    """Likewise, and it stands for others that were not judged again."""
    UNSURE = 2
    """It may or may not pass the other rules."""
    UNSAMPLED = 3
    BARRED = 4
    """It goes wherever the limit lies."""


@dataclass(frozen=True)
class Met:
    """A batch as it reached the step, with what became of each row."""

    rows: pa.Table
    docs: Docs
    places: Docs
    """Likewise, without the bits that number chunks."""
    ledger: pa.Table
    measured: pa.Table
    """The step's own columns. These two have a row for each of `rows`, which is null if it is not there."""

    @cached_property
    def is_kept(self) -> Mask:
        return np.array(self.ledger["reason"].is_null())

    def column(self, name: str) -> pa.ChunkedArray:
        holder = next((table for table in (self.measured, self.rows) if name in table.schema.names), None)
        if holder is None or not is_numeric(holder.schema, name):
            return pa.chunked_array([pa.nulls(len(self.docs), pa.float64())])
        return holder[name]


@dataclass
class Standings:
    standing: NDArray[np.int8]
    values: Floats
    """NaN if there is none."""
    is_exempt: Mask
    rewritten: tuple[Mask, pa.Array] | None = None
    """Removed rows that were judged again, and the text that the step would leave of them."""


class _NoContext:
    def count(self, name: str, amount: int = 1) -> None: ...

    def note(self, message: str) -> None: ...


@dataclass
class Examiner:
    step: StepRecord
    limit: Limit
    transform: BatchTransform | None
    """To judge again with."""
    judges_last: bool
    """Whether a document that this limit removed has passed all else."""
    sampled_share: float = 1
    is_strict: bool | None = None
    """Whether a value equal to the limit fails."""
    tried: int = 0
    untried: int = 0
    """Of those that it removed, where they are sampled."""

    def examine(self, met: Met) -> Standings:
        values = self._values({name: met.column(name) for name in self._columns})
        standing = np.where(met.is_kept, Standing.SURE, Standing.BARRED).astype(np.int8)
        found = Standings(standing, values, met.is_kept & np.isnan(values))
        if self.transform and getattr(self.transform, "rejudges", None) == "all":
            self._judge_all(met, found)
            return found
        named = self._named(met, found)
        if self.transform:
            self._judge_removed(met, found, named)
        else:
            self._go_by_ledger(met, found, named)
        return found

    def _named(self, met: Met, found: Standings) -> Mask:
        """Those whose ledger row puts them beyond the limit."""
        noted, sign = numbers(met.ledger["value"]), self.limit.sign
        for_it = np.array(pc.is_in(met.ledger["measure"], pa.array(self.limit.measures)))
        found.values[for_it] = noted[for_it]
        for_it &= ~np.array(pc.is_in(met.ledger["reason"], pa.array(NO_LIMITS_DOING)))
        return np.asarray(for_it & (sign * noted >= sign * self.limit.value))

    def _judge_all(self, met: Met, found: Standings) -> None:
        passes, far = met.is_kept.copy(), self.limit.sign * BEYOND_ALL
        passes[~met.is_kept] = ~self._removes(far, met.rows.filter(~met.is_kept))[0]
        found.standing[passes] = Standing.SURE
        is_bound, verdict = self._removes(-far, met.rows.filter(passes))
        found.is_exempt[passes] = ~is_bound
        # A rule may judge some documents by another number than its column's.
        if verdict.value is not None:
            rows = np.flatnonzero(passes)
            noted = numbers(as_array(verdict.value, pa.float64(), "value"))
            differs = (
                is_bound & np.isfinite(noted) & ~np.isclose(noted, found.values[rows], rtol=1e-6, atol=0)
            )
            found.values[rows[differs]] = noted[differs]
        if self.is_strict is None:
            for row in np.flatnonzero(passes & ~found.is_exempt & np.isfinite(found.values))[:1]:
                self.is_strict = bool(self._removes(found.values[row], met.rows.slice(row, 1))[0][0])

    def _judge_removed(self, met: Met, found: Standings, named: Mask) -> None:
        tightest, loosest = (self.limit.lowest, self.limit.highest)[:: self.limit.sign]
        # Some rules pass over other languages only as long as their limit is the default.
        unmeasured = np.flatnonzero(found.is_exempt)
        if self._removes(tightest, met.rows.take(unmeasured[:PROBED_ROWS]))[0].any():
            found.standing[unmeasured] = Standing.UNSURE
        tried = named & (scattered(met.docs).view(np.uint64) <= self.sampled_share * 2.0**64)
        found.standing[named & ~tried] = Standing.UNSAMPLED
        self.tried, self.untried = self.tried + int(tried.sum()), self.untried + int((named & ~tried).sum())
        if tried.any():
            fails, verdict = self._removes(loosest, met.rows.filter(tried))
            columns = {name: as_array(verdict.columns[name], pa.float64(), name) for name in self._columns}
            found.values[tried] = np.where(fails, found.values[tried], self._values(columns))
            if (text := self.step.options["text_column"]) in verdict.columns:
                found.rewritten = tried, as_array(verdict.columns[text], pa.large_string(), text)
            passing = Standing.SURE if self.sampled_share == 1 else Standing.SAMPLED
            found.standing[tried] = np.where(fails, Standing.BARRED, passing)

    def _go_by_ledger(self, met: Met, found: Standings, named: Mask) -> None:
        found.standing[named] = Standing.SURE if self.judges_last else Standing.UNSURE
        images = self.step.options.get("image_column"), self.step.options.get("image_bytes_column")
        for column in (met.rows[name] for name in images if name in met.rows.schema.names):
            if is_list(column.type):
                # The ledger holds the value of one image, and any other could bring the row back.
                several = np.array(pc.greater(pc.list_value_length(column), 1).fill_null(False))
                several &= np.array(met.ledger["measure"].is_valid())
                found.standing[several] = Standing.UNSURE
                found.values[several] = np.nan

    def _removes(self, value: float, rows: pa.Table) -> tuple[Mask, Verdict]:
        assert self.transform
        if not len(rows):
            return np.zeros(0, np.bool_), Verdict()
        verdict = self.transform.model_copy(update=self.limit.at(value)).apply(
            rows, cast(Context, _NoContext())
        )
        assert verdict.remove is not None
        return np.array(as_array(verdict.remove, pa.bool_(), "remove").fill_null(False)), verdict

    @cached_property
    def _columns(self) -> list[str]:
        """An image passes only if all its measures do."""
        others = [each.measure for each in self.step.thresholds] if "any_or_all" in self.step.options else []
        return list(dict.fromkeys([*self.limit.measures, *others]))

    def _values(self, columns: dict[str, pa.ChunkedArray]) -> Floats:
        """For each row, the number that the limit must allow."""
        sign, first = self.limit.sign, columns[self.limit.measures[0]]
        values = sign * np.fmax.reduce([sign * numbers(columns[name]) for name in self.limit.measures])
        if not is_list(first.type):
            return np.asarray(values)
        fits, any_suffices = np.ones(len(values), np.bool_), self.step.options.get("any_or_all") == "any"
        for each in self.step.thresholds if any_suffices else ():
            for is_maximum, bound in (False, each.minimum), (True, each.maximum):
                if bound is not None and (each.measure, is_maximum) != (self.limit.measures[0], sign > 0):
                    fits &= (np.less_equal if is_maximum else np.greater_equal)(
                        numbers(columns[each.measure]), bound
                    )
        rows = np.repeat(np.arange(len(first)), pc.list_value_length(first).fill_null(0).to_numpy())
        decisive = np.full(len(first), np.nan)
        (np.fmin if any_suffices else np.fmax).at(decisive, rows[fits], sign * values[fits])
        return np.asarray(sign * decisive)
