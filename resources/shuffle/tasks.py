"""The workers' side of a corpus-wide step: its keys and its rounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from resources.shuffle.partitioner import (
    Dealt,
    Partitioner,
    Scratch,
    ShuffleFile,
    StoredBucket,
    to_batches,
    write_arrow,
)
from resources.shuffle.sort import MERGE_ROWS, sorted_by
from resources.store.layout import keys_path
from resources.tasks.blame import blaming
from resources.tasks.setup import StepSetup, UnitContext
from transforms.corpus import DOC
from transforms.frames import pl

Callback = str | Callable[..., "pl.DataFrame"]
"""A function, or the name of a method, which is then called on the worker's own transform."""


def write_keys(context: UnitContext) -> None:
    keys = blaming(lambda batch: context.transform.keys(batch, context.docs(batch), context))
    path, batches = (
        context.create(keys_path(context.step, context.shard)),
        to_batches(map(keys, context.batches(context.transform.key_columns()))),
    )
    context.manifest.rows_out, context.manifest.bytes_out = write_arrow(path, batches, "lz4")


def _resolve(setup: StepSetup, callback: Callback) -> Callable[..., pl.DataFrame]:
    return getattr(setup.transform, callback) if isinstance(callback, str) else callback


def reduce_bucket(setup: StepSetup, reduce: Callback, given: tuple[str, StoredBucket]) -> ShuffleFile | None:
    name, bucket = given
    result = _resolve(setup, reduce)(bucket)
    return bucket.scratch.write(name, to_batches([result] if isinstance(result, pl.DataFrame) else result))


def visit_shard(
    setup: StepSetup, look: Callback, partitioner: Partitioner, given: tuple[str, str, StoredBucket]
) -> Dealt:
    """The results are dealt at once, as the first pass of a shuffle."""
    name, shard, bucket = given
    rows = bucket.collect().sort(DOC)
    wanted = rows[DOC].to_numpy()

    def results() -> Iterator[pl.DataFrame]:
        for batch in setup.parent_batches(shard):
            docs = bucket.scratch.ranking.docs(batch)
            start, end = np.searchsorted(wanted, [docs[0], docs[-1] + 1])
            if start < end:
                here = rows.slice(start, end - start)
                # In this order, the bulky results need not be moved again.
                here = here[np.argsort(partitioner.ways_of(here), kind="stable")]
                yield _resolve(setup, look)(batch.take(np.searchsorted(docs, here[DOC].to_numpy())), here)
            if end == len(wanted):
                return

    return partitioner.deal(name, results())


def sort_chunk(
    setup: StepSetup, scratch: Scratch, runs: int, given: tuple[str, ShuffleFile]
) -> ShuffleFile | None:
    name, chunk = given
    frame = sorted_by(StoredBucket(scratch, [chunk]).collect(), setup.transform.order)
    return scratch.write(name, to_batches(frame.iter_slices(max(1000, MERGE_ROWS // runs // 2))))
