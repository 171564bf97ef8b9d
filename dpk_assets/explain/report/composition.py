"""What the kept documents are like: their languages, lengths and words."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.histogram import Floats, Histogram
from dpk_assets.explain.report.measures import glimpse, is_numeric, numbers
from resources.store.manifest import WHOLE
from transforms.base import Threshold
from transforms.columns import value_counts

CODE_LANGUAGE = "programming_language"
MOST_LANGUAGES = 12


@dataclass(frozen=True)
class Languages:
    step: str
    column: str
    commonest: list[tuple[str, int]]
    others: int
    """Documents in all other languages."""
    total: int


@dataclass(frozen=True)
class Lengths:
    step: str
    unit: str
    histogram: Histogram
    total: int


@dataclass(frozen=True)
class Words:
    step: str
    commonest: list[tuple[str, int]]
    distinct: int


def languages(output: Output) -> list[Languages]:
    """Counted at the last step that still has the column."""
    tagged = [s.options["output_lang_column_name"] for s in output.main_line if s.transform == "lang_id"]
    found = []
    for column in dict.fromkeys([*tagged, CODE_LANGUAGE]):
        tables = (output.rows(step) for step in reversed(output.main_line))
        if not (rows := next((rows for rows in tables if rows.has_text(column)), None)):
            continue
        counts: Counter[str] = Counter()
        for batch in rows.batches([column]):
            counts.update(value_counts(batch[column].fill_null("unknown")))
        ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        others = sum(count for _, count in ranked[MOST_LANGUAGES:])
        if counts:
            found.append(Languages(rows.name, column, ranked[:MOST_LANGUAGES], others, counts.total()))
    return found


def lengths(output: Output) -> Lengths | None:
    """In tokens once there are tokens, and else in bytes."""
    rows = output.rows(output.main_line[-1])
    tokenized = any(step.transform == "tokenization" for step in output.main_line)
    in_tokens = tokenized and is_numeric(rows.schema, "token_count")
    column = "token_count" if in_tokens else output.main_line[-1].options["text_column"]
    if not in_tokens and not rows.has_text(column):
        return None

    def measure(batch: pa.Table) -> Floats:
        return numbers((batch[column] if in_tokens else pc.binary_length(batch[column])).fill_null(0))

    sample = np.concatenate([np.empty(0), *map(measure, glimpse(rows, [column]))])
    histogram, total = Histogram.fitting(sample, Threshold(column)), 0
    for values in map(measure, rows.batches([column])):
        histogram.kept += histogram.count(values)
        total += int(values.sum())
    return Lengths(rows.name, "token" if in_tokens else "byte", histogram, total)


def words(output: Output) -> list[Words]:
    stats = {name: results[WHOLE].stats for name, results in output.results.items() if WHOLE in results}
    return [
        Words(name, [(word, count) for word, count in found["top_words"]], found["unique_words"])
        for name, found in stats.items()
        if found.get("top_words")
        and output.steps[name].transform == "profiler"
        and not output.redactors_after(output.steps[name])
    ]
