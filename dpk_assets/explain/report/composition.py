"""What the kept documents are like: their lengths and words."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.columns import glimpse, numbers
from dpk_assets.explain.report.histogram import Floats, Histogram
from dpk_assets.explain.report.tokens import TOKENS, final_tokens
from resources.store.manifest import WHOLE
from transforms.base import Threshold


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


def lengths(output: Output) -> Lengths | None:
    """In tokens once there are tokens, and else in bytes."""
    rows = output.rows(output.main_line[-1])
    in_tokens = final_tokens(output) is output.main_line[-1]
    column = TOKENS if in_tokens else output.main_line[-1].options["text_column"]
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
