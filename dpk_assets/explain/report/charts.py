"""Draws histograms as inline SVG, with leather. The page's style sheet colours them."""

import math
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
import numpy as np
from markupsafe import Markup

from dpk_assets.explain.report.histogram import Histogram, round_up
from dpk_assets.explain.wording import number, percent

WIDTH, HEIGHT = 400, 190
LABEL_GAP = 0.12
"""Of the axis' length."""


class _Scale(leather.Scale):  # type: ignore[misc]
    """From 0 to `top`, after raising both to a power."""

    def __init__(self, top: float, power: float = 1) -> None:
        self.top, self.power = top, power

    def contains(self, value: float) -> bool:
        return 0 <= value <= self.top

    def project(self, value: float, start: float, end: float) -> float:
        return float(round(start + (end - start) * (value / self.top) ** self.power, 1))


class _Bins(leather.Shape):  # type: ignore[misc]
    """A column for each bin, and a line at each threshold."""

    def __init__(self, histogram: Histogram) -> None:
        self.histogram = histogram

    def validate_series(self, series: Any) -> None:
        pass

    def to_svg(self, width: float, height: float, x: _Scale, y: _Scale, *_: Any) -> Element:
        histogram, group = self.histogram, Element("g")
        # Each layer is drawn over the one before, up to the top of its share.
        layers = [
            ("otherwise", histogram.removed_otherwise, histogram.counts),
            ("kept", histogram.kept, histogram.kept + histogram.removed),
            ("removed", histogram.removed, histogram.removed),
        ]
        for index in range(len(histogram.kept)):
            left, right = x.project(index, 0, width), x.project(index + 1, 0, width)
            across = {"x": f"{left + 0.5:g}", "width": f"{right - left - 1:g}"}
            column = SubElement(group, "g", {"class": "bin"})
            SubElement(column, "title").text = _describe(histogram, index)
            SubElement(column, "rect", across, y="0", height=f"{height:g}")
            for kind, own, top in layers:
                if own[index]:
                    tall = max(y.project(top[index], 0, height), 1.5)
                    SubElement(
                        column, "rect", across | {"class": kind}, y=f"{height - tall:g}", height=f"{tall:g}"
                    )
        for word, limit in ("min", histogram.limits.minimum), ("max", histogram.limits.maximum):
            if limit in histogram.edges:
                at = f"{x.project(histogram.edges.tolist().index(limit), 0, width):g}"
                line = SubElement(group, "g", {"class": "threshold"})
                SubElement(line, "line", x1=at, x2=at, y1="-4", y2=f"{height:g}")
                SubElement(line, "text", x=at, y="-8").text = word
        return group


def _describe(histogram: Histogram, index: int) -> str:
    low, high = histogram.edges[index : index + 2].tolist()
    low = min(low, histogram.least) if index == 0 else low
    high = max(high, histogram.greatest) if index == len(histogram.kept) - 1 else high
    counts, whole = histogram.counts, histogram.total
    below, above = int(counts[:index].sum()), int(counts[index + 1 :].sum())
    kept, removed = histogram.kept[index], counts[index] - histogram.kept[index]
    return (
        f"{number(low)} to {number(high)}: {kept:,} kept, {removed:,} removed\n"
        f"{below:,} lie below ({percent(below, whole)}), {above:,} above ({percent(above, whole)})"
    )


def _label(value: float) -> str:
    for suffix, unit in ("T", 1e12), ("B", 1e9), ("M", 1e6), ("k", 1e3):
        if abs(value) >= unit:
            return f"{value / unit:.4g}{suffix}"
    return f"{value:.4g}"


def _x_ticks(histogram: Histogram) -> list[int]:
    """Edges to label: the thresholds, and then the round ones that leave room."""
    edges, limits = histogram.edges.tolist(), (histogram.limits.minimum, histogram.limits.maximum)
    if histogram.is_logarithmic:
        round_ones = [edge for digit in "013" for edge in edges if f"{edge:e}".startswith(f"{digit}.00")]
    else:
        step = round_up((edges[-1] - edges[0]) * LABEL_GAP)
        round_ones = [edge for edge in edges if math.isclose(edge / step, round(edge / step), abs_tol=1e-6)]
    ticks: list[int] = []
    for index in map(edges.index, [*(edge for edge in edges if edge in limits), *round_ones]):
        if all(abs(index - tick) >= LABEL_GAP * (len(edges) - 1) for tick in ticks):
            ticks.append(index)
    return ticks or [0]


def histogram_svg(histogram: Histogram) -> Markup:
    counts, edges = histogram.counts, histogram.edges.tolist()
    tallest = max(int(np.max(counts)), 1)
    power = 10 ** int(math.log10(tallest))
    top = math.ceil(tallest / power) * power
    chart = leather.Chart()
    chart.set_x_scale(_Scale(len(counts)))
    # By the square root, so that the tails, where thresholds lie, are not lost beside the peak.
    chart.set_y_scale(_Scale(top, 0.5))
    chart.add_x_axis(_x_ticks(histogram), lambda index, *_: _label(edges[index]))
    y_ticks = {0, top, *(tick for tick in (power, power // 10) if 0.02 <= tick / top <= 0.5)}
    chart.add_y_axis(sorted(y_ticks), lambda count, *_: _label(count))
    chart.add_series(leather.Series(list(enumerate(counts.tolist()))), _Bins(histogram))
    label = f"Histogram of {histogram.limits.measure}"
    svg = Element("svg", {"viewBox": f"8 0 {WIDTH - 8} {HEIGHT - 10}", "role": "img", "aria-label": label})
    svg.append(chart.to_svg_group(WIDTH, HEIGHT))
    return Markup(tostring(svg, "unicode"))
