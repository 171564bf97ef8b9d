"""Puts the answer of `dpk why` into words, as styled lines for a terminal."""

from collections.abc import Iterator

from dpk_assets.explain.marked import example_lines
from dpk_assets.explain.styling import changed_lines, say
from dpk_assets.explain.why.answer import Answer
from dpk_assets.explain.why.contents import Quote
from dpk_assets.explain.why.cuts import Cut
from dpk_assets.explain.why.events import Chunks, Event, Head, Original, Removal, Story
from dpk_assets.explain.why.token_offsets import Place, Sighting
from dpk_assets.explain.wording import counted, number

COLOURS = {"kept": "green", "removed": "red", "pending": "yellow", "reference": "cyan"}
FATES = {"pending": "not judged by every step yet", "reference": "in the reference, and only compared with"}
VALUES_WIDTH = 78


def narrate(answer: Answer) -> Iterator[str]:
    if answer.matches > len(answer.documents):
        yield from _overview(answer)
    else:
        for index, story in enumerate(answer.documents):
            yield from [""] * bool(index)
            yield from _story(story)


def notes(answer: Answer) -> Iterator[str]:
    """What belongs on standard error."""
    if not answer.matches:
        yield say(f"No document matches{_quoted(answer.pattern)}.")
    elif answer.matches > len(answer.documents):
        yield say(
            f"Too many to tell in full. Name one, as in '{answer.documents[0].address}', "
            "narrow the search, or raise --limit."
        )
    yield from map(say, answer.hints)
    yield from (say(warning, "yellow") for warning in answer.warnings)


def _quoted(pattern: str | None) -> str:
    return "" if pattern is None else f" '{pattern}'"


def _overview(answer: Answer) -> Iterator[str]:
    yield say(f"{counted(answer.matches, 'document')} match{_quoted(answer.pattern)}.", bold=True)
    counts = [
        (answer.kept, "kept"),
        (answer.pending, FATES["pending"]),
        (answer.reference, FATES["reference"]),
        *((tally.documents, f"removed by {tally.step}: {tally.reason}") for tally in answer.removed),
        *((tally.documents, f"merged into others by {tally.step}") for tally in answer.merged),
    ]
    yield from (say(f"  {count:>9,} {fate}") for count, fate in counts if count)
    yield ""
    yield say(f"The first {len(answer.documents):,}:")
    for story in answer.documents:
        yield say(f"  {_name(story)}  ") + say(_fate(story), COLOURS[story.fate])
        if story.quote:
            yield f"    {_quote(story.quote)}"


def _quote(quote: Quote) -> str:
    if quote.hidden:
        return say("The match is in text that a redaction step hides.", dim=True)
    start = say(f"{f'line {quote.line:,}' if quote.line else 'url'}: {quote.before}", dim=True)
    return start + say(quote.match, bold=True) + say(quote.after, dim=True)


def _name(document: Story | Original | Head) -> str:
    return f"{document.title} ({document.address})" if document.title else document.address


def _fate(story: Story) -> str:
    removals = "; ".join(f"removed by {e.step}: {e.removal.reason}" for e in story.steps if e.removal)
    if story.fate != "kept":
        return FATES.get(story.fate, removals)
    end = [event for event in story.steps if event.place and event.outcome != "written"][-1]
    many = f" as {_many(end.chunks.left, end.chunks.kind)}" if end.chunks and end.chunks.left > 1 else ""
    in_part = any(event.chunks and event.chunks.removed and event.chunks.left for event in story.steps)
    split = f", in the split {story.split}" if story.split else ""
    return f"kept{' in part' * in_part}{many}{split}" + (
        f"; on another branch {removals}" if removals else ""
    )


def _story(story: Story) -> Iterator[str]:
    yield say(_name(story), bold=True) + "  " + say(_fate(story), COLOURS[story.fate], bold=True)
    kind = next((event.chunks.kind for event in reversed(story.steps) if event.chunks), "chunk")
    for seen in story.found_in_chunks:
        yield say(f"  In its {kind} {seen.chunk}: {_sighting(seen.found_at)}")
    if story.found_at and not story.found_in_chunks:
        yield say(f"  {_sighting(story.found_at)}")
    for line in filter(str.strip, (story.excerpt or "").replace("\r\n", "\n").split("\n")):
        yield say(f"  | {line}", dim=True)
    if story.quote:
        yield f"  {_quote(story.quote)}"
    width = max(len(name) for name in ["input", *(event.step for event in story.steps)])
    yield say(f"  {'input':<{width}}  {story.source}, sha256 {(story.sha256 or 'unknown')[:12]}")
    for event in story.steps:
        for index, line in enumerate(_event(event)):
            yield say(f"  {'' if index else event.step:<{width}}  ") + line


