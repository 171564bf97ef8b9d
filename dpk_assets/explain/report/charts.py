"""Lays a histogram out in percent, so that the page can draw it at any width and keep its labels legible."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from dpk_assets.explain.report.histogram import Counts, Histogram, round_up

LABEL_GAP = 0.13
"""Of the axis' length."""
LEAST_HEIGHT = 1.5


@dataclass(frozen=True)
class Chart:
    all: str
    passing: str
    """SVG paths in a box that is 100 high and has one unit for each bin. The second leaves out what other
    rules removed."""
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]
    """Labels, and how far along their axis they stand."""
    bins: list[tuple[float, float, int, int]]
    """From, to, kept and removed, for those that hold anything."""

    @classmethod
    def of(cls, histogram: Histogram) -> Self:
        counts, edges = histogram.counts, histogram.edges.tolist()
        tallest = max(int(np.max(counts)), 1)
        power = 10 ** int(math.log10(tallest))
        top = math.ceil(tallest / power) * power
        ticks = {top, *(tick for tick in (power, power // 10) if 0.02 <= tick / top <= 0.5)}
        ends = [min(edges[0], histogram.least), *edges[1:-1], max(edges[-1], histogram.greatest)]
        return cls(
            _path(counts, top),
            _path(counts - histogram.removed_otherwise, top),
            [(round(100 * at / len(counts), 2), _label(edges[at])) for at in _labelled_edges(histogram)],
            [(_height(tick, top), _label(tick)) for tick in sorted(ticks)],
            [
                (ends[at], ends[at + 1], int(histogram.kept[at]), int(counts[at] - histogram.kept[at]))
                for at in np.flatnonzero(counts)
            ],
        )


def _height(count: int, top: int) -> float:
    """By the square root, so that the tails, where limits lie, are not lost beside the peak."""
    return round(max(100 * math.sqrt(count / top), LEAST_HEIGHT), 1)


def _path(counts: Counts, top: int) -> str:
    return "".join(f"M{at}.06 100v-{_height(counts[at], top):g}h.88V100z" for at in np.flatnonzero(counts))


def _label(value: float) -> str:
    for suffix, unit in ("T", 1e12), ("B", 1e9), ("M", 1e6), ("k", 1e3):
        if abs(value) >= unit and float(f"{value:.3g}") == value:
            return f"{value / unit:.3g}{suffix}"
    return f"{value:.6g}"


def _labelled_edges(histogram: Histogram) -> list[int]:
    """Round ones that leave each other room."""
    edges = histogram.edges.tolist()
    if histogram.is_logarithmic:
        round_ones = [edge for digit in "103" for edge in edges if f"{edge:e}".startswith(f"{digit}.00")]
    else:
        step = round_up((edges[-1] - edges[0]) * LABEL_GAP)
        round_ones = [edge for edge in edges if math.isclose(edge / step, round(edge / step), abs_tol=1e-6)]
    ticks: list[int] = []
    for index in map(edges.index, round_ones):
        if all(abs(index - tick) >= 0.8 * LABEL_GAP * (len(edges) - 1) for tick in ticks):
            ticks.append(index)
    return ticks or [0]
