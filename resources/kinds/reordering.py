"""Exports in an order of their own: shards are surveyed, rows are dealt into buckets, and volumes written."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from time import perf_counter
from typing import Any, cast

import pyarrow as pa

from resources.digests import digest
from resources.kinds.files import ExportFiles, write_listings
from resources.kinds.kind import Kind
from resources.planning.dependencies import FACT, OWN, Place, Product, Shape, all_shards
from resources.shuffle.driver import open_rounds
from resources.shuffle.partitioner import Dealt, Partitioner, StoredBucket
from resources.store.layout import export_folder, order_path
from resources.store.manifest import Manifest, Stage, StoredFile, total
from resources.store.reader import AssetReader
from resources.store.transaction import file_checksum, publish
from resources.tasks.driver import Driver, Tasks
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.errors import UsageError
from transforms.export import ReorderedExport, Volume


class ReorderingKind(Kind):
    def shape(self, place: Place) -> Shape:
        corpus = all_shards((place.parents[0], Stage.SHARD))
        return Shape(Product.FILES, {Stage.WHOLE: OWN | corpus | {"output": FACT}})

    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> None:
        setup, ((unit, task),), start = driver.setup, tasks.items(), perf_counter()
        export, name = cast(ReorderedExport, setup.step.transform), setup.step.parents[0]
        parent = AssetReader(setup.store.folder, name, driver.plan.results(name))
        job, rows = _Job(setup, task, parent.schema), total(parent.results.values()).rows_out
        volumes = export.volumes(_summed(driver.map(job.survey, parent.shards)))
        ends = [0, *accumulate(volume.buckets for volume in volumes)]
        with open_rounds(driver) as rounds:
            dealing, counted = rounds.deal(partial(job.deal, volumes), parent.shards, max(1, ends[-1]))
            stats = _summed(counted)
            content = digest([stats.pop(export.DIGEST, 0), setup.step.identity])[:16]
            with dealing as buckets:
                own = (buckets[ends[number] : ends[number + 1]] for number in range(len(volumes)))
                names = (export.names(volume, content) for volume in volumes)
                filled = [
                    (n, some) for n, some in zip(names, own, strict=True) if any(b.chunks for b in some)
                ]
                _claim(driver, task, [path for n, _ in filled for path in job.paths(n)])
                written = driver.map(job.write, filled)
        result = {
            "files": dict(chain.from_iterable(files.items() for files, _ in written)),
            "stats": _summed([stats, *(more for _, more in written)]),
            "rows_in": rows,
            "rows_out": rows,
            "seconds": perf_counter() - start,
        }
        driver.run(_finish, {unit: task}, lambda _: (result,))


def _summed(counts: Sequence[Mapping[str, int]]) -> dict[str, int]:
    summed = Counter[str]()
    for each in counts:
        summed.update(each)
    return dict(summed)


def _claim(driver: Driver, task: UnitTask, paths: list[str]) -> None:
    """Before the files are there, so that a crash leaves none that nobody may delete."""
    store = driver.setup.store
    old = store.manifest(task.unit).files
    for path in store.folder.list(export_folder(task.unit.step)).keys() & set(paths) - old.keys():
        raise UsageError(f"{store.folder.locate(path)} is in the way. A run replaces only its own files.")
    driver.plan.record(task.unit, claims := Manifest(files=old | dict.fromkeys(paths, StoredFile())))
    store.save_manifest(task.unit, claims)


@dataclass(frozen=True)
class _Job:
    """The workers' side. Each method counts on a context of its own, which is never committed."""

    setup: StepSetup
    task: UnitTask
    schema: pa.Schema

    def survey(self, shard: str) -> Mapping[str, int]:
        context = UnitContext(self.setup, self.task)
        for batch in self.setup.parent_batches(shard, context.transform.survey_columns(self.schema)):
            context.transform.survey(batch, context)
        return context.stats

    def deal(
        self, volumes: Sequence[Volume], into: Partitioner, given: tuple[str, str]
    ) -> tuple[Dealt, Mapping[str, int]]:
        context, batches = UnitContext(self.setup, self.task), self.setup.parent_batches(given[1])
        return into.deal(
            given[0], (context.transform.deal(b, volumes, context) for b in batches)
        ), context.stats

    def paths(self, names: Sequence[str]) -> list[str]:
        step = self.setup.step.name
        return [*(f"{export_folder(step)}/{name}" for name in names), order_path(step, names[0])]

    def write(
        self, given: tuple[Sequence[str], Sequence[StoredBucket]]
    ) -> tuple[dict[str, StoredFile], Mapping[str, int]]:
        names, buckets = given
        with UnitContext(self.setup, self.task) as context:
            frames = (bucket.collect() for bucket in buckets if not bucket.is_empty())
            order = context.transform.write(names, frames, self.schema, ExportFiles(context), context)
            with context.table(self.paths(names)[-1], order.schema) as file:
                file.write(order)
            folder = self.setup.store.folder
            return {
                p: publish(folder, at, p, file_checksum(at)) for p, at in context.staged.items()
            }, context.stats


def _finish(context: UnitContext, result: dict[str, Any]) -> None:
    context.manifest = context.manifest.model_copy(update=result)
    context.manifest.digest = digest({path: file.checksum for path, file in result["files"].items()})
    write_listings(context, list(result["files"]))
