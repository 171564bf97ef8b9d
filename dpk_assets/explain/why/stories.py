"""Follows documents through the steps, to wherever each ended."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from dpk_assets.explain.differences import difference
from dpk_assets.explain.documents import rewritten, texts, texts_before, titles
from dpk_assets.explain.marked import examples
from dpk_assets.explain.output import Output
from dpk_assets.explain.why.chunks import chunks_in, document_of, last_splitter, number_of
from dpk_assets.explain.why.cuts import cuts
from dpk_assets.explain.why.events import Chunks, Event, Head, Original, Removal, Story
from dpk_assets.explain.why.members import has_merged
from dpk_assets.explain.why.token_offsets import Place, places
from dpk_assets.explain.wording import excerpt, shorten
from resources.graph.record import StepRecord
from resources.store.layout import rows_path
from resources.store.manifest import WHOLE
from resources.store.reader import Row
from transforms.merging import MEMBERS, MERGED
from transforms.outcome import LEDGER
from transforms.splits import SPLIT

__all__ = ["Original", "originals", "stories"]

LONGEST_VALUE = 80
LONGEST_LIST = 8
CHUNKS_SHOWN = 4

Passed = dict[int, tuple[int, Row]]
"""The documents or chunks that got through a step, each with the one that holds it and that one's row."""


def stories(output: Output, docs: Collection[int], sought: Collection[int] = ()) -> dict[int, Story]:
    """Of a document's many chunks, those `sought` are told first."""
    told, untold = _follow(output, docs, sought, detailed=True), {*docs}
    for step in output.steps.values():
        if untold and step.options["text_column"] in output.rows(step).schema.names:
            for doc, text in texts(output, step, untold).items():
                told[doc].excerpt = excerpt(text, 4, 240)
            untold = {doc for doc in untold if output.source_step(doc).origin not in step.shape.origins}
    return told


def _follow(
    output: Output, docs: Collection[int], sought: Collection[int] = (), *, detailed: bool
) -> dict[int, Story]:
    names, told = titles(output, docs), {}
    for doc in docs:
        source, position = output.ranking.identity(doc)
        title = shorten(names[doc], 1000) if doc in names else None
        told[doc] = Story(output.address(doc), source, position, title, output.catalog.inputs[source].sha256)
    passed: dict[str | None, Passed] = {}
    for step in output.steps.values():
        before = {piece: at for name in step.parents for piece, at in passed[name].items()}
        holders = {doc: doc for doc in docs if output.source_step(doc) is step}
        holders |= {piece: holder for piece, (holder, _) in before.items()}
        results = output.results[step.name]
        judged = {
            p: at for p, at in holders.items() if WHOLE in results or output.ranking.shard_of(at) in results
        }
        events = {
            document_of(output, piece): Event(step.name, "not_built") for piece in holders.keys() - judged
        }
        if step.gives_documents:
            outcomes, passed[step.name] = _judged(output, step, judged, sought, detailed)
            events |= _by_document(output, step, judged, outcomes, sought)
            for doc, split in _splits(output, step, passed[step.name]).items():
                told[doc].split = split
        elif detailed:
            shown = _few(output, judged, sought)
            found = places(output, step, {piece: before[piece] for piece in shown})
            # The chunks that were not looked up are where their document's others are.
            placed = {document_of(output, piece) for piece in found}
            pieces = (piece for piece in judged if document_of(output, piece) in placed)
            written = {piece: Event(step.name, "written", place=found.get(piece)) for piece in pieces}
            events |= _by_document(output, step, judged, [*written.items()], sought)
        for doc, event in events.items():
            story = told[doc]
            story.steps.append(event)
            if event.outcome in ("passed", "merged") and event.place:
                story.fate = "kept"
            elif event.outcome == "not_built" and step.gives_documents and story.fate != "kept":
                story.fate = "pending"
    for piece in (piece for step in output.steps.values() for piece in passed.get(step.against, ())):
        if (story := told[document_of(output, piece)]).fate == "removed":
            story.fate = "reference"
    return told


def _judged(
    output: Output, step: StepRecord, holders: Mapping[int, int], sought: Collection[int], detailed: bool
) -> tuple[list[tuple[int, Event]], Passed]:
    """The events of a step that splits are those of the chunks that it made, and of what gave none."""
    emptied = []
    if step.splits:
        made = chunks_in(output, step, holders.values())
        gone = _removals(output, step, {*holders.values()} - made.keys(), detailed)
        emptied = [(piece, gone[holder]) for piece, holder in holders.items() if holder in gone]
        holders = {
            document_of(output, piece) + number_of(output, chunk): chunk
            for piece, holder in holders.items()
            for chunk in made.get(holder, ())
        }
    # A book has thousands of chunks, and only a few are told in detail.
    are_few = len(_few(output, holders, sought)) == len(holders)
    events, passed = _through(output, step, holders, detailed and are_few)
    if detailed and not are_few:
        shown = [*_few(output, passed, sought), *_few(output, events.keys() - passed, sought)]
        events |= _through(output, step, {piece: holders[piece] for piece in shown}, detailed)[0]
    return [*emptied, *events.items()], passed


