import re
import sys
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data_prep_kit import assert_same_rows, recorded
from tests.transform_kit import apply, with_identity
from transforms.base import Threshold
from transforms.errors import UsageError
from transforms.general.filter import SqlFilter

TABLE = {"contents": ["a", "b", "c", None], "size": [1, 20, None, 3], "good": [True, False, True, None]}


def kept(criterion, table=TABLE):
    return apply(SqlFilter(criteria_list=criterion), table).rows["dpk_position"].to_pylist()


@pytest.mark.parametrize("name", ["and", "or", "in", "datetime-like"])
def test_data_prep_kits_cases(name):
    options, [(table, expected)], case = recorded("filter", name, "filter_")
    result = apply(SqlFilter(**options), table)
    if name == "or":
        # Data Prep Kit's DuckDB put the rows that met only the second criterion last.
        expected = expected.take(pc.sort_indices(pc.index_in(expected["document_id"], table["document_id"])))
    assert_same_rows(result.rows, expected)
    assert result.stats == {key: count for key, count in case["stats"].items() if "docs_filtered" in key}


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.none() | st.integers(0, 5)] * 2), min_size=1), st.sampled_from(["AND", "or"]))
def test_rows_stay_as_in_plain_python(rows, operator):
    table = {name: pa.array([row[i] for row in rows], pa.int64()) for i, name in enumerate("ab")}
    result = apply(SqlFilter(criteria_list=["a > 3 OR a = 0", "b < 2"], logical_operator=operator), table)
    combine = all if operator == "AND" else any
    expected = [i for i, (a, b) in enumerate(rows) if combine([a in (0, 4, 5), b in (0, 1)])]
    assert result.rows["dpk_position"].to_pylist() == expected


def test_the_ledger_names_the_first_failed_criterion_and_its_value():
    ledger = apply(SqlFilter(criteria_list=["SIZE <= 10", "good AND size > 0"]), TABLE).ledger
    assert [
        tuple(row.values()) for row in ledger.select(["reason", "detail", "measure", "value"]).to_pylist()
    ] == [
        ("size", "SIZE <= 10", "size", 20),
        ("size", "SIZE <= 10", "size", None),
        ("good", "good AND size > 0", None, None),
    ]


def test_order_holds_in_a_large_batch_of_many_chunks():
    numbers = pa.chunked_array([range(start, start + 3000) for start in range(0, 300_000, 3000)])
    assert kept("n % 7 = 0", {"n": numbers}) == list(range(0, 300_000, 7))


@pytest.mark.parametrize(
    ("criterion", "positions"),
    [
        ("size < 5 -- small", [0, 3]),
        ("contents != 'random(); (SELECT 1)'", [0, 1, 2]),
        ("len(list_filter([size], lambda x: x > 2)) = 1", [1, 3]),
        ("contents.upper() = 'A'", [0]),
        ("hash(contents) = hash('b')", [1]),
        ("false", []),
        ([], [0, 1, 2, 3]),
    ],
)
def test_ordinary_sql_works(criterion, positions):
    assert kept(criterion) == positions


def test_awkward_columns():
    when = datetime(2024, 1, 1, 23, 30, tzinfo=UTC)
    table = {"user": ["x"], "a b": [1], "A B": [2], "meta": [{"stars": 3}], "at_": [when], "none": [None]}
    for criterion in "user = 'x'", '"A B" = 2', "meta.stars = 3", "hour(at_) = 23", "none IS NULL":
        assert kept(criterion, table) == [0]
    assert kept(['"a b" = 1', '"A B" = 2'], table) == [0]


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        ("size > (SELECT 1)", "a subquery"),
        ("EXISTS (FROM read_text('notes.txt'))", "a subquery"),
        ("row_number() OVER () < 3", "a window"),
        ("size > avg(size)", "aggregate"),
        ("unnest([true, false])", "UNNEST"),
        ("RANDOM() < 0.5", "random()"),
        ("main.uuid() IS NULL", "uuid()"),
        ("year(now()) > 2000", "now()"),
        ("current_date > '2000-01-01'", "current_date"),
        ("ago(INTERVAL 1 DAY) IS NULL", "ago()"),
        ("getenv('HOME') = ''", "getenv"),
        ("COLUMNS('size') > 1", "COLUMNS"),
        ("size > ?", "parameter"),
        ("good) OR (true", "not one SQL expression"),
        ("good; SELECT 1", "not one SQL expression"),
        ("good LIMIT 1", "not one SQL expression"),
        ("", "not one SQL expression"),
        ("sise > 1", "Did you mean 'size'?"),
        ("contents", "not true or false"),
        ("contents > size", "is wrong"),
    ],
)
def test_a_bad_criterion_is_refused_before_any_row(criterion, message):
    with pytest.raises(UsageError, match=re.escape(message)) as error:
        SqlFilter(criteria_list=[criterion]).output_schema(with_identity(TABLE).schema)
    assert "\n" not in str(error.value)


def test_a_criterion_that_fails_on_a_row_is_named():
    with pytest.raises(UsageError, match="`contents::INT > 1` fails on a row"):
        kept(["good", "contents::INT > 1"])


def test_columns_are_dropped_from_an_empty_result_but_never_the_identity():
    result = apply(SqlFilter(criteria_list=["size > 99"], columns_to_drop=["size", "contents"]), TABLE)
    assert (result.rows.schema.names, len(result.ledger)) == (["good", "dpk_source", "dpk_position"], 4)
    for name, message in ("dpk_source", "cannot be dropped"), ("god", "Did you mean 'good'"):
        with pytest.raises(UsageError, match=message):
            apply(SqlFilter(criteria_list=[], columns_to_drop=[name]), TABLE)


def test_a_bound_with_exceptions_is_measured():
    table = {"words": [3, 3, 80], "lang": ["en", "zh", "en"]}
    ledger = apply(SqlFilter(criteria_list=["words >= 50 OR lang = 'zh'"]), table).ledger
    assert ledger.select(["measure", "value"]).to_pylist() == [{"measure": "words", "value": 3}]


def test_thresholds_come_from_simple_comparisons():
    criteria = [
        "a <= 1e3",
        "-0.25 < b AND a > 1",
        "a < 500",
        "c BETWEEN -1 AND 2",
        "d > 1 OR e",
        "i > 1 OR j > 1",
        "f = '1'",
        "g < h",
    ]
    expected = [Threshold("a", 1, 500), Threshold("b", -0.25), Threshold("c", -1, 2), Threshold("d", 1)]
    assert SqlFilter(criteria_list=criteria).thresholds() == expected
    assert SqlFilter(criteria_list=criteria, logical_operator="OR").thresholds() == []


@pytest.mark.parametrize("operator", ["AND", "OR"])
def test_no_criteria_keep_every_row_without_duckdb(operator, monkeypatch):
    monkeypatch.setitem(sys.modules, "transforms.general._criteria", None)
    transform = SqlFilter(criteria_list=[], logical_operator=operator)
    assert apply(transform, TABLE).rows == with_identity(TABLE)
    assert transform.thresholds() == []
