import math
import re
import sys
from datetime import UTC, datetime
from decimal import Decimal
from itertools import product

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data_prep_kit import assert_same_rows, recorded
from tests.pipeline_kit import build, ledger, rows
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
    expected += [Threshold("i", 1), Threshold("j", 1)]
    assert SqlFilter(criteria_list=criteria).thresholds() == expected
    assert SqlFilter(criteria_list=criteria, logical_operator="OR").thresholds() == expected


@pytest.mark.parametrize("operator", ["AND", "OR"])
def test_no_criteria_keep_every_row_without_duckdb(operator, monkeypatch):
    monkeypatch.setitem(sys.modules, "transforms.general._criteria", None)
    transform = SqlFilter(criteria_list=[], logical_operator=operator)
    assert apply(transform, TABLE).rows == with_identity(TABLE)
    assert transform.thresholds() == []


SCORES = [0.9, math.nan, 0.1, None]


@pytest.mark.parametrize(
    ("criterion", "positions"),
    [
        ("q >= 0.5", [0]),
        ("0.5 < q", [0]),
        ("NOT q <= 0.5", [0]),
        ("NOT q > 0.5", [2]),
        ("q != 0.1", [0]),
        ("q NOT BETWEEN 0 AND 0.5", [0]),
        ("0.5 BETWEEN 0 AND q", [0]),
        ("q NOT IN (0.1, 0.2)", [0]),
        ("q < 0.2 OR q > 0.8", [0, 2]),
        ("NOT (q < 0.5 AND q > 0)", [0]),
        ("round(q * 10) > 5", [0]),
        ("least(q, 0.7) > 0.5 AND q IS NOT NULL", [0]),
        ("CASE WHEN q > 0.5 THEN true END", [0]),
        ("meta.q > 0.5", [0]),
        ("list_min(scores) > 0.5 AND scores[1] IS NOT NULL", [0]),
        ("len([s FOR s IN scores IF s > 0.5]) = 2", [0]),
        ("spelled::DOUBLE > 0.5", [0]),
        ("n / n > 0.5", [0, 2, 3]),
        ("isnan(q) OR q > 0.5", [0, 1]),
        ("q != 'NaN'", [0, 2]),
        ("q = 'nan'::DOUBLE", [1]),
    ],
)
def test_nan_meets_no_threshold(criterion, positions):
    table = {
        "q": SCORES,
        "meta": [{"q": score} for score in SCORES],
        "scores": [[score, 1.0] for score in SCORES],
        "spelled": ["0.9", "nan", "0.1", None],
        "n": [1, 0, 2, 3],
    }
    assert kept(criterion, table) == positions


GUARDED = {"ups": [9, 0, 1, 5], "votes": [10, 0, 10, None], "year": ["2020", "n/a", "1990", "?"]}


@pytest.mark.parametrize(
    ("criteria", "operator", "positions"),
    [
        (["votes > 0 AND 100 * ups // votes >= 80"], "AND", [0]),
        (["votes > 0 AND year::INT > 2000 AND year::INT < 2030"], "AND", [0]),
        (["votes = 0 OR 100 * ups // votes >= 80"], "AND", [0, 1]),
        (["NOT (votes = 0 OR year::INT > 2000)"], "AND", [2]),
        (["ups = 5 OR (votes > 0 AND year::INT > 2000)"], "AND", [0, 3]),
        (["coalesce(votes > 0 AND ups % votes = 9, true)"], "AND", [0, 3]),
        (["len(list_filter([votes], lambda v: v > 0 AND 10 // v = 1)) = 1"], "AND", [0, 2]),
        (["votes > 0", "year::INT > 2000"], "AND", [0]),
        (["len(year) < 4", "year::INT > 2000"], "OR", [0, 1, 3]),
    ],
)
def test_an_earlier_condition_guards_a_later_one(criteria, operator, positions):
    transform, table = SqlFilter(criteria_list=criteria, logical_operator=operator), pa.table(GUARDED)
    whole = apply(transform, table)
    assert whole.rows["dpk_position"].to_pylist() == positions
    singly = [apply(transform, table[at : at + 1]) for at in range(4)]
    assert [at for at in range(4) if len(singly[at].rows)] == positions
    assert sum((each.stats for each in singly[1:]), singly[0].stats) == +whole.stats


