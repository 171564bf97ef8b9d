"""The kind that makes one thing of all of its parent: a summary, or an export in corpus order."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from resources.kinds.files import ExportFiles
from resources.kinds.kind import Kind
from resources.planning.dependencies import FACT, OWN, Place, Product, Scope, Shape, all_shards, same_shard
from resources.shuffle.driver import open_rounds
from resources.shuffle.partitioner import StoredBucket
from resources.shuffle.sort import merged
from resources.shuffle.tasks import write_keys
from resources.store.identity import Ranking, pieces_table
from resources.store.layout import rows_path
from resources.store.manifest import Stage, total
from resources.store.reader import AssetReader
from resources.tasks.driver import Driver, Tasks
from resources.tasks.setup import UnitContext
from transforms.corpus import CorpusSummary
from transforms.export import StepCounts


@dataclass(frozen=True)
class WholeKind(Kind):
    work: Callable[[Driver, Tasks], None]
    gives: Product
    has_keys: bool

    def shape(self, place: Place) -> Shape:
        if self.has_keys:
            corpus = all_shards((place.parents[0], Stage.SHARD), (place.name, Stage.KEYS))
            return Shape(
                self.gives, {Stage.KEYS: OWN | same_shard(*place.parents), Stage.WHOLE: OWN | corpus}
            )
        corpus = all_shards(*((step, Stage.SHARD) for step in place.ancestors), scope=Scope.WITH_LEDGERS)
        # Its files may hold paths that lead from the output to the input.
        return Shape(self.gives, {Stage.WHOLE: OWN | corpus | {"place": FACT}})

    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> None:
        driver.run(write_keys, tasks) if stage is Stage.KEYS else self.work(driver, tasks)


def summarize(driver: Driver, tasks: Tasks) -> None:
    keys, start = driver.plan.results(driver.setup.step.name, Stage.KEYS).values(), time.perf_counter()
    so_far = {"rows_in": sum(m.rows_in for m in keys), "bytes_in": sum(m.bytes_in for m in keys)}
    with open_rounds(driver) as rounds:
        runs = [StoredBucket(rounds.scratch, [run]) for run in rounds.sorted_runs(rounds.decide())]
        driver.run(write_summary, tasks, lambda _: (runs, so_far | {"seconds": time.perf_counter() - start}))


def write_summary(context: UnitContext, runs: Sequence[StoredBucket], so_far: dict[str, float]) -> None:
    transform: CorpusSummary = context.transform
    top = context.setup.schema.empty_table()
    with context.table(rows_path(context.step, transform.file_stem)) as file:
        for frame in merged([*map(iter, runs)], transform.order):
            table = frame.select(top.schema.names).to_arrow()
            top = top if len(top) else table
            file.write(table)
    context.manifest = context.manifest.model_copy(update=so_far)
    file.describe(context.manifest)
    context.manifest.stats = dict(transform.headline(top, file.rows))


@dataclass(frozen=True)
class _Asset:
    """What an export is given."""

    name: str
    parent: _Asset | None
    reader: AssetReader
    ranking: Ranking
    inputs: Collection[str]
    counts: Sequence[StepCounts]

    def steps(self) -> Sequence[StepCounts]:
        return self.counts

    @property
    def schema(self) -> pa.Schema:
        return self.reader.schema

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return self.reader.in_corpus_order(self.ranking, columns)

    def removed(self) -> Iterator[pa.Table]:
        return self.reader.ledger().in_corpus_order(self.ranking)


def export(driver: Driver, tasks: Tasks) -> None:
    plan, step = driver.plan, driver.setup.step
    ranking = Ranking.of(pieces_table(plan.catalog, step.shape.origins))
    above = [name for name, _ in step.shape.stages[Stage.WHOLE]["corpus"].on]
    totals = {name: total(plan.results(name).values()) for name in above}
    counts = [
        StepCounts(name, m.rows_in, m.rows_out, dict(sorted(m.removed.items(), key=lambda r: (-r[1], r[0]))))
        for name, m in totals.items()
    ]

    def asset_of(name: str) -> _Asset:
        """A union's documents have no one parent, so its line begins there."""
        parents = set(plan.shapes[name].origins.values())
        parent = asset_of(only) if len(parents) == 1 and (only := parents.pop()) else None
        reader = AssetReader(driver.setup.store.folder, name, plan.results(name))
        return _Asset(
            name, parent, reader, ranking, [*plan.shapes[name].origins], counts[: above.index(name) + 1]
        )

    asset = asset_of(step.parents[0])
    driver.run(write_export, tasks, lambda _: (asset,))


def write_export(context: UnitContext, asset: _Asset) -> None:
    rows = sum(manifest.rows_out for manifest in asset.reader.results.values())
    context.manifest.rows_in = context.manifest.rows_out = rows
    context.transform.write(asset, ExportFiles(context), context)
