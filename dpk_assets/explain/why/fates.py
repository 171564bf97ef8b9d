"""Counts what became of many documents. Each has one fate, however many branches or chunks it has."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dpk_assets.explain.output import Output
from resources.store.identity import Docs
from transforms.columns import IDENTITY, value_counts


@dataclass(frozen=True)
class Tally:
    step: str
    reason: str
    documents: int


@dataclass
class Matches:
    limit: int = 0
    first: list[int] = field(default_factory=list)
    """In corpus order, up to the limit."""
    count: int = 0
    kept: int = 0
    pending: int = 0
    reference: int = 0
    gone: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By step and reason."""

    def add(self, other: "Matches") -> None:
        self.first = sorted([*self.first, *other.first])[: self.limit]
        self.count += other.count
        self.kept += other.kept
        self.pending += other.pending
        self.reference += other.reference
        self.gone += other.gone

    def tallies(self, output: Output) -> list[Tally]:
        tallies = (Tally(step, reason, documents) for (step, reason), documents in self.gone.items())
        return sorted(tallies, key=lambda t: ([*output.steps].index(t.step), -t.documents, t.reason))


def matches_among(output: Output, docs: Docs) -> Matches:
    found, places = Matches(), output.ranking.shard_places(docs)
    for place in np.unique(places):
        found.add(matches_in(output, output.ranking.shards[place], np.sort(docs[places == place])))
    return found


def matches_in(output: Output, shard: str, docs: Docs, limit: int = 0) -> Matches:
    """`docs` are sorted. One that no branch keeps is put down to the last step that removed it."""
    found, unsettled = Matches(limit, docs[:limit].tolist(), len(docs)), np.ones(len(docs), bool)

    def settle(batch: pa.Table) -> NDArray[np.int64]:
        """Those of the rows that are the first word on one of the documents."""
        here = output.ranking.documents(output.ranking.docs(batch))
        at = np.searchsorted(docs, here).clip(max=len(docs) - 1)
        rows = np.flatnonzero((docs[at] == here) & unsettled[at] & (np.diff(here, prepend=-1) != 0))
        unsettled[at[rows]] = False
        return rows

    def count_in(names: Iterable[str | None]) -> int:
        tables = (output.stored_rows(output.steps[name]) for name in names if name and unsettled.any())
        batches = (
            batch for rows in tables for batch in rows.batches(IDENTITY.names, {shard} & {*rows.shards})
        )
        return sum(len(settle(batch)) for batch in batches)

    steps = [step for step in output.steps.values() if step.gives_documents]
    unbuilt = (s for s in steps if shard in output.shards_of(s.name) and shard not in output.results[s.name])
    found.kept = count_in(step.name for step in output.ends)
    found.pending = count_in(name for step in unbuilt for name in step.parents)
    found.reference = count_in(step.against for step in steps)
    for step in reversed(steps):
        ledger = output.stored_rows(step).ledger()
        shards = {shard} & {*ledger.shards} if unsettled.any() else ()
        for batch in ledger.batches([*IDENTITY.names, "reason"], shards):
            reasons = value_counts(batch["reason"].take(settle(batch)))
            found.gone.update({(step.name, reason): count for reason, count in reasons.items()})
    return found
