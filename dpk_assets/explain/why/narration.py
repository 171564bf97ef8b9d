"""Puts the answer of `dpk why` into words, as styled lines for a terminal."""

from collections.abc import Iterator

import click

from dpk_assets.explain.differences import Line
from dpk_assets.explain.why.answer import Answer
from dpk_assets.explain.why.cuts import Cut
from dpk_assets.explain.why.stories import Event, Head, Original, Removal, Story
from dpk_assets.explain.why.token_offsets import Place, Sighting
from dpk_assets.explain.wording import counted, number
from dpk_assets.terminal import printable

COLOURS = {"kept": "green", "removed": "red", "pending": "yellow", "not_built": "yellow"}
VALUES_WIDTH = 78


def _say(text: str, colour: str | None = None, *, bold: bool | None = None, dim: bool | None = None) -> str:
    """All text goes through here, so that only our own escapes reach the terminal."""
    return click.style(printable(text.replace("\t", "    ")), fg=colour, bold=bold, dim=dim)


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
        yield _say(f"No document matches '{answer.pattern}'.")
    elif answer.matches > len(answer.documents):
        yield _say(
            f"Too many to tell in full. Name one, as in '{answer.documents[0].address}', "
            "narrow the pattern, or raise --limit."
        )
    yield from map(_say, answer.hints)
    yield from (_say(warning, "yellow") for warning in answer.warnings)


def _overview(answer: Answer) -> Iterator[str]:
    yield _say(f"{counted(answer.matches, 'document')} match '{answer.pattern}'.", bold=True)
    for tally in answer.removed:
        yield _say(f"  {tally.documents:>9,} removed by {tally.step}: {tally.reason}")
    if not answer.removed:
        yield _say("  None was removed.")
    for tally in answer.merged:
        yield _say(f"  {tally.documents:>9,} merged into others by {tally.step}")
    yield ""
    yield _say(f"The first {len(answer.documents):,}:")
    for story in answer.documents:
        yield _say(f"  {_name(story)}  ") + _say(_fate(story), COLOURS[story.fate])


def _name(document: Story | Original | Head) -> str:
    return f"{document.title} ({document.address})" if document.title else document.address


def _fate(story: Story) -> str:
    if story.fate == "removed":
        return "; ".join(f"removed by {e.step}: {e.removal.reason}" for e in story.steps if e.removal)
    return "kept" if story.fate == "kept" else "not judged by every step yet"


def _story(story: Story) -> Iterator[str]:
    yield _say(_name(story), bold=True) + "  " + _say(_fate(story), COLOURS[story.fate], bold=True)
    if story.found_at:
        yield _say(f"  {_sighting(story.found_at)}")
    for line in filter(str.strip, (story.excerpt or "").replace("\r\n", "\n").split("\n")):
        yield _say(f"  | {line}", dim=True)
    width = max(len(name) for name in ["input", *(event.step for event in story.steps)])
    yield _say(f"  {'input':<{width}}  {story.source}, sha256 {(story.sha256 or 'unknown')[:12]}")
    for event in story.steps:
        for index, line in enumerate(_event(event)):
            yield _say(f"  {'' if index else event.step:<{width}}  ") + line


def _event(event: Event) -> Iterator[str]:
    if event.removal:
        yield from _removal(event.removal)
    elif event.outcome == "not_built":
        yield _say("not built, or out of date", "yellow")
    elif event.merged_into:
        among = f", one of {event.members:,}" if event.members else ""
        yield _say(f"merged into the document that begins with {_name(event.merged_into)}{among}")
    elif event.members and event.members > 1:
        yield _say(f"passed, as the first of {event.members:,} merged documents")
    elif event.outcome == "passed":
        yield _say("passed, with its text changed" if event.changed_text else "passed")
    for cut in event.cuts:
        yield from _cut(cut)
    line = ""
    for value in (f"{name}={number(value)}" for name, value in event.values.items()):
        if line and len(line) + len(value) > VALUES_WIDTH:
            yield _say(line.rstrip(), dim=True)
            line = ""
        line += f"{value}  "
    if line:
        yield _say(line.rstrip(), dim=True)
    if event.place:
        yield _say(_place(event.place), "green")


def _cut(cut: Cut) -> Iterator[str]:
    here, there = (f", line {line}" if line else "" for line in (cut.line, cut.kept_line))
    yield _say(f"cut {counted(cut.end - cut.start, 'byte')}{here}; first in {cut.kept_address}{there}")
    if cut.text:
        yield _say(f"- {cut.text}", "red")


def _removal(removal: Removal) -> Iterator[str]:
    yield _say(f"removed: {removal.reason}{f' ({removal.detail})' if removal.detail else ''}", "red")
    if removal.measure:
        yield _say(f"{removal.measure} is {number(removal.value)}")
    if original := removal.duplicate_of:
        later = f", itself removed by {original.removed_by}" if original.removed_by else ""
        yield _say(f"{'same text as' if original.same_text else 'duplicate of'} {_name(original)}{later}")
        if not original.same_text:
            yield _say("- is that document, + is this one", dim=True)
        for change in original.difference.changes:
            yield from _changed_line("-", change.kept, "red")
            yield from _changed_line("+", change.removed, "green")
        if original.difference.more:
            yield _say("... and more differences", dim=True)


def _changed_line(sign: str, line: Line | None, colour: str) -> Iterator[str]:
    if line:
        start = _say(f"{sign}{line.number:>5}  {line.before}", colour)
        yield start + _say(line.changed, colour, bold=True) + _say(line.after, colour)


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
