"""Follows documents through the steps, to wherever each ended."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa

from dpk_assets.explain.differences import Difference, difference
from dpk_assets.explain.documents import rewritten, texts, texts_before, titles
from dpk_assets.explain.output import Output
from dpk_assets.explain.why.cuts import Cut, cuts
from dpk_assets.explain.why.members import has_merged
from dpk_assets.explain.why.token_offsets import Place, Sighting, places
from dpk_assets.explain.wording import excerpt, shorten
from resources.graph.record import StepRecord
from resources.store.layout import rows_path
from resources.store.manifest import WHOLE
from resources.store.reader import Row
from transforms.merging import MEMBERS, MERGED
from transforms.outcome import LEDGER

LONGEST_VALUE = 80
LONGEST_LIST = 8


@dataclass
class Original:
    """The document of which a removed one is a duplicate."""

    address: str
    source: str
    position: int
    title: str | None
    same_text: bool
    difference: Difference
    removed_by: str | None
    """A later step may have removed it too."""


@dataclass
class Removal:
    reason: str
    detail: str | None
    measure: str | None
    value: float | None
    duplicate_of: Original | None = None


@dataclass
class Head:
    """A merged document, which has the identity of its first member."""

    address: str
    source: str
    position: int
    title: str | None


@dataclass
class Event:
    step: str
    outcome: Literal["passed", "removed", "merged", "written", "not_built"]
    values: dict[str, Any] = field(default_factory=dict)
    changed_text: bool = False
    cuts: list[Cut] = field(default_factory=list)
    removal: Removal | None = None
    place: Place | None = None
    merged_into: Head | None = None
    """The later events are that document's, but a place among tokens is this member's own."""
    members: int | None = None
    """How many documents this step has joined in it."""


@dataclass
class Story:
    address: str
    source: str
    position: int
    title: str | None
    sha256: str | None
    """Of the input."""
    fate: Literal["kept", "removed", "pending"] = "removed"
    """`kept` if it reached the end of any branch; else `pending` if a step has yet to judge it."""
    excerpt: str | None = None
    steps: list[Event] = field(default_factory=list)
    found_at: Sighting | None = None


def stories(output: Output, docs: Collection[int]) -> dict[int, Story]:
    told = _follow(output, docs, detailed=True)
    with_text = (s for s in output.steps.values() if s.options["text_column"] in output.rows(s).schema.names)
    for doc, text in texts(output, next(with_text, output.source), docs).items():
        told[doc].excerpt = excerpt(text, 4, 240)
    return told


def _follow(output: Output, docs: Collection[int], *, detailed: bool) -> dict[int, Story]:
    names, told = titles(output, docs), {}
    for doc in docs:
        source, position = output.ranking.identity(doc)
        title = shorten(names[doc], 1000) if doc in names else None
        told[doc] = Story(output.address(doc), source, position, title, output.catalog.inputs[source].sha256)
    # For each step, the documents that got through, each with the one that holds it and that one's row.
    passed: dict[str, dict[int, tuple[int, Row]]] = {}
    for step in output.steps.values():
        holders = (
            {doc: at[0] for doc, at in passed[step.parent].items()} if step.parent else {d: d for d in docs}
        )
        results = output.results[step.name]
        judged = {
            doc: at
            for doc, at in holders.items()
            if WHOLE in results or output.ranking.shard_of(at) in results
        }
        events = {doc: Event(step.name, "not_built") for doc in holders.keys() - judged.keys()}
        if step.gives_documents:
            outcomes, passed[step.name] = _through(output, step, judged, detailed)
            events |= outcomes
            spans = cuts(output, step, {*judged.values()}) if detailed else {}
            for doc, event in outcomes.items():
                event.cuts = spans.get(judged[doc], [])
        elif detailed and step.parent:
            found = places(output, step, {doc: passed[step.parent][doc] for doc in judged})
            events |= {doc: Event(step.name, "written", place=place) for doc, place in found.items()}
        for doc, event in events.items():
            story = told[doc]
            story.steps.append(event)
            if event.outcome in ("passed", "merged") and event.place:
                story.fate = "kept"
            elif event.outcome == "not_built" and step.gives_documents and story.fate != "kept":
                story.fate = "pending"
    return told


def _through(
    output: Output, step: StepRecord, holders: Mapping[int, int], detailed: bool
) -> tuple[dict[int, Event], dict[int, tuple[int, Row]]]:
    """What a step that gives documents did with those that hold these, and where they are after it."""
    arriving, columns = set(holders.values()), _measures(output, step) if detailed else []
    rows = output.rows(step).find(output.ranking, arriving, columns)
    events = _passes(output, step, rows, detailed) | _removals(output, step, arriving - rows.keys(), detailed)
    heads = {
        doc: output.ranking.doc(to.source, to.position) for doc, e in events.items() if (to := e.merged_into)
    }
    rows |= output.rows(step).find(output.ranking, set(heads.values()))
    for doc, head in heads.items():
        if head in rows and step in output.ends:
            events[doc].place = Place(output.rows(step).path(rows[head].shard), rows[head].number)
    if detailed and has_merged(output, step):
        joined = output.stored_rows(step).find(output.ranking, rows, [MEMBERS])
        for doc, event in events.items():
            event.members = len(row.values[MEMBERS]) if (row := joined.get(heads.get(doc, doc))) else None
    onward = {doc: heads.get(holder, holder) for doc, holder in holders.items()}
    return (
        {doc: events[holder] for doc, holder in holders.items() if holder in events},
        {doc: (holder, rows[holder]) for doc, holder in onward.items() if holder in rows},
    )


def _measures(output: Output, step: StepRecord) -> list[str]:
    """The columns that the step added or judged by, less bulky ones such as token ids."""
    schema = output.rows(step).schema
    limited = [threshold.measure for threshold in step.thresholds if threshold.measure in step.adds]
    return [
        name
        for name in step.adds
        if name in schema.names
        and name != step.options["text_column"]
        and (name in limited or step.conceals or not pa.types.is_nested(schema.field(name).type))
    ]


def _passes(output: Output, step: StepRecord, rows: Mapping[int, Row], detailed: bool) -> dict[int, Event]:
    rewrites = detailed and any(m.stats.get("changed") for m in output.results[step.name].values())
    changed = rewritten(output, step, rows) if rewrites else ()
    return {
        doc: Event(
            step.name,
            "passed",
            {name: _plain(value) for name, value in row.values.items()},
            changed_text=doc in changed,
            place=Place(rows_path(step.name, row.shard), row.number) if step in output.ends else None,
        )
        for doc, row in rows.items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value[:LONGEST_LIST]]
    return value if isinstance(value, int | float | None) else shorten(str(value), LONGEST_VALUE)


def _removals(output: Output, step: StepRecord, docs: Collection[int], detailed: bool) -> dict[int, Event]:
    ledger = {
        doc: row.values
        for doc, row in output.rows(step).ledger().find(output.ranking, docs, LEDGER.names).items()
    }
    kept = {
        doc: output.ranking.doc(row["kept_source"], row["kept_position"])
        for doc, row in ledger.items()
        if detailed and row["kept_source"] in output.ranking.rank_of_source
    }
    merged = {
        doc: output.ranking.doc(row["kept_source"], row["kept_position"])
        for doc, row in ledger.items()
        if row["reason"] == MERGED and row["kept_source"] in output.ranking.rank_of_source
    }
    found = originals(output, step, {doc: original for doc, original in kept.items() if doc not in merged})
    names = titles(output, set(merged.values()))
    heads = {
        doc: Head(
            output.address(head), *output.ranking.identity(head), shorten(names.get(head, ""), 1000) or None
        )
        for doc, head in merged.items()
    }
    return {doc: Event(step.name, "merged", merged_into=head) for doc, head in heads.items()} | {
        doc: Event(
            step.name,
            "removed",
            removal=Removal(row["reason"], row["detail"], row["measure"], row["value"], found.get(doc)),
        )
        for doc, row in ledger.items()
        if doc not in merged
    }


def originals(output: Output, step: StepRecord, kept: Mapping[int, int]) -> dict[int, Original]:
    """Given each duplicate's kept document, what became of that one and how the two differ."""
    if not kept:
        return {}
    text = texts_before(output, step, {*kept, *kept.values()})
    told, found = _follow(output, set(kept.values()), detailed=False), {}
    for doc, original in kept.items():
        story, pair = told[original], (text.get(original, ""), text.get(doc, ""))
        removers = (event.step for event in story.steps if event.removal and story.fate == "removed")
        found[doc] = Original(
            story.address,
            story.source,
            story.position,
            story.title,
            same_text=pair[0] == pair[1],
            difference=difference(*pair),
            removed_by=next(removers, None),
        )
    return found
