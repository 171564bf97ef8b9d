"""Bins, diffs and wording, on values of every kind."""

from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dpk_assets.explain.differences import MOST_CHANGES, difference
from dpk_assets.explain.report.charts import histogram_svg
from dpk_assets.explain.report.histogram import Histogram
from dpk_assets.explain.wording import excerpt, number, percent
from transforms.base import Threshold

NUMBERS = st.floats() | st.integers(-3, 3).map(float) | st.floats(0, 1) | st.integers(0, 10**6).map(float)
LIMITS = st.none() | st.floats(-1e18, 1e18) | st.sampled_from([0.0, 1.0, 0.3, 1000.0])


@settings(max_examples=150)
@given(st.lists(NUMBERS, max_size=20), LIMITS, LIMITS)
@example([1e308], 1e-5, 1000.0)
@example([-1.7e308, 0.0, 1.7e308], None, 3.0)
@example([], 0.0, 5e-324)
@example([], 5e-324, 1e-320)
@example([], None, 1.53e-322)
@example([], None, 9.999999999999999e-06)
@example([], 0.49999999999999994, 0.5)
def test_no_bin_straddles_a_threshold(values, one, other):
    minimum, maximum = (one, other) if None in (one, other) else sorted([one, other])
    values = np.array([*values, *(limit for limit in (one, other) if limit is not None)], float)
    histogram = Histogram.fitting(values[::2], Threshold("x", minimum, maximum))
    values = values[~np.isnan(values)]
    histogram.kept += histogram.count(values)
    assert histogram.total == len(values) and len(histogram.edges) < 80
    assert np.isfinite(histogram.edges).all() and (np.diff(histogram.edges) > 0).all()
    if maximum is not None:
        assert histogram.kept[histogram.edges[:-1] >= maximum].sum() == (values > maximum).sum()
    if minimum is not None and minimum in histogram.edges[1:] and minimum != maximum:
        assert histogram.kept[histogram.edges[:-1] < minimum].sum() == (values < minimum).sum()
    lines = ElementTree.fromstring(histogram_svg(histogram)).findall(".//*[@class='threshold']")
    assert len(lines) == (minimum is not None) + (maximum is not None)


def test_a_long_tail_does_not_squeeze_the_rest_into_one_bin():
    values = np.random.default_rng(0).lognormal(5, 1, 5000).round()
    histogram = Histogram.fitting(values, Threshold("x", maximum=1e6))
    assert histogram.is_logarithmic and histogram.count(values).max() < 1000


LINES = st.lists(st.text("ab \r", max_size=3), max_size=12).map("\n".join)


@given(LINES, LINES)
def test_a_diff_quotes_real_lines_and_is_empty_only_for_equal_texts(kept, removed):
    changes = difference(kept, removed).changes
    assert bool(changes) == (kept != removed) and len(changes) <= MOST_CHANGES
    for change in changes:
        for line, text in (change.kept, kept), (change.removed, removed):
            assert not line or line.before + line.changed + line.after == text.split("\n")[line.number - 1]


def test_a_diff_of_long_texts_is_short_and_finds_the_place():
    (change,) = difference(f"{'a' * 9999}old{'z' * 9999}", f"{'a' * 9999}new{'z' * 9999}").changes
    assert (change.kept.changed, change.removed.changed, len(change.kept.before)) == ("old", "new", 40)
    lines = [f"line {n}" for n in range(20_000)]
    found = difference("\n".join(lines), "\n".join([*lines[:9000], "new", *lines[9000:-1], "end"]))
    assert [(c.kept, c.removed.number) for c in found.changes] == [(None, 9001)] and found.more


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (number(1234567.0), "1,234,567"),
        (number(1234567.5), "1,234,568"),
        (number(0.123456789), "0.123457"),
        (percent(1, 100_000), "<0.1%"),
        (percent(99_999, 100_000), ">99.9%"),
        (excerpt("\n\na\nb\n", 2, 10), "a\nb"),
        (excerpt("a\nb\nc", 2, 10), "a\nb…"),
        (excerpt("abcdef", 2, 4), "abc…"),
    ],
)
def test_wording(written, expected):
    assert written == expected
