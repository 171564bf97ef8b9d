"""Bins, diffs and wording, on values of every kind."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dpk_assets.explain.differences import MOST_CHANGES, difference
from dpk_assets.explain.report.charts import Chart
from dpk_assets.explain.report.histogram import Histogram
from dpk_assets.explain.report.limits.finding import limits_of
from dpk_assets.explain.report.limits.tally import round_up_to
from dpk_assets.explain.wording import excerpt, number, percent
from resources.digests import digest
from transforms.base import Threshold, Transform
from transforms.registry import Reference, built_in

NEEDED_OPTIONS = {
    "filter": {"criteria_list": ["1_000 > x"]},
    "lang_id": {"language_threshold": 0.5},
    "specified_numeric_field_filter": {"field_key": "x", "min_value": 1},
    "chat_tokens": {"max_length": 2048},
    "chat_prompts": {"tokenizer": "any"},
}
NUMBERS = st.floats() | st.integers(-3, 3).map(float) | st.floats(0, 1) | st.integers(0, 10**6).map(float)
LIMITS = st.floats(-1e18, 1e18) | st.sampled_from([0.0, 1.0, 0.3, 1000.0])


@settings(max_examples=150)
@given(st.lists(NUMBERS, max_size=20), LIMITS, st.booleans())
@example([1e308], 1e-5, True)
@example([-1.7e308, 0.0, 1.7e308], 3.0, False)
@example([], 5e-324, True)
@example([], 1.53e-322, True)
@example([], 9.999999999999999e-06, False)
def test_no_bin_straddles_a_limit(values, limit, holds_upper):
    values = np.array([*values, limit], float)
    histogram = Histogram.fitting(values[::2], Threshold("x", maximum=limit), holds_upper)
    values = values[~np.isnan(values)]
    histogram.kept += histogram.count(values)
    assert histogram.total == len(values) and len(histogram.edges) < 80
    assert np.isfinite(histogram.edges).all() and (np.diff(histogram.edges) > 0).all()
    above = values > limit if holds_upper else values >= limit
    assert histogram.kept[histogram.edges[:-1] >= limit].sum() == above.sum()
    assert sum(kept for _, _, kept, _ in Chart.of(histogram).bins) == len(values)


@given(st.floats(-1e15, 1e15), st.floats(-1e15, 1e15), st.integers(2, 6))
@example(0.30000000000000004, 0.3, 2)
@example(0.07, 0.07, 2)
@example(4096.0, 4100.0, 2)
def test_rounding_moves_no_value_across_a_limit_that_can_be_typed(value, limit, digits):
    for typed in (float(f"{each:.{digits}g}") for each in (limit, value) if abs(each) > 1e-14):
        assert (round_up_to(np.array([value]), digits)[0] <= typed) == (value <= typed)


def test_every_built_in_limit_is_traced_to_its_option():
    traced = set()
    for name in built_in():
        kind = Reference(name).load()
        if kind.thresholds is Transform.thresholds:
            continue
        transform = kind.model_validate(NEEDED_OPTIONS.get(name, {}))
        options = transform.model_dump(mode="json")
        step = SimpleNamespace(options=options, identity={"options": digest(options)})
        limits = limits_of(step, transform)
        assert limits and all(limit.option and limit.lowest < limit.highest for limit in limits), name
        traced.add(name)
    assert {"code_rules", "chat_prompts", "fdedup", "image_shape_filter", "perplexity_filter"} < traced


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


def test_a_diff_of_prose_shows_each_edit_in_a_line():
    filler = " ".join(f"word{n}" for n in range(2000))
    line = "The {} ferry left the harbour at {}, " + filler + " and {}came back."
    found = difference(line.format("old", "noon", ""), line.format("new", "six", "never "))
    edits = [(change.kept.changed, change.removed.changed) for change in found.changes]
    assert edits == [("old", "new"), ("noon", "six"), ("", "never ")] and not found.more
    assert found.changes[0].kept.after == " ferry left the harbour at …"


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
