"""The answer of `dpk why`. Its fields are the keys of `--json`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dpk_assets.explain.output import Output
from dpk_assets.explain.why.search import Found, search
from dpk_assets.explain.why.stories import Story, stories
from dpk_assets.explain.why.token_offsets import Sighting, looks_like_place, sightings
from resources.store.identity import Docs
from transforms.columns import IDENTITY, value_counts
from transforms.errors import UsageError
from transforms.merging import MERGED


@dataclass(frozen=True)
class Tally:
    step: str
    reason: str
    documents: int


@dataclass(frozen=True)
class Answer:
    pattern: str
    matches: int
    removed: list[Tally]
    """Of all matches, even those past the limit."""
    merged: list[Tally]
    documents: list[Story]
    hints: list[str]
    warnings: list[str]


def why(output: Output, pattern: str, limit: int) -> Answer:
    if pattern != pattern.encode(errors="replace").decode():
        raise UsageError("The pattern is not UTF-8, as all stored names are. Use ? or * for the odd part.")
    found, seen = _find(output, pattern)
    # A packed sequence is one place, however many documents share it.
    told = stories(output, found.docs[: None if seen else limit].tolist())
    for doc, sighting in seen.items():
        told[doc].found_at = sighting
    tallies = _tally(output, found.docs)
    removed, merged = ([t for t in tallies if (t.reason == MERGED) is wanted] for wanted in (False, True))
    return Answer(pattern, len(found.docs), removed, merged, list(told.values()), found.hints, output.caveats)


def _find(output: Output, pattern: str) -> tuple[Found, dict[int, Sighting]]:
    if not looks_like_place(pattern):
        return search(output, pattern), {}
    try:
        seen = sightings(output, pattern)
    except UsageError:
        # A document may be called `logo@2`.
        if len((found := search(output, pattern)).docs):
            return found, {}
        raise
    return Found(np.array(list(seen), np.int64), []), seen


def _tally(output: Output, docs: Docs) -> list[Tally]:
    inputs = (output.catalog.inputs[output.sources[rank]] for rank in np.unique(output.ranking.ranks(docs)))
    shards, tallies = {shard for record in inputs for shard in record.shards}, []
    for step in output.steps.values():
        ledger, reasons = output.rows(step).ledger(), Counter[str]()
        for batch in ledger.batches([*IDENTITY.names, "reason"], shards.intersection(ledger.shards)):
            here = output.ranking.docs(batch)
            matching = docs[np.searchsorted(docs, here).clip(max=len(docs) - 1)] == here
            reasons.update(value_counts(batch["reason"].filter(matching)))
        ranked = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
        tallies += [Tally(step.name, reason, documents) for reason, documents in ranked]
    return tallies
