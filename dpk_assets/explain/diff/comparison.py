"""Compares two tables of documents in one pass, and looks in the ledgers for why one lacks a document."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain

import polars as pl
import pyarrow as pa

from dpk_assets.explain.diff.hashes import hashed, shared_columns
from dpk_assets.explain.diff.sides import Side
from dpk_assets.explain.diff.streams import KEY, PLACE_BITS, Cursor, Numbering, no_rows, windows
from resources.graph.record import StepRecord
from transforms.columns import CHUNK, PARENT_CHUNK, POSITION

CAUSE = ["step", "reason", "measure"]
NO_INPUT, NO_RECORD, NO_CHUNK = "no_such_input", "no_such_record", "no_such_chunk"
MALFORMED = "malformed_input"
OTHER_POSITION, OTHER_CHUNK = "other_position", "other_chunk"
_PIECE = "piece"
_ROW = [KEY, _PIECE, "copy"]
"""What pairs two rows. A piece is a chunk, as the ledgers number it.

A second step that splits, such as `mix` after `doc_chunk`, numbers a document's rows anew, so that one copy
more would shift all the rest. Its rows are paired as the first, second and so on made from their piece.
"""
_COPY = (pl.col(CHUNK) - pl.col(CHUNK).min().over(KEY, _PIECE)).alias("copy")
_RANK = (pl.col(KEY) // (1 << PLACE_BITS)).alias("rank")


@dataclass
class Group:
    """The documents that were added, those removed or those changed."""

    count: int = 0
    by_rank: Counter[int] = field(default_factory=Counter)
    by_cause: Counter[tuple[str | None, str, str | None]] = field(default_factory=Counter)
    by_column: Counter[str] = field(default_factory=Counter)
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)

    def add(self, rows: pl.DataFrame, strata: list[str], examples: int) -> None:
        """The sample is drawn by a hash of the key, and so is the same at any shard size."""
        self.count += len(rows)
        self.by_rank.update(dict(rows.group_by(_RANK).len().iter_rows()))
        if examples:
            drawn = pl.concat([self.sample, rows], how="diagonal").sort(pl.col(KEY).hash(), CHUNK)
            self.sample = drawn.filter(pl.int_range(pl.len()).over(strata) < examples)


@dataclass
class Comparison:
    columns: list[str]
    added: Group = field(default_factory=Group)
    removed: Group = field(default_factory=Group)
    changed: Group = field(default_factory=Group)


def compare(
    sides: tuple[Side, Side], numberings: tuple[Numbering, Numbering], examples: int, *, values: bool
) -> Comparison:
    """Without `values`, it reads only which documents there are."""
    columns = shared_columns(sides[0].schema, sides[1].schema) if values else {}
    same, found = _same_shards(*sides), Comparison([*columns])
    a, b = (_Reader(side, numbering, same) for side, numbering in zip(sides, numberings, strict=True))
    # A user's column may have any name, so hashes go by number.
    numbers = {str(number): name for number, name in enumerate(columns)}
    text = [n for n, name in numbers.items() if name == sides[1].text_column]
    by_parent = all(side.step.splits and PARENT_CHUNK in side.schema.names for side in sides)
    for window in windows(a.hashes(columns, by_parent), b.hashes(columns, by_parent)):
        old, new = (rows.with_columns(_COPY if by_parent else pl.lit(0).alias("copy")) for rows in window)
        if old.drop(POSITION).equals(new.drop(POSITION)):
            continue
        for group, rows, others, reader in (found.added, new, old, a), (found.removed, old, new, b):
            if len(lone := rows.select(*_ROW, POSITION, CHUNK).join(others, on=_ROW, how="anti")):
                group.add(lone := reader.with_causes(lone, others), CAUSE, examples)
                group.by_cause.update({row[:-1]: row[-1] for row in lone.group_by(CAUSE).len().iter_rows()})
        if not numbers:
            continue
        both = new.join(old.rename({POSITION: OTHER_POSITION, CHUNK: OTHER_CHUNK}), on=_ROW)
        differing = (pl.col(n) != pl.col(f"{n}_right") for n in numbers)
        both = both.select(KEY, POSITION, CHUNK, OTHER_POSITION, OTHER_CHUNK, *differing)
        if len(changed := both.filter(pl.any_horizontal(*numbers))):
            found.changed.add(changed.with_columns(text=pl.any_horizontal(False, *text)), ["text"], examples)
            found.changed.by_column += Counter({name: int(changed[n].sum()) for n, name in numbers.items()})
    return found


def _same_shards(a: Side, b: Side) -> set[str]:
    """Those that have the same inputs and the same rows in both. They need not be read."""
    one, other = (
        {(shard, output.catalog.digests[shard], m.digest) for shard, m in output.results[step.name].items()}
        for output, step in (a, b)
    )
    return {shard for shard, _, _ in one & other}


class _Reader:
    def __init__(self, side: Side, numbering: Numbering, skipped: Collection[str]) -> None:
        self._output, self._step, self._numbering = side.output, side.step, numbering
        self._shards = {shard for shard in side.output.results[side.step.name] if shard not in skipped}
        empty = no_rows(**dict.fromkeys(CAUSE, pl.String))
        self._ledgers = [Cursor(self._ledger(step), empty) for step in side.output.ancestors(side.step)]
        results = (m for s in side.output.source_steps.values() for m in side.output.results[s.name].values())
        unread = {source for m in results for source in m.errors if source not in m.partly_read}
        read = {piece.source for shard in self._shards for piece in side.output.shards[shard]}
        self._absences = pl.Series(
            [NO_INPUT if s not in read else MALFORMED if s in unread else NO_RECORD for s in numbering.ranks]
        )

    def hashes(self, columns: dict[str, pa.DataType | None], by_parent: bool) -> Cursor:
        rows = self._output.stored_rows(self._step)
        frames = (
            frame.with_columns(
                pl.Series(_PIECE, batch[PARENT_CHUNK].fill_null(0))
                if by_parent
                else frame[CHUNK].alias(_PIECE),
                *(hashed(batch[c], columns[c]).alias(str(n)) for n, c in enumerate(columns)),
            )
            for frame, batch in self._numbering.read(
                rows, [*columns, *[PARENT_CHUNK] * by_parent], self._shards
            )
        )
        return Cursor(
            frames, no_rows(piece=pl.Int64, **dict.fromkeys(map(str, range(len(columns))), pl.UInt64))
        )

    def _ledger(self, step: StepRecord) -> Iterator[pl.DataFrame]:
        for frame, batch in self._numbering.read(
            self._output.stored_rows(step).ledger(), CAUSE, self._shards
        ):
            yield frame.hstack(pl.DataFrame(batch.select(CAUSE)))

    def with_causes(self, lone: pl.DataFrame, present: pl.DataFrame) -> pl.DataFrame:
        """Why this side lacks each of these rows. It has those that are `present`."""
        last = int(lone[KEY].to_numpy().max())
        entries = pl.concat(
            frame.join(lone, on=KEY, how="semi")
            for ledger in self._ledgers
            for frame in chain([ledger.empty], ledger.up_to(last))
        ).rename({POSITION: OTHER_POSITION, CHUNK: OTHER_CHUNK})
        by_piece = entries.with_columns(pl.col(OTHER_CHUNK).alias(_PIECE)).unique([KEY, _PIECE], keep="last")
        own = lone.join(by_piece, on=[KEY, _PIECE])
        # A chunk goes with its document, if that was removed before it was cut up.
        wholly = entries.unique(KEY, keep="last").join(present, on=KEY, how="anti")
        rest = lone.join(own, on=_ROW, how="anti").join(wholly, on=KEY, how="left")
        absence = (
            pl.when(pl.col(KEY).is_in(present[KEY].implode()))
            .then(pl.lit(NO_CHUNK))
            .otherwise(self._absences.gather(rest[KEY] // (1 << PLACE_BITS)))
        )
        return pl.concat([own, rest.with_columns(pl.col("reason").fill_null(absence)) if len(rest) else rest])