def _few(output: Output, pieces: Iterable[int], sought: Collection[int]) -> list[int]:
    counts, few = Counter[int](), []
    for piece in sorted(pieces, key=lambda piece: (piece not in sought, piece)):
        counts[doc := document_of(output, piece)] += 1
        few += [piece] * (counts[doc] <= CHUNKS_SHOWN)
    return few


def _by_document(
    output: Output,
    step: StepRecord,
    arrived: Iterable[int],
    events: list[tuple[int, Event]],
    sought: Collection[int],
) -> dict[int, Event]:
    """One event for each document, however many chunks it has."""
    grouped, counts = defaultdict(list), Counter(document_of(output, piece) for piece in arrived)
    for piece, event in sorted(events, key=lambda each: (each[0] not in sought, each[0])):
        grouped[document_of(output, piece)].append((number_of(output, piece), event))
    found = {}
    for doc, own in grouped.items():
        left, gone = ([each for each in own if bool(each[1].removal) is wanted] for wanted in (False, True))
        found[doc] = (left or gone)[0][1]
        if splitter := last_splitter(output, step, doc):
            reasons = Counter(event.removal.reason for _, event in gone if event.removal)
            shown = [replace(event, chunk=n) for n, event in (*gone[:CHUNKS_SHOWN], *left[:CHUNKS_SHOWN])]
            kind: Any = "copy" if splitter.transform == "mix" else "chunk"
            chunks = Chunks(kind, counts[doc], len(left), step.splits, dict(reasons.most_common()), shown)
            found[doc] = replace(found[doc], chunks=chunks)
    return found


def _splits(output: Output, step: StepRecord, passed: Passed) -> dict[int, str]:
    holders = {holder for holder, _ in passed.values() if SPLIT in step.adds}
    rows, found = output.rows(step).find(output.ranking, holders, [SPLIT]), defaultdict(set)
    for piece, (holder, _) in passed.items():
        if holder in rows and (name := rows[holder].values.get(SPLIT)):
            found[document_of(output, piece)].add(str(name))
    return {doc: ", ".join(sorted(names)) for doc, names in found.items()}


def _through(
    output: Output, step: StepRecord, holders: Mapping[int, int], detailed: bool
) -> tuple[dict[int, Event], Passed]:
    """What a step that gives documents did with those that hold these, and where they are after it."""
    arriving, columns = set(holders.values()), _measures(output, step) if detailed else []
    rows = output.rows(step).find(output.ranking, arriving, columns)
    events = _passes(output, step, rows, detailed) | _removals(output, step, arriving - rows.keys(), detailed)
    for doc, spans in cuts(output, step, events).items() if detailed else ():
        events[doc].cuts = spans
    for doc, shown in examples(output, step, rows).items() if detailed else ():
        events[doc].examples = shown
    merged = {doc: event.merged_into for doc, event in events.items() if event.merged_into}
    heads = {doc: output.ranking.doc(to.source, to.position, to.chunk) for doc, to in merged.items()}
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
        doc: output.ranking.doc(row["kept_source"], row["kept_position"], row["kept_chunk"])
        for doc, row in ledger.items()
        if detailed and row["kept_source"] in output.ranking.rank_of_source
    }
    merged = {
        doc: output.ranking.doc(row["kept_source"], row["kept_position"], row["kept_chunk"])
        for doc, row in ledger.items()
        if row["reason"] == MERGED and row["kept_source"] in output.ranking.rank_of_source
    }
    found = originals(output, step, {doc: original for doc, original in kept.items() if doc not in merged})
    names = titles(output, set(merged.values()))
    heads = {
        doc: Head(
            output.address(head),
            *output.ranking.identity(head),
            shorten(names.get(head, ""), 1000) or None,
            ledger[doc]["kept_chunk"],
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
    told, found = _follow(output, {document_of(output, each) for each in kept.values()}, detailed=False), {}
    for doc, original in kept.items():
        story, pair = told[document_of(output, original)], (text.get(original, ""), text.get(doc, ""))
        removers = (event.step for event in story.steps if event.removal and story.fate == "removed")
        origin = output.source_step(original).origin
        is_chunk = last_splitter(output, output.steps[step.shape.readers[origin] or step.name], original)
        found[doc] = Original(
            story.address,
            story.source,
            story.position,
            story.title,
            same_text=pair[0] == pair[1],
            difference=difference(*pair),
            removed_by=next(removers, None),
            chunk=number_of(output, original) if is_chunk else None,
            is_reference=origin in step.shape.reference,
        )
    return found
