"""The answer of `dpk why`. Its fields are the keys of `--json`."""

from dataclasses import dataclass

import numpy as np

from dpk_assets.explain.memory import frugal_memory
from dpk_assets.explain.output import Output
from dpk_assets.explain.why.chunks import document_of, number_of
from dpk_assets.explain.why.contents import ContentSearch
from dpk_assets.explain.why.events import ChunkSighting, Story
from dpk_assets.explain.why.fates import Matches, Tally, matches_among
from dpk_assets.explain.why.queries import Query
from dpk_assets.explain.why.search import Found, search, unread_inputs
from dpk_assets.explain.why.stories import stories
from dpk_assets.explain.why.token_offsets import Sighting, looks_like_place, sightings
from transforms.errors import UsageError
from transforms.merging import MERGED


@dataclass(frozen=True)
class Answer:
    pattern: str | None
    """None for a search by text or address, which may be for a secret."""
    matches: int
    kept: int
    pending: int
    reference: int
    removed: list[Tally]
    merged: list[Tally]
    """These five count each match once, even those past the limit."""
    documents: list[Story]
    hints: list[str]
    warnings: list[str]


def why(output: Output, pattern: str, limit: int) -> Answer:
    if pattern != pattern.encode(errors="replace").decode():
        raise UsageError("The pattern is not UTF-8, as all stored names are. Use ? or * for the odd part.")
    found, seen = _find(output, pattern)
    # A packed sequence is one place, however many documents share it.
    told = stories(output, found.docs[: None if seen else limit].tolist(), seen)
    for chunk, sighting in seen.items():
        story = told[document_of(output, chunk)]
        story.found_at = story.found_at or sighting
        if any(event.chunks for event in story.steps):
            story.found_in_chunks.append(ChunkSighting(number_of(output, chunk), sighting))
    return _answer(output, pattern, matches_among(output, found.docs), told, found.hints)


@frugal_memory()
def why_by_content(output: Output, query: Query, limit: int) -> Answer:
    content = ContentSearch(output, query)
    matches = content.matches(limit)
    told = stories(output, matches.first)
    for doc, quote in content.quotes(told).items():
        told[doc].quote = quote
    return _answer(output, None, matches, told, [] if told else [query.advice, *unread_inputs(output)])


def _answer(
    output: Output, pattern: str | None, matches: Matches, told: dict[int, Story], hints: list[str]
) -> Answer:
    tallies = matches.tallies(output)
    return Answer(
        pattern,
        matches.count,
        matches.kept,
        matches.pending,
        matches.reference,
        [tally for tally in tallies if tally.reason != MERGED],
        [tally for tally in tallies if tally.reason == MERGED],
        list(told.values()),
        hints,
        output.caveats,
    )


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
    return Found(np.array([*dict.fromkeys(document_of(output, c) for c in seen)], np.int64), []), seen
