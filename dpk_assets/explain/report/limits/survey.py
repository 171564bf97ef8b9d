"""One pass over the documents that met a step, for all of its limits."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.columns import is_numeric, numbers, whole_shard
from dpk_assets.explain.report.limits.finding import Limit, is_recorded_whole, limits_of, rebuilt
from dpk_assets.explain.report.limits.forecast import Forecast
from dpk_assets.explain.report.limits.standings import Examiner, Met
from dpk_assets.explain.report.limits.tally import Tally
from dpk_assets.explain.report.tokens import TOKENS, Sizer, Sizes, text_sizes
from resources.graph.record import StepRecord
from transforms.base import BatchTransform, Transform
from transforms.columns import IDENTITY, identity_of
from transforms.errors import UsageError

BATCHES_AT_ONCE = 8
MOST_REJUDGED, MOST_REJUDGED_BYTES = 5000, 10_000_000
"""For each limit, where judging reads the text."""
OPEN_ENDED = ("jaccard_similarity", "cosine_similarity")
"""A document goes as soon as one of these reaches its limit."""
CUTTERS = ("chat_tokens",)
"""They may cut a document to fit, and judge further what fits. So a tighter limit cannot be foreseen."""


def forecasts(output: Output, step: StepRecord) -> list[Forecast]:
    if (
        not step.parent
        or not step.thresholds
        or not any(m.rows_in for m in output.results[step.name].values())
    ):
        return []
    transform = rebuilt(step)
    limits = [_as_stored(limit, output, step) for limit in limits_of(step, transform)]
    try:
        return _survey(output, step, limits, transform, may_judge=is_recorded_whole(step))
    except UsageError:  # With its limit lifted, a criterion may stop guarding the next against an error.
        fixed = [replace(limit, option=None) for limit in limits]
        return _survey(output, step, fixed, transform, may_judge=False)


def _as_stored(limit: Limit, output: Output, step: StepRecord) -> Limit:
    """SQL may spell a column in another case. What no table holds is known only of removed documents."""
    schemas = [output.rows(each).schema for each in (output.steps[str(step.parent)], step)]
    columns = [name for schema in schemas for name in schema.names if is_numeric(schema, name)]
    spelling = {name.lower(): name for name in columns} | {name: name for name in columns}
    names = tuple(spelling.get(name) or spelling.get(name.lower()) or name for name in limit.measures)
    if names[0] not in columns or step.transform in CUTTERS:
        looser = (
            replace(limit, lowest=limit.value) if limit.is_maximum else replace(limit, highest=limit.value)
        )
        limit = replace(limit, option=None) if limit.before else looser
    return replace(limit, measures=names)


def _survey(
    output: Output, step: StepRecord, limits: list[Limit], transform: Transform | None, *, may_judge: bool
) -> list[Forecast]:
    rejudges = getattr(transform, "rejudges", None)
    judge = transform if rejudges and may_judge and isinstance(transform, BatchTransform) else None
    examiners = []
    for limit in limits:
        judges_last = (
            isinstance(transform, BatchTransform) and not rejudges and limit.measures == limits[-1].measures
        )
        judges_last &= step.transform not in CUTTERS
        examiner = Examiner(step, limit, judge if limit.option else None, judges_last)
        if rejudges != "all":
            side = "max" if limit.is_maximum else "min"
            examiner.is_strict = not step.options.get(
                f"{side}_closed_interval", limit.measures[0] not in OPEN_ENDED
            )
        if rejudges == "removed":
            examiner.sampled_share = _sampled_share(output, step, limit)
        examiners.append(examiner)
    tallies, kept, sizer = [*map(Tally, limits)], np.zeros(4, np.int64), Sizer(output, step)
    for met, sizes in _batches(output, step, sizer, judge):
        rest = sizes.rest[met.is_kept]
        kept += len(rest), sizes.tokens[met.is_kept].sum(), rest.sum(), np.abs(rest).sum()
        for examiner, tally in zip(examiners, tallies, strict=True):
            found, own = examiner.examine(met), replace(sizes, rest=sizes.rest.copy())
            if found.rewritten:
                own.rest[found.rewritten[0]] = text_sizes(found.rewritten[1])
            tally.add(met, found, own, bool(examiner.is_strict))
    rate = sizer.rate()
    return [Forecast.of(*each, rate, tuple(kept.tolist())) for each in zip(examiners, tallies, strict=True)]


def _sampled_share(output: Output, step: StepRecord, limit: Limit) -> float:
    documents = size = 0
    for batch in output.rows(step).ledger().batches(["measure", "bytes"]):
        named = batch.filter(pc.is_in(batch["measure"], pa.array(limit.measures)))
        documents, size = documents + len(named), size + pc.sum(named["bytes"], min_count=0).as_py()
    return 1 / max(1, documents / MOST_REJUDGED, size / MOST_REJUDGED_BYTES)


def _read_columns(step: StepRecord, judge: Transform | None, schema: pa.Schema) -> list[str]:
    """Those that the step names. The text is the largest, and is left out where judging needs none."""
    if getattr(judge, "rejudges", None) == "removed":
        return [name for name in schema.names if name not in step.adds]
    named = json.dumps(step.options | {"text_column": None}, ensure_ascii=False).lower()
    wanted = {*identity_of(schema), TOKENS, *(judge.needs() if judge else ())}
    # SQL doubles a quote in a name, and JSON escapes it.
    wanted |= {name for name in schema.names if not name.isidentifier()}
    wanted |= {each.measure for each in step.thresholds}
    # A column that the step replaces says nothing of its measure.
    return [n for n in schema.names if (n in wanted or n.lower() in named) and n not in step.adds]


def _batches(
    output: Output, step: StepRecord, sizer: Sizer, judge: Transform | None
) -> Iterator[tuple[Met, Sizes]]:
    """Larger than a run's, since each is judged again for every limit."""
    arriving, kept, text = (
        output.rows(output.steps[str(step.parent)]),
        output.rows(step),
        step.options["text_column"],
    )
    measures = {each.measure for each in step.thresholds}
    own = [name for name in step.adds if name in measures and is_numeric(kept.schema, name)]
    columns, texts = _read_columns(step, judge, arriving.schema), [text] * arriving.has_text(text)
    for shard, manifest in output.results[step.name].items():
        rewritten = [text] if manifest.stats.get("changed") and kept.has_text(text) else []
        ledger = whole_shard(kept.ledger(), [*IDENTITY.names, "reason", "measure", "value"], shard)
        measured = whole_shard(kept, [*IDENTITY.names, *own, *rewritten], shard)
        tables = [(pa.array(output.ranking.docs(table)), table) for table in (ledger, measured)]
        for rows in _gathered(arriving.batches([*columns, *texts], [shard])):
            docs = output.ranking.docs(rows)
            fates, values = (table.take(pc.index_in(docs, known)) for known, table in tables)
            met = Met(rows.select(columns), docs, docs >> output.ranking.packing.chunk_bits, fates, values)
            if texts:
                left = pc.if_else(met.is_kept, values[text], rows[text]) if rewritten else rows[text]
                yield met, sizer.sizes(shard, docs, left)
            else:
                yield met, Sizes(np.nan_to_num(numbers(met.column(TOKENS))).astype(np.int64), docs * 0)


def _gathered(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for first in batches:
        yield pa.concat_tables([first, *islice(batches, BATCHES_AT_ONCE - 1)])
