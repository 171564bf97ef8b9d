"""From a limit's tally: what the step would keep at each value, a histogram, and examples along it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from dpk_assets.explain.report.histogram import Floats, Histogram
from dpk_assets.explain.report.limits.finding import Limit
from dpk_assets.explain.report.limits.standings import Examiner, Standing
from dpk_assets.explain.report.limits.tally import SUMS, Tally
from dpk_assets.explain.report.tokens import Yield
from transforms.base import Threshold

DEVIATIONS = 1.96
"""A sample's error holds 19 times in 20."""
NEAREST_EXAMPLES = 2


@dataclass(frozen=True)
class Outcome:
    documents: int
    documents_error: int
    amount: int
    """Tokens, or bytes if the recipe makes none."""
    amount_error: int


@dataclass(frozen=True)
class Forecast:
    step: str
    limit: Limit
    is_strict: bool
    digits: int | None
    stops: list[float]
    """The values, times the limit's sign, from which on the step keeps more."""
    outcomes: list[Outcome]
    """Below the first stop, and then from each stop on."""
    present: Outcome
    unit: str
    histogram: Histogram
    examples: dict[int, float]
    """Documents that the limit alone decides, with their values, from the first kept to the first removed."""
    exempt: int
    missing: int

    @classmethod
    def of(cls, examiner: Examiner, tally: Tally, rate: Yield, kept: tuple[int, ...]) -> Self:
        """`kept` are the first four SUMS of what the step does keep."""
        limit, is_strict = tally.limit, bool(examiner.is_strict)
        counted = tally.of(Standing.SURE, Standing.SAMPLED, Standing.UNSURE)
        # What has no known value could return as soon as the limit is any looser.
        looser = np.nextafter(limit.sign * limit.value, np.inf)
        counted = counted.with_columns(pl.col("cell").replace(np.inf, looser)).sort("cell")
        stops = np.unique(counted["cell"].filter(counted["cell"].is_finite()).to_numpy())
        histogram = _histogram(tally, is_strict)
        documents, tokens, rest, doubt = kept
        exempt = counted.filter(pl.col("cell") == -np.inf, pl.col("value").is_not_nan())
        return cls(
            examiner.step.name,
            limit,
            is_strict,
            tally.digits,
            stops.tolist(),
            _outcomes(counted, stops, examiner, rate),
            Outcome(documents, 0, round(tokens + rate.usual * rest), int(np.ceil(rate.error * doubt))),
            rate.unit,
            histogram,
            _examples(tally, histogram),
            int(exempt["documents"].sum()),
            tally.missing,
        )

    @property
    def removed(self) -> int:
        return int(self.histogram.removed.sum())

    @property
    def comparison(self) -> str:
        return ("<" if self.is_strict else "≤") if self.limit.is_maximum else (">" if self.is_strict else "≥")


def _outcomes(counted: pl.DataFrame, stops: Floats, examiner: Examiner, rate: Yield) -> list[Outcome]:
    def sums(standing: Standing) -> Floats:
        cells = counted.filter(pl.col("standing") == int(standing))
        running = np.vstack([np.zeros(len(SUMS)), cells.select(SUMS).to_numpy().cumsum(axis=0)])
        return running[np.searchsorted(cells["cell"].to_numpy(), [-np.inf, *stops], "right")].T

    sure, sampled, unsure = map(sums, (Standing.SURE, Standing.SAMPLED, Standing.UNSURE))
    weight = (examiner.tried + examiner.untried) / max(examiner.tried, 1)
    documents, tokens, rest, doubt, _ = sure + weight * sampled + unsure / 2
    # A sample that holds none of a kind does not show that there are none, hence the one more.
    is_looser = np.array([-np.inf, *stops]) > examiner.limit.sign * examiner.limit.value
    spread = DEVIATIONS * np.sqrt(weight * (weight - 1)) * is_looser
    drawn, share = sampled[0] + 1, sampled[0] / (examiner.tried + 1)
    documents_error = spread * np.sqrt(drawn * (1 - share)) + unsure[0] / 2
    amount_error = (
        rate.error * doubt + rate.usual * (spread * np.sqrt(sampled[4]) + unsure[3] / 2) + unsure[1] / 2
    )
    figures = np.round(documents), np.ceil(documents_error), np.round(tokens + rate.usual * rest)
    return [Outcome(*row) for row in np.array([*figures, np.ceil(amount_error)], np.int64).T.tolist()]


def _histogram(tally: Tally, is_strict: bool) -> Histogram:
    limit = tally.limit
    cells = tally.of(*Standing).filter(pl.col("cell").is_finite())
    values, counts = cells["value"].to_numpy(), cells["documents"].to_numpy()
    ranks = np.linspace(0, counts.sum() - 1, min(counts.sum(), 2001))
    sample = values[np.searchsorted(counts.cumsum(), ranks, "right")]
    bounds = (None, limit.value) if limit.is_maximum else (limit.value, None)
    histogram = Histogram.fitting(
        sample, Threshold(limit.measures[0], *bounds), limit.is_maximum != is_strict
    )
    is_barred = cells["standing"].to_numpy() == Standing.BARRED
    is_within = cells["cell"].to_numpy() <= limit.sign * limit.value
    histogram.kept += histogram.count(values, counts * (~is_barred & is_within))
    histogram.removed += histogram.count(values, counts * (~is_barred & ~is_within))
    histogram.removed_otherwise += histogram.count(values, counts * is_barred)
    histogram.least, histogram.greatest = float(tally.least), float(tally.greatest)
    return histogram


def _examples(tally: Tally, histogram: Histogram) -> dict[int, float]:
    """One from each bin, and the nearest on either side of the present limit."""
    cells = tally.of(Standing.SURE, Standing.SAMPLED, Standing.UNSURE).filter(pl.col("cell").is_finite())
    is_within = pl.col("cell") <= tally.limit.sign * tally.limit.value
    binned = cells.with_columns(bin=histogram.bins(cells["value"].to_numpy()))
    chosen = [
        binned.sort("order", "doc").unique("bin", keep="first"),
        binned.filter(is_within).tail(NEAREST_EXAMPLES),
        binned.filter(~is_within).head(NEAREST_EXAMPLES),
    ]
    return dict(pl.concat(chosen).sort("cell", "doc").select("doc", "value").rows())
