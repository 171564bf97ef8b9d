"""The kind that makes one thing of all of its parent: a summary, or an export in corpus order."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from resources.kinds.files import exporting
from resources.kinds.kind import Driver, Kind, Results, Tasks
from resources.planning.dependencies import (
    FACT,
    OWN,
    Dependency,
    Product,
    Scope,
    Shape,
    all_shards,
    same_shard,
)
from resources.shuffle.driver import open_rounds
from resources.shuffle.partitioner import Scratch, ShuffleFile, StoredBucket
from resources.shuffle.sort import merged
from resources.shuffle.tasks import write_keys
from resources.store.identity import Ranking, pieces_table
from resources.store.layout import rows_path
from resources.store.manifest import Manifest, Stage
from resources.store.reader import AssetReader
from resources.store.tables import TableWriter
from resources.store.transaction import Transaction
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.corpus import CorpusSummary
from transforms.export import CorpusExport


@dataclass(frozen=True)
class WholeKind(Kind):
    work: Callable[[Driver, UnitTask], Results]
    gives: Product
    has_keys: bool

    def shape(self, name: str, ancestors: Sequence[str]) -> Shape:
        if self.has_keys:
            corpus = all_shards((ancestors[-1], Stage.SHARD), (name, Stage.KEYS))
            keys = OWN | {"input": same_shard(ancestors[-1])}
            return Shape(self.gives, {Stage.KEYS: keys, Stage.WHOLE: OWN | {"corpus": corpus}})
        corpus = Dependency(Scope.WITH_LEDGERS, tuple((step, Stage.SHARD) for step in ancestors))
        # Its files may hold paths that lead from the output to the input.
        return Shape(self.gives, {Stage.WHOLE: OWN | {"corpus": corpus, "place": FACT}})

    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> Results:
        return driver.run(write_keys, tasks) if stage is Stage.KEYS else self.work(driver, *tasks.values())


def summarize(driver: Driver, task: UnitTask) -> Results:
    keys, start = driver.plan.results(task.unit.step, Stage.KEYS).values(), time.perf_counter()
    so_far = Manifest(rows_in=sum(m.rows_in for m in keys), bytes_in=sum(m.bytes_in for m in keys))
    with open_rounds(driver.setup, driver.plan, driver.workers, driver.shard_size) as rounds:
        runs = rounds.sorted_runs(rounds.decide())
        so_far.seconds = time.perf_counter() - start
        return driver.run(write_summary, {task.unit: (task, rounds.scratch, runs, so_far)})


def write_summary(
    setup: StepSetup, given: tuple[UnitTask, Scratch, Sequence[ShuffleFile], Manifest]
) -> Manifest:
    task, scratch, runs, so_far = given
    transform: CorpusSummary = setup.transform
    context, top = UnitContext(setup, task), setup.schema.empty_table()
    with Transaction(setup.store, task.unit) as transaction:
        with TableWriter(
            transaction.create(rows_path(setup.step.name, transform.file_stem)), setup.schema
        ) as file:
            for frame in merged([iter(StoredBucket(scratch, [run])) for run in runs], transform.order):
                table = frame.select(setup.schema.names).to_arrow()
                top = top if len(top) else table
                file.write(table)
        manifest = context.manifest = so_far.model_copy(update={"fingerprint": context.manifest.fingerprint})
        file.describe(manifest)
        manifest.stats = dict(transform.headline(top, file.rows))
        return transaction.commit(context.finish())


@dataclass(frozen=True)
class _Asset:
    """What an export is given."""

    name: str
    parent: _Asset | None
    reader: AssetReader
    ranking: Ranking

    @property
    def schema(self) -> pa.Schema:
        return self.reader.schema

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return self.reader.in_corpus_order(self.ranking, columns)

    def removed(self) -> Iterator[pa.Table]:
        return self.reader.ledger().in_corpus_order(self.ranking)


def export(driver: Driver, task: UnitTask) -> Results:
    asset, ranking = None, Ranking.of(pieces_table(driver.plan.catalog))
    for name, _ in driver.setup.step.shape.stages[Stage.WHOLE]["corpus"].on:
        asset = _Asset(
            name, asset, AssetReader(driver.setup.store.folder, name, driver.plan.results(name)), ranking
        )
    return driver.run(write_export, {task.unit: (task, asset)})


def write_export(setup: StepSetup, given: tuple[UnitTask, _Asset]) -> Manifest:
    task, asset = given
    transform: CorpusExport = setup.transform
    with exporting(setup, task, transform.destination()) as (files, context):
        context.manifest.rows_in = sum(manifest.rows_out for manifest in asset.reader.results.values())
        transform.write(asset, files, context)
    return context.manifest
