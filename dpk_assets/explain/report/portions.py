"""How the result is shared out: among the parts of a mix, and among the splits."""

from collections import Counter
from dataclasses import dataclass

import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.funnel import StepFigures
from dpk_assets.explain.report.tokens import TOKENS, final_tokens
from transforms.splits import SPLITS, split_column, splits_of


@dataclass(frozen=True)
class Part:
    name: str
    weight: float
    """As a share of all weights."""
    available: int
    taken: int
    """Both in tokens."""


@dataclass(frozen=True)
class Split:
    name: str
    rows: int
    tokens: int | None


def parts(mix: StepFigures) -> list[Part]:
    weights = mix.step.options["weights"]
    return [
        Part(
            name,
            weight / sum(weights.values()),
            *(mix.counts.get(f"tokens_{way} '{name}'", 0) for way in ("in", "out")),
        )
        for name, weight in weights.items()
    ]


def splits(output: Output) -> list[Split]:
    """Those that have rows at the end of the longest branch."""
    last = output.main_line[-1]
    if not (column := split_column(output.rows(last).schema)):
        return []
    rows, tokens, has_tokens = Counter[str](), Counter[str](), final_tokens(output) is last
    for batch in output.rows(last).batches([column, *[TOKENS] * has_tokens]):
        for name in SPLITS:
            own = batch.filter(pc.equal(splits_of(batch), name))
            rows[name] += len(own)
            tokens[name] += pc.sum(own[TOKENS], min_count=0).as_py() if has_tokens else 0
    return [Split(name, rows[name], tokens[name] if has_tokens else None) for name in SPLITS if rows[name]]
