"""How each filtered measure is spread among the documents that met its filter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.histogram import Floats, Histogram
from resources.graph.record import StepRecord
from resources.store.reader import AssetReader
from transforms.base import Threshold
from transforms.columns import CHUNK, IDENTITY, is_list, is_number
from transforms.outcome import LEDGER

GLIMPSED_SHARDS = 24
GLIMPSED_ROWS = 2000


@dataclass(frozen=True)
class Measure:
    step: str
    histogram: Histogram
    removed_for_it: int
    """Ledger rows that name this measure."""
    unmeasured: int
    """Documents that the step removed without storing this measure."""
    is_list: bool
    """Whether a document has several values, as for its images."""


def numbers(column: pa.ChunkedArray) -> Floats:
    """Nulls become NaN."""
    values: Floats = (
        (pc.list_flatten(column) if is_list(column.type) else column)
        .cast(pa.float64(), safe=False)
        .to_numpy()
    )
    return values


def glimpse(rows: AssetReader, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Some rows from all over the corpus: enough to choose bins by."""
    shards = rows.shards
    for shard in shards[:: -(-len(shards) // GLIMPSED_SHARDS) or 1]:
        for batch in islice(rows.batches(columns, [shard]), 1):
            yield batch.take(np.arange(0, len(batch), -(-len(batch) // GLIMPSED_ROWS)))


def is_numeric(schema: pa.Schema, name: str) -> bool:
    if name not in schema.names:
        return False
    kind = schema.field(name).type
    return is_number(kind.value_type if is_list(kind) else kind)


def measures(output: Output, step: StepRecord) -> list[Measure]:
    """Values come from the parent's table if it has them. A step that measures for itself leaves them
    in its own table and, for what it removes, in the ledger."""
    if not step.parent or not step.thresholds or not output.results[step.name]:
        return []
    arriving, kept = output.rows(output.steps[step.parent]), output.rows(step)
    ledger, limits = output.rows(step).ledger(), _limits(step, [*arriving.schema.names, *step.adds])
    inherited = [name for name in limits if name not in step.adds and is_numeric(arriving.schema, name)]
    own = [name for name in limits if name not in inherited and is_numeric(kept.schema, name)]

    samples: dict[str, list[Floats]] = {name: [np.empty(0)] for name in limits}
    for rows, names in (arriving, inherited), (kept, own):
        for batch in glimpse(rows, names) if names else ():
            for name in names:
                samples[name].append(numbers(batch[name]))
    for batch in glimpse(ledger, ["measure", "value"]):
        for name in limits.keys() - inherited:
            samples[name].append(numbers(batch.filter(pc.equal(batch["measure"], name))["value"]))
    histograms = {name: Histogram.fitting(np.concatenate(samples[name]), limits[name]) for name in limits}

    for batch in kept.batches(own) if own else ():
        for name in own:
            histograms[name].kept += histograms[name].count(numbers(batch[name]))
    named, removed = dict.fromkeys(limits, 0), 0
    for shard in output.results[step.name]:
        gone = _removed(output, ledger, shard)
        removed += len(gone)
        for name, histogram in histograms.items():
            for_it = gone.filter(pc.equal(gone["measure"], name))
            named[name] += len(for_it)
            if name not in inherited:
                histogram.removed += histogram.count(numbers(for_it["value"]))
        for batch in arriving.batches([*IDENTITY.names, *inherited], [shard]) if inherited else ():
            at = pc.index_in(output.ranking.docs(batch), gone["doc"])
            for name in inherited:
                _count_by_fate(histograms[name], batch[name], at.is_valid(), gone["measure"].take(at))
    return [
        Measure(
            step.name,
            histogram,
            named[name],
            unmeasured=0 if name in inherited else removed - named[name],
            is_list=name in own and is_list(kept.schema.field(name).type),
        )
        for name, histogram in histograms.items()
        if histogram.total
    ]


def _limits(step: StepRecord, columns: list[str]) -> dict[str, Threshold]:
    """By column. SQL may spell one in another case."""
    spelling = {name.lower(): name for name in columns}
    names = (
        t.measure if t.measure in columns else spelling.get(t.measure.lower(), t.measure)
        for t in step.thresholds
    )
    return {name: replace(limit, measure=name) for name, limit in zip(names, step.thresholds, strict=True)}


def _removed(output: Output, ledger: AssetReader, shard: str) -> pa.Table:
    columns = [*IDENTITY.names, CHUNK, "measure", "value"]
    table = pa.concat_tables([LEDGER.empty_table().select(columns), *ledger.batches(columns, [shard])])
    return table.select(["measure", "value"]).append_column("doc", pa.array(output.ranking.docs(table)))


def _count_by_fate(
    histogram: Histogram, values: pa.ChunkedArray, is_removed: pa.Array, causes: pa.ChunkedArray
) -> None:
    for_it = pc.equal(causes, histogram.limits.measure).fill_null(False)
    histogram.kept += histogram.count(numbers(values.filter(pc.invert(is_removed))))
    histogram.removed += histogram.count(numbers(values.filter(for_it)))
    histogram.removed_otherwise += histogram.count(numbers(values.filter(pc.and_not(is_removed, for_it))))
