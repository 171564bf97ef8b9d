"""What a worker is told, and what it offers the transform in turn."""

import errno
import json
import socket
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, BinaryIO

import pyarrow as pa

from resources.digests import canonical_json, digest
from resources.graph.side_inputs import SIDE_INPUTS, read_prepared
from resources.graph.step import Step
from resources.planning.integrity import outside_location, outside_path, outside_stamp
from resources.storage import Folder, absolute, split_file
from resources.storage.inputs import InputFolders
from resources.store.identity import Docs
from resources.store.layout import is_shard_of, reads_path, rows_path
from resources.store.manifest import Manifest, Unit
from resources.store.reader import AssetReader
from resources.store.store import Store
from resources.store.tables import TableWriter, text_bytes
from resources.store.transaction import Transaction
from transforms import models
from transforms.base import Transform
from transforms.columns import IDENTITY, identity_of
from transforms.corpus import IS_REFERENCE
from transforms.errors import UsageError
from transforms.side import attach
from transforms.uniting import conformed


@dataclass(frozen=True)
class StepSetup:
    """The same for all tasks of a step."""

    store: Store
    inputs: InputFolders
    step: Step
    state: str
    pins: models.Pins
    schema: pa.Schema
    """Of the step's result."""
    arriving: pa.Schema | None = None
    """For a step that reads several others, the schema in which it sees their batches."""

    @property
    def transform(self) -> Any:
        """The worker's own instance, of the kind that the task expects."""
        models.follow(self.pins)
        return _instance(self.step, self.state, self.store.folder)

    def parent_batches(self, shard: str, columns: Collection[str] | None = None) -> Iterator[pa.Table]:
        """`columns` come with the identity, and need not exist."""
        shape = self.step.shape
        origin = next(origin for origin in shape.readers if is_shard_of(shard, origin))
        names = None if columns is None else [*columns, *IDENTITY.names]
        batches = AssetReader(self.store.folder, str(shape.readers[origin])).batches(names, [shard])
        if origin in shape.reference:
            compared = [*identity_of(self.arriving), self.transform.text_column]
            batches = (batch.select([n for n in compared if n in batch.schema.names]) for batch in batches)
        for batch in batches:
            batch = conformed(batch, self.arriving) if self.arriving else batch
            if shape.reference:
                batch = batch.append_column(IS_REFERENCE, pa.repeat(origin in shape.reference, len(batch)))
            yield batch


@lru_cache(maxsize=1)
def _instance(step: Step, state: str, output: Folder) -> Transform:
    """Keeps a model loaded from shard to shard, and lets it go when the next step begins."""
    transform = step.instantiate()
    side = {name: value for name, value in json.loads(state).items() if name == SIDE_INPUTS}
    if (found := canonical_json(dict(transform.state()) | side)) != state:
        raise UsageError(
            f"the worker on {socket.gethostname()} finds {found}, but the run began with {state}. "
            "Give every machine the same models and files, and run again"
        )
    if side:
        attach(transform, read_prepared(output, step.name, side[SIDE_INPUTS]))
    return transform


def warm_up(steps: Iterable[Step]) -> None:
    for step in steps:
        step.instantiate().warm_up()


@dataclass(frozen=True)
class UnitTask:
    unit: Unit
    fingerprint: Mapping[str, str | None]
    input_numbers: Mapping[str, int]


class UnitContext(Transaction):
    """One unit in the making. It is the transform's context, stages the files, and gathers the manifest."""

    def __init__(self, setup: StepSetup, task: UnitTask) -> None:
        self.transform, self.setup, self.task = setup.transform, setup, task
        self.step, self.shard = task.unit.step, task.unit.shard
        destination = self.transform.destination()
        super().__init__(setup.store, task.unit, destination and absolute(destination))
        self.begin()

    def begin(self) -> None:
        self.manifest = Manifest.model_validate({"fingerprint": self.task.fingerprint})
        self.stats: Counter[str] = Counter()
        self._reads: dict[str, str | None] = {}
        self._start = time.perf_counter()

    def count(self, name: str, amount: int = 1) -> None:
        self.stats[name] += int(amount)

    def note(self, message: str) -> None:
        if message not in self.manifest.notes:
            self.manifest.notes.append(message)

    def locate(self, path: str, source: str) -> str:
        return outside_location(self.setup.inputs, path, source)

    def open(self, path: str, source: str) -> BinaryIO:
        location = self.locate(path, source)
        # The stamp is taken first, so that a file that changes meanwhile is seen as changed.
        if self._reads.setdefault(outside_path(path, source), outside_stamp(location)) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file", path)
        folder, name = split_file(location)
        return folder.open(name)

    def input_number(self, source: str) -> int:
        return self.manifest.input_numbers.setdefault(source, self.task.input_numbers[source])

    def docs(self, batch: pa.Table) -> Docs:
        """By their inputs' lasting numbers."""
        return self.setup.step.shape.packing.docs(batch, self.input_number)

    def batches(self, columns: Collection[str] | None = None) -> Iterator[pa.Table]:
        """The shard as the parent step left it."""
        for batch in self.setup.parent_batches(self.shard, columns):
            self.manifest.rows_in += len(batch)
            self.manifest.bytes_in += text_bytes(batch, self.transform.text_column)
            yield batch

    def table(self, path: str | None = None, schema: pa.Schema | None = None) -> TableWriter:
        """By default, the shard's rows."""
        return TableWriter(self.create(path or rows_path(self.step, self.shard)), schema or self.setup.schema)

    def finish(self) -> Manifest:
        if self._reads:
            self.setup.store.save_json(reads_path(self.task.unit), self._reads)
            self.manifest.reads_digest = digest(self._reads)
        self.manifest.stats |= self.stats
        self.manifest.seconds += time.perf_counter() - self._start
        return self.commit(self.manifest)


def do_unit(work: Callable[..., None], setup: StepSetup, given: tuple[Any, ...]) -> Manifest:
    """What a worker runs. `given` is the unit's task, and then the further arguments of `work`."""
    with UnitContext(setup, given[0]) as context:
        work(context, *given[1:])
        return context.finish()
