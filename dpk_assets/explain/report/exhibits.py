"""The documents that the report quotes: samples for each rule, and pairs of duplicates."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from dpk_assets.explain.concealing import concealed
from dpk_assets.explain.documents import texts_before, titles
from dpk_assets.explain.output import Output
from dpk_assets.explain.report.limits.forecast import Forecast
from dpk_assets.explain.report.losses import Rule, StepLosses, scattered
from dpk_assets.explain.report.thumbnails import Thumbnail, thumbnails
from dpk_assets.explain.why.stories import Original, originals
from dpk_assets.explain.wording import excerpt, shorten
from resources.graph.record import StepRecord
from transforms.columns import IDENTITY

# With these, the page's size depends on the recipe and not on the corpus.
RULES_WITH_SAMPLES = 30
EXCERPT_LINES, EXCERPT_LENGTH = 12, 700
EXAMPLE_LINES, EXAMPLE_LENGTH = 6, 320
KEPT_PICTURES = 12
LONGEST_LINE = ("line_max", "max_line_length")
"""Measures whose examples start at that line."""


@dataclass(frozen=True)
class Quote:
    address: str
    title: str | None
    text: str | None
    pictures: list[Thumbnail]


@dataclass(frozen=True)
class Sample:
    quote: Quote
    detail: str | None
    value: float | None
    duplicate_of: str | None


@dataclass(frozen=True)
class Pair:
    step: str
    copies: int
    kept: Quote
    removed: Quote
    original: Original
    measure: str | None
    value: float | None


def _start(text: str) -> str:
    return excerpt(text, EXCERPT_LINES, EXCERPT_LENGTH)


def _brief_start(text: str) -> str:
    return excerpt(text, EXAMPLE_LINES, EXAMPLE_LENGTH)


def _longest_line(text: str) -> str:
    start = text.index(max(text.split("\n"), key=len))
    return _brief_start("…\n" * bool(start) + text[start:])


def quotes(
    output: Output, step: StepRecord, docs: Collection[int], cut: Callable[[str], str] = _start
) -> dict[int, Quote]:
    """The documents as the step saw them."""
    names, text, pictures = (
        titles(output, docs),
        texts_before(output, step, docs),
        thumbnails(output, step, docs),
    )
    return {
        doc: Quote(
            output.address(doc),
            shorten(names[doc], 300) if doc in names else None,
            cut(text[doc]) if doc in text else None,
            pictures.get(doc, []),
        )
        for doc in docs
    }


def exhibits(
    output: Output, step: StepRecord, losses: StepLosses
) -> tuple[list[tuple[Rule, list[Sample]]], list[Pair]]:
    every = _with_details_concealed(output, step, losses.rules)
    shown = every[:RULES_WITH_SAMPLES]
    docs = [sample.doc for rule in shown for sample in rule.samples]
    quoted = quotes(
        output, step, {*docs, *(doc for group in losses.groups for doc in (group.kept, group.first))}
    )
    rules = [
        (
            rule,
            [
                Sample(quoted[s.doc], s.detail, s.value, None if s.kept is None else output.address(s.kept))
                for s in (rule.samples if index < len(shown) else [])
            ],
        )
        for index, rule in enumerate(every)
    ]
    found = originals(output, step, {group.first: group.kept for group in losses.groups})
    pairs = [
        Pair(step.name, g.copies, quoted[g.kept], quoted[g.first], found[g.first], g.measure, g.value)
        for g in losses.groups
    ]
    return rules, pairs


def _with_details_concealed(output: Output, step: StepRecord, rules: list[Rule]) -> list[Rule]:
    """A ledger's detail may quote the document. A rule's own is that of each of its samples."""
    details = iter(concealed(output.rows(step), [(s.doc, s.detail) for rule in rules for s in rule.samples]))
    samples = [[replace(sample, detail=next(details)) for sample in rule.samples] for rule in rules]
    return [
        replace(rule, detail=rule.detail and drawn[0].detail, samples=drawn)
        for rule, drawn in zip(rules, samples, strict=True)
    ]


def along_limits(
    output: Output, step: StepRecord, found: list[Forecast]
) -> list[tuple[Forecast, list[Quote]]]:
    cuts = [_longest_line if each.limit.measures[0] in LONGEST_LINE else _brief_start for each in found]
    wanted = [(cut, doc) for cut, each in zip(cuts, found, strict=True) for doc in each.examples]
    quoted = {cut: quotes(output, step, {doc for its, doc in wanted if its is cut}, cut) for cut in set(cuts)}
    return [
        (each, [quoted[cut][doc] for doc in each.examples]) for cut, each in zip(cuts, found, strict=True)
    ]


def kept_pictures(output: Output) -> list[Quote]:
    """A sample of what passed the main line's last image step."""
    step = next(
        (step for step in reversed(output.ancestors(output.main_line[-1])) if "image_column" in step.options),
        None,
    )
    if step is None:
        return []
    chosen = np.empty(0, np.int64)
    for batch in output.rows(step).batches(IDENTITY.names):
        docs = np.concatenate([chosen, output.ranking.docs(batch)])
        chosen = docs[np.argsort(scattered(docs))[:KEPT_PICTURES]]
    return [quote for quote in quotes(output, step, sorted(chosen.tolist())).values() if quote.pictures]