def _event(event: Event) -> Iterator[str]:
    if event.chunks and max(event.chunks.arrived, event.chunks.left) > 1:
        yield from _chunks(event.chunks, event.outcome == "written")
        return
    if event.removal:
        yield from _removal(event.removal)
    elif event.outcome == "not_built":
        yield say("not built, or out of date", "yellow")
    elif event.merged_into:
        among = f", one of {event.members:,}" if event.members else ""
        yield say(f"merged into the document that begins with {_name(event.merged_into)}{among}")
    elif event.members and event.members > 1:
        yield say(f"passed, as the first of {event.members:,} merged documents")
    elif event.outcome == "passed":
        yield say("passed, with its text changed" if event.changed_text else "passed")
    for cut in event.cuts:
        yield from _cut(cut)
    for example in event.examples:
        yield from example_lines(example)
    line = ""
    for value in (f"{name}={number(value)}" for name, value in event.values.items()):
        if line and len(line) + len(value) > VALUES_WIDTH:
            yield say(line.rstrip(), dim=True)
            line = ""
        line += f"{value}  "
    if line:
        yield say(line.rstrip(), dim=True)
    if event.place:
        yield say(_place(event.place), "green")


def _many(count: int, kind: str) -> str:
    return f"{count:,} copies" if kind == "copy" and count != 1 else counted(count, kind)


def _chunks(chunks: Chunks, are_written: bool) -> Iterator[str]:
    left, gone = _many(chunks.left, chunks.kind), sum(chunks.removed.values())
    if chunks.made_here and chunks.left:
        made = f"{'repeated' if chunks.kind == 'copy' else 'cut up'}: {left}"
        summary = (
            made
            if chunks.arrived == 1
            else f"{chunks.arrived - gone:,} of {chunks.arrived:,} chunks gave {left}"
        )
    elif gone:
        summary = f"{chunks.left:,} of {_many(chunks.arrived, chunks.kind)} passed"
    else:
        summary = f"{left} {'written' if are_written else 'passed'}"
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in chunks.removed.items())
    yield say(summary) + (say(f"; removed: {reasons}", "red") if gone else "")
    told = 0
    for event in chunks.shown:
        # That it passed has been said.
        lines = [*_event(event)][event.outcome == "passed" and not event.changed_text :]
        label = f"{'chunk' if chunks.made_here and event.removal else chunks.kind} {event.chunk}: "
        yield from (say(" " * len(label) if index else label) + line for index, line in enumerate(lines))
        told += bool(lines)
    if told == len(chunks.shown) < chunks.left + gone:
        yield say(f"... and {chunks.left + gone - told:,} more", dim=True)


def _cut(cut: Cut) -> Iterator[str]:
    here, there = (f", line {line}" if line else "" for line in (cut.line, cut.kept_line))
    yield say(f"cut {counted(cut.end - cut.start, 'byte')}{here}; first in {cut.kept_address}{there}")
    if cut.text:
        yield say(f"- {cut.text}", "red")


def _removal(removal: Removal) -> Iterator[str]:
    yield say(f"removed: {removal.reason}{f' ({removal.detail})' if removal.detail else ''}", "red")
    if removal.measure:
        yield say(f"{removal.measure} is {number(removal.value)}")
    if original := removal.duplicate_of:
        later = f", itself removed by {original.removed_by}" if original.removed_by else ""
        chunk = "" if original.chunk is None else f"chunk {original.chunk} of "
        named = f"{chunk}{_name(original)}{', a document of the reference' * original.is_reference}"
        yield say(f"{'same text as' if original.same_text else 'duplicate of'} {named}{later}")
        if not original.same_text:
            yield say("- is that document, + is this one", dim=True)
        yield from changed_lines(original.difference)


def _place(place: Place) -> str:
    if place.tokens is None:
        return f"in {place.file}" + ("" if place.row is None else f", row {place.row}")
    tokens = counted(place.tokens, "token")
    if place.row is None:
        return f"in {place.file}: {tokens} from offset {place.offset}"
    onward = f", ending in sequence {place.last_row}" if place.last_row != place.row else ""
    return f"in {place.file}: {tokens} from offset {place.offset} of sequence {place.row}{onward}"


def _sighting(seen: Sighting) -> str:
    if seen.offset is None or seen.tokens is None or seen.document_offset is None:
        return f"It is row {seen.row} of {seen.file}."
    if seen.row is None:
        return f"Token {seen.offset} of {seen.file} is its token {seen.document_offset}."
    return (
        f"Tokens {seen.offset} to {seen.offset + seen.tokens - 1} of sequence {seen.row} in {seen.file} "
        f"are its tokens {seen.document_offset} to {seen.document_offset + seen.tokens - 1}."
    )
