"""Counts values into bins that suit them, with an edge at each threshold."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from transforms.base import Threshold

BINS = 50
TINY, HUGE = 1e-300, 1e300
"""Bins are laid out within these magnitudes, so that no edge overflows and no width becomes zero."""
Floats = NDArray[np.float64]
Counts = NDArray[np.int64]


@dataclass
class Histogram:
    """The outer bins hold all outliers too."""

    limits: Threshold
    edges: Floats
    is_logarithmic: bool
    is_whole: bool
    holds_upper: bool
    """Whether a bin holds its upper edge, rather than its lower one."""
    kept: Counts
    removed: Counts
    """For this measure."""
    removed_otherwise: Counts
    """By another rule of the same step."""
    least: float = math.inf
    greatest: float = -math.inf

    @classmethod
    def fitting(cls, sample: Floats, limits: Threshold, holds_upper: bool = False) -> Self:
        marks = [mark for mark in (limits.minimum, limits.maximum) if mark is not None and abs(mark) <= HUGE]
        edges, is_logarithmic, is_whole = _edges(sample[np.isfinite(sample)].clip(-HUGE, HUGE), marks)
        return cls(
            limits, edges, is_logarithmic, is_whole, holds_upper, *np.zeros((3, len(edges) - 1), np.int64)
        )

    @property
    def counts(self) -> Counts:
        return self.kept + self.removed + self.removed_otherwise

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def bins(self, values: Floats) -> Counts:
        return np.searchsorted(self.edges[1:-1], values, "left" if self.holds_upper else "right")

    def count(self, values: Floats, weights: Counts | None = None) -> Counts:
        """No value is NaN."""
        self.least = min(self.least, float(values.min(initial=math.inf)))
        self.greatest = max(self.greatest, float(values.max(initial=-math.inf)))
        return np.bincount(self.bins(values), weights, len(self.kept)).astype(np.int64)


def _edges(sample: Floats, marks: list[float]) -> tuple[Floats, bool, bool]:
    known = sample if len(sample) else np.array(marks or [0.0])
    bounds = [*_bulk(known), *marks]
    low, high = min(bounds), max(bounds)
    whole = bool((known == np.round(known)).all()) and (low, high) not in ((0, 0), (0, 1))
    positive, positive_marks = known[known > 0], [mark for mark in marks if mark > 0]
    typical = [float(np.median(positive))] if len(positive) else []
    # A long tail, or a distant threshold, would squeeze all the rest into one bin.
    is_logarithmic = low >= 0 and high > 30 * max(min([*typical, *positive_marks], default=math.inf), TINY)
    if is_logarithmic:
        floor = min([*(_bulk(positive) if typical else []), *(mark / 2 for mark in positive_marks)])
        edges = _ladder(max(floor, high / 1e12, TINY), high, whole)
        edges = [0.0, *edges] if low < edges[0] else edges
    else:
        edges = _even(low, high, whole)
    edges = sorted({*edges, *marks})
    # Room to show what lies beyond a threshold at either end.
    if edges[-1] in marks:
        edges.append(max(2 * edges[-1] - edges[-2], math.nextafter(edges[-1], math.inf)))
    if edges[0] in marks:
        edges.insert(0, min(float(f"{2 * edges[0] - edges[1]:.12g}"), math.nextafter(edges[0], -math.inf)))
    return np.array(edges), is_logarithmic, whole


def _bulk(values: Floats) -> list[float]:
    """The least and greatest value, less outliers."""
    return list(map(float, np.quantile(values, [0.002, 0.998], method="nearest")))


def _ladder(low: float, high: float, whole: bool) -> list[float]:
    """Round numbers that grow by about the same factor, from just below `low` to just above `high`."""
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 2)
    steps = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8) if high / low <= 1e6 else (1, 2, 3, 5)
    rungs = [float(f"{step}e{power}") for power in powers for step in steps]
    rungs = [rung for rung in rungs if rung.is_integer() or not whole]
    return rungs[max(bisect_right(rungs, low) - 1, 0) : bisect_right(rungs, high) + 1]


def _even(low: float, high: float, whole: bool) -> list[float]:
    width = round_up(max(((high - low) or abs(high) or 1) / BINS, abs(high) / 1e9, whole, TINY))
    steps = range(math.floor(low / width), math.floor(high / width) + 2)
    return [float(f"{step * width:.12g}") for step in steps]


def round_up(amount: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(amount))
    return next(step * power for step in (1, 2, 5, 10, 20) if step * power >= amount)