CONDITIONS = st.recursive(
    st.sampled_from(["a", "b", "c > 0", "c IN (0, 5)"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "OR", "=", "IS DISTINCT FROM"]), inner)
        | st.builds(str.format, st.sampled_from(["(NOT {})", "({} IS NULL)", "coalesce({}, true)"]), inner)
    ).map("({})".format),
    max_leaves=6,
).map(lambda text: text.replace("c > 0", "(c > 0)").replace("c IN (0, 5)", "(c IN (0, 5))"))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(CONDITIONS)
def test_guards_keep_the_logic_of_sql(criterion):
    cases = list(product([True, False, None], [True, False, None], [0, 1, None]))
    table = pa.table([*zip(*cases, strict=True), range(len(cases))], ["a", "b", "c", "n"])
    expected = duckdb.from_arrow(table).filter(criterion).order("n").select("n").fetchall()
    assert kept(criterion, table) == [n for (n,) in expected]


INTEGERS = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FRACTIONS = [
    *(pa.float16(), pa.float32(), pa.float64()),
    *(pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(38, 18), pa.decimal128(38, 35)),
    *(pa.decimal256(20, 2), pa.decimal256(76, 38)),
]


def numbers(texts, kind):
    flat = pa.array(texts).cast(kind)
    lists = pa.ListArray.from_arrays(range(len(flat) + 1), flat)
    return {"x": flat, "y": flat[::-1], "meta": pa.StructArray.from_arrays([flat], ["x"]), "xs": lists}


@pytest.mark.parametrize("kind", INTEGERS + FRACTIONS, ids=str)
def test_every_number_type(kind):
    table = numbers(["100", "10"], kind)
    criteria = [
        "x >= 50.5",
        "meta.x > 10",
        "xs[1] = 100",
        "x * 100 > 2000",
        "y - x < 0",
        "-x < -10",
        "x < 1e9",
    ]
    result = apply(SqlFilter(criteria_list=criteria), table)
    assert result.rows == with_identity(table)[:1]
    assert (list(result.stats.values()), result.ledger["value"].to_pylist()) == ([1] * 6 + [0], [10])


@pytest.mark.parametrize("kind", FRACTIONS, ids=str)
def test_a_score_equal_to_its_threshold_reaches_it(kind):
    table = numbers(["0.1", "0.7", "0"], kind)
    for criterion in "x >= 0.1 AND x <= 0.7", "meta.x BETWEEN 1e-1 AND 7e-1", "x IN (0.1, 0.7)", "x >= 1e-10":
        assert kept(criterion, table) == [0, 1]


def test_columns_pass_through_unchanged(tmp_path):
    table = pa.table(
        {
            "contents": ["kept", "unscored"],
            "half": pa.array([0.7, math.nan], pa.float16()),
            "id": pa.array([2**64 - 1, 1], pa.uint64()),
            "small": pa.array([[1], [2]], pa.list_(pa.int8())),
            "wide": pa.array([Decimal("9" * 50), 0], pa.decimal256(50)),
            "took": pa.array([1, 2], pa.duration("ns")),
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    criteria = ["half > 0.5", "id = 18446744073709551615 AND small[1] = 1 AND wide > 0 AND took IS NOT NULL"]
    build(
        {"steps": ["documents", {"filter": {"criteria_list": criteria}}]},
        tmp_path / "in.parquet",
        tmp_path / "o",
    )
    assert rows(tmp_path / "o", "filter").select(table.schema.names) == table[:1]
    assert math.isnan(ledger(tmp_path / "o", "filter")["value"][0].as_py())
