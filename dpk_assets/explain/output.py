"""An output folder, opened to be explained: its recipe, its inputs and what has been built of it."""

import json
from functools import cached_property
from typing import Self

from dpk_assets.explain.concealing import Concealer, ConcealingReader
from resources.digests import digest
from resources.discretion import discreet
from resources.graph.record import RECORD_FILE, PipelineRecord, StepRecord
from resources.planning.plan import Plan
from resources.storage import absolute, open_folder
from resources.store.identity import CHUNKS, WHOLE_DOCUMENTS, Packing, Ranking, pieces_table
from resources.store.manifest import WHOLE
from resources.store.reader import AssetReader
from resources.store.store import Store
from transforms.errors import UsageError
from transforms.merging import MERGED


class Output:
    def __init__(self, store: Store) -> None:
        record = recorded_recipe(store)
        self.store, self.folder, self.record = store, store.folder, record
        self.steps = {step.name: step for step in record.steps}
        self.source_steps = {step.origin: step for step in record.steps if not step.parents}
        """By the name of their input."""
        self.catalog = store.catalog()
        shapes = {step.name: step.shape for step in record.steps}
        plan = Plan(shapes, lambda step, cause: self.steps[step].identity.get(cause), store, self.catalog)
        self.shards, self.manifests, self.sources = plan.shards, plan.manifests, sorted(self.catalog.inputs)
        self.shards_of = plan.shards_of
        self.ranking = Ranking.of(pieces_table(self.catalog), self._packing())
        self.results = {name: plan.current(name) for name in self.steps}
        """By step and shard. Nothing else may be read: it could be about inputs that are gone."""
        self._readers = {name: AssetReader(self.folder, name, self.results[name]) for name in self.steps}
        self._concealers: dict[tuple[str, ...], Concealer] = {}
        self._concealing = {name: self._concealing_reader(step) for name, step in self.steps.items()}

    @classmethod
    def at(cls, location: str) -> Self:
        return cls(open_store(location))

    def _packing(self) -> Packing:
        """These integers are not stored, so many inputs may take bits from the positions."""
        if not any(step.splits for step in self.steps.values()):
            return WHOLE_DOCUMENTS
        spare = 63 - CHUNKS.chunk_bits - len(self.sources).bit_length()
        return Packing(min(spare, WHOLE_DOCUMENTS.position_bits), CHUNKS.chunk_bits)

    @property
    def source(self) -> StepRecord:
        """The first step of the longest branch."""
        return self.longest_line[0]

    def source_step(self, doc: int) -> StepRecord:
        """The step that read a document."""
        return self.source_steps[self.catalog.inputs[self.ranking.identity(doc)[0]].origin]

    def is_complete(self, step: StepRecord) -> bool:
        results = self.results[step.name]
        return bool(results) and (WHOLE in results or len(results) == len(self.shards_of(step.name)))

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting a figure."""
        found = [
            f"{name} is up to date in only {len(self.results[name]):,} of "
            f"{len(self.shards_of(name)):,} shards."
            for name, step in self.steps.items()
            if self.results[name] and not self.is_complete(step)
        ]
        if absent := [name for name in self.steps if not self.results[name]]:
            found.append(f"Not built, or out of date: {', '.join(absent)}.")
        return found and ["This output is only partly built; `dpk run` finishes it.", *found]

    @cached_property
    def digest(self) -> str:
        """Changes whenever the data or the recipe does."""
        results = {
            name: {shard: [m.fingerprint, m.digest, m.ledger_digest] for shard, m in found.items()}
            for name, found in self.results.items()
        }
        inputs = {source: record.sha256 for source, record in self.catalog.inputs.items()}
        return digest([self.record.model_dump(), inputs, self.catalog.passed_over, results])

    def lineage(self, step: StepRecord, origin: str | None = None) -> list[StepRecord]:
        """The way from a source to the step: that of the named input's documents, or else the longest."""
        parents = filter(None, [step.shape.origins.get(origin)] if origin is not None else step.parents)
        return [*max((self.lineage(self.steps[name], origin) for name in parents), key=len, default=[]), step]

    def ancestors(self, step: StepRecord) -> list[StepRecord]:
        """All steps that lead to it, on any branch, and itself."""
        names = {each.name for origin in step.shape.origins for each in self.lineage(step, origin)}
        return [each for each in self.steps.values() if each.name in names]

    @cached_property
    def ends(self) -> list[StepRecord]:
        """The steps whose documents are a result: those that end a branch, or feed an export."""
        continued = {
            name for s in self.steps.values() if s.gives_documents for name in s.shape.readers.values()
        }
        thinned = {
            above.name
            for step in self.steps.values()
            if any(manifest.removed.keys() - {MERGED} for manifest in self.results[step.name].values())
            for above in self.ancestors(step)[:-1]
        }
        # A list of credits holds no documents, so it does not keep one that a later step has removed.
        exported = {
            step.parent
            for step in self.steps.values()
            if step.is_export and not (step.transform == "attribution" and step.parent in thinned)
        }
        return [
            step
            for step in self.steps.values()
            if step.gives_documents and (step.name not in continued or step.name in exported)
        ]

    @cached_property
    def longest_line(self) -> list[StepRecord]:
        """To the end that has the most inputs. A reference may be a held-out set, and comes last."""
        references = {origin for step in self.steps.values() for origin in step.shape.reference}

        def rank(line: list[StepRecord]) -> tuple[int, int, int]:
            origins = line[-1].shape.origins.keys()
            return len(origins - references), len(origins), len(line)

        return max(map(self.lineage, reversed(self.ends)), key=rank)

    @cached_property
    def main_line(self) -> list[StepRecord]:
        """The longest branch, as far as it is built. Its last step holds what the report calls kept."""
        return [self.source, *filter(self.is_complete, self.longest_line[1:])]

    def rows(self, step: StepRecord) -> AssetReader:
        """What it `find`s may be shown: every redactor of the recipe has been through that."""
        return self._concealing[step.name]

    def stored_rows(self, step: StepRecord) -> AssetReader:
        """To compare, never to show."""
        return self._readers[step.name]

    def redactors_after(self, step: StepRecord) -> list[StepRecord]:
        """Those that its table has not been through."""
        lines = [self.lineage(step, origin) for origin in step.shape.origins]
        return [r for r in self.steps.values() if r.conceals and not all(r in line for line in lines)]

    def _concealing_reader(self, step: StepRecord) -> AssetReader:
        if not (redactors := self.redactors_after(step)):
            return self.stored_rows(step)
        concealer = self._concealers.setdefault(
            tuple(r.name for r in redactors),
            Concealer(redactors, [*map(self.stored_rows, self.source_steps.values())], self.ranking),
        )
        return ConcealingReader(self.folder, step.name, self.results[step.name], concealer=concealer)

    def state(self, step: StepRecord) -> dict[str, str]:
        """The digests and revisions of the models that made the step's results."""
        states = {manifest.fingerprint["state"] for manifest in self.results[step.name].values()}
        facts = [json.loads(state) for state in states]
        names = sorted({name for fact in facts for name in fact})
        found = {name: ", ".join(sorted({str(f[name]) for f in facts if name in f})) for name in names}
        return dict(discreet(found, foreign=False))

    def address(self, doc: int) -> str:
        """How users name a document. Like an editor's lines, it counts from 1."""
        source, position = self.ranking.identity(doc)
        return f"{source}:{position + 1}"


def open_store(location: str) -> Store:
    store = Store(open_folder(absolute(location)))
    if not store.check_format():
        raise UsageError(f"{location} is not an output of dpk-assets. Name the folder given to `dpk run -o`.")
    return store


def recorded_recipe(store: Store) -> PipelineRecord:
    if record := store.load(RECORD_FILE, PipelineRecord):
        return record
    raise UsageError(f"No step has run in {store.folder.url} yet. Build it with `dpk run`.")
