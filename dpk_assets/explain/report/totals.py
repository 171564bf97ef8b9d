"""What became of the documents that were read, over all branches and inputs."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.columns import whole_shard
from resources.graph.record import StepRecord
from resources.store.identity import Docs
from resources.store.reader import AssetReader
from transforms.columns import IDENTITY
from transforms.merging import MERGED

MOST_INPUTS = 10


@dataclass(frozen=True)
class InputLosses:
    source: str
    documents: int
    removed: int
    mostly_by: str


@dataclass(frozen=True)
class Totals:
    """A document is kept if it, a chunk or a copy of it reaches the end of any branch."""

    ends: list[StepRecord]
    """As far as each branch is built."""
    sources: list[StepRecord]
    """Without those that only read a reference."""
    inputs: int
    read: int
    kept: int
    merged: int
    worst_inputs: list[InputLosses]

    @property
    def removed(self) -> int:
        return self.read - self.kept - self.merged


def results(output: Output) -> list[StepRecord]:
    """The ends of the branches that make data. A list of credits or of statistics makes none."""
    credited = {step.parent for step in output.steps.values() if step.transform == "attribution"}
    continued = {name for step in output.steps.values() if step.gives_documents for name in step.parents}
    exported = {s.parent for s in output.steps.values() if s.is_export and s.transform != "attribution"}
    ends = [end for end in output.ends if end.name not in credited & continued - exported]
    return [end for end in ends if not end.options.get("measure_only")] or ends


def reference_steps(output: Output) -> set[str]:
    """Those whose documents are only compared with."""
    used = {step.name for end in output.ends for step in output.ancestors(end)}
    return {name for name, step in output.steps.items() if step.gives_documents} - used


def of_origin(output: Output, step: StepRecord, origin: str) -> AssetReader:
    """The step's rows that come from one named input."""
    rows, own = output.rows(step), set(output.shards_of(output.source_steps[origin].name))
    return replace(rows, results={shard: result for shard, result in rows.results.items() if shard in own})


def totals(output: Output, ends: list[StepRecord]) -> Totals:
    read, kept, merged = np.zeros((3, len(output.sources)), np.int64)
    lost: dict[str, Docs] = {}
    origins, reached = dict.fromkeys(origin for end in ends for origin in end.shape.origins), set()

    def by_input(docs: Docs) -> Docs:
        return np.bincount(output.ranking.ranks(docs), minlength=len(output.sources))

    for origin in origins:
        lines = [output.lineage(end, origin) for end in ends if origin in end.shape.origins]
        lines = [[source, *filter(output.is_complete, rest)] for source, *rest in lines]
        reached |= {line[-1].name for line in lines}
        steps = {step.name: step for line in lines for step in line}
        for shard in output.results[lines[0][0].name]:
            survivors = _joined([_documents(output, _rows(output, line[-1], shard)) for line in lines])
            members, gone = [], {}
            for name in (name for name in steps if output.results[name][shard].removed):
                ledger = whole_shard(output.rows(steps[name]).ledger(), [*IDENTITY.names, "reason"], shard)
                is_merged = pc.equal(ledger["reason"], MERGED)
                members.append(_without(_documents(output, ledger.filter(is_merged)), survivors))
                gone[name] = _without(_documents(output, ledger.filter(pc.invert(is_merged))), survivors)
            for name, docs in gone.items():
                lost[name] = lost.get(name, 0) + by_input(docs)
            kept += by_input(survivors)
            merged += by_input(_joined(members))
            read += by_input(_joined([survivors, *members, *gone.values()]))
    removed = read - kept - merged
    worst = [
        InputLosses(
            output.sources[at], int(read[at]), int(removed[at]), max(lost, key=lambda name: lost[name][at])
        )
        for at in np.argsort(-removed, kind="stable")[:MOST_INPUTS]
        if removed[at]
    ]
    return Totals(
        [step for step in output.steps.values() if step.name in reached],
        [output.source_steps[origin] for origin in origins],
        sum(record.origin in origins for record in output.catalog.inputs.values()),
        int(read.sum()),
        int(kept.sum()),
        int(merged.sum()),
        worst,
    )


def _rows(output: Output, step: StepRecord, shard: str) -> pa.Table:
    return whole_shard(output.rows(step), IDENTITY.names, shard)


def _documents(output: Output, table: pa.Table) -> Docs:
    return output.ranking.documents(output.ranking.docs(table))


def _without(docs: Docs, others: Docs) -> Docs:
    """`others` are in order."""
    return _joined([docs[np.searchsorted(others, docs) == np.searchsorted(others, docs, "right")]])


def _joined(parts: list[Docs]) -> Docs:
    """They are nearly in order, and then this is much faster than `np.unique`."""
    docs = np.sort(np.concatenate([np.empty(0, np.int64), *parts]), kind="stable")
    return np.asarray(docs[np.diff(docs, prepend=-1) != 0])
