"""Parquet and Arrow as other tools write them."""

import gzip
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.transforms.ingest.documents_kit import arrow, jsonl, parquet, read
from transforms.errors import MalformedInput, UsageError


def column(values, data_type=None, **options):
    return parquet({"contents": ["a"] * len(values), "value": pa.array(values, data_type)}, **options)


def test_parquet_and_arrow_under_any_name_and_compression():
    table = pa.table({"contents": ["a", "b"]})
    files = {
        "a.parquet.gzip": parquet(table, compression="gzip"),
        "b.parquet.gz": gzip.compress(parquet(table)),
        "c.arrow": arrow(table),
        "d.feather": arrow(table, pa.ipc.new_file),
        "e.arrow.gz": gzip.compress(arrow(table, pa.ipc.new_file)),
    }
    assert read(files)["contents"] == ["a", "b"] * len(files)


@pytest.mark.parametrize("writer", ["pyarrow", "duckdb"])
def test_partition_folders_are_columns(tmp_path, writer):
    table = pa.table(
        {
            "contents": ["a", "b", "c"],
            "site": ["x/y=é %", None, "z"],
            "year": [2024, 1, 1],
            "code": ["007", "7", "7"],
        }
    )
    if writer == "pyarrow":
        pq.write_to_dataset(table, tmp_path, partition_cols=["site", "year", "code"])
    else:
        duckdb.from_arrow(table).to_parquet(
            str(tmp_path), partition_by=["site", "year", "code"], overwrite=True
        )
    found = read({str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*.parquet")})
    assert sorted(found.records(), key=lambda row: row["contents"]) == table.to_pylist()


def test_a_files_own_value_comes_before_its_folders():
    files = {"n=1/a.jsonl": jsonl({"contents": "a", "n": 0.5}), "n=2/b.txt": b"b"}
    assert read(files)["n"] == [0.5, 2]
    with pytest.raises(UsageError, match=r"n=x/c.txt.*string_columns"):
        read(files | {"n=x/c.txt": b"c"})


@pytest.mark.parametrize("unmarked", [pa.binary(), pa.string()])
def test_bytes_are_read_as_text_and_a_bad_value_costs_its_row(unmarked):
    texts = pa.array(["café".encode(), b"\xed\xa0\xbd", b"b"]).view(unmarked)
    found = read({"a.parquet": parquet({"contents": texts, "raw": [b"\xff"] * 3})})
    assert found.records() == [{"contents": "café", "raw": b"\xff"}, {"contents": "b", "raw": b"\xff"}]
    assert found.reasons() == [(1, "bad_encoding")]
    assert read({"a.parquet": column([b"x"]), "b.parquet": column(["y"])})["value"] == ["x", "y"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("é".encode(), "é"),
        (date(2024, 1, 2), "2024-01-02"),
        (Decimal("1.50"), "1.50"),
        (float("nan"), "NaN"),
        ({"on": date(2024, 1, 2), "raw": b"\xff"}, '{"on":"2024-01-02","raw":"/w=="}'),
    ],
)
def test_string_columns_spell_values_plainly(value, text):
    assert read({"a.parquet": column([value])}, string_columns=["value"])["value"] == [text]


def test_a_uuid_is_its_usual_text():
    value = uuid.UUID(int=2**100)
    assert read({"a.parquet": column([value.bytes, None], pa.uuid())})["value"] == [str(value), None]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (column([2**60 + 1]), column([7.0])),
        (column([2**64 - 1], pa.uint64()), column([-1])),
        (column([datetime(9999, 1, 1)]), column([1], pa.timestamp("ns"))),
    ],
    ids=["float", "signed", "nanoseconds"],
)
def test_a_value_that_the_shared_type_would_change_stops_the_run(one, other):
    files = {"a.parquet": one, "b.parquet": other}
    with pytest.raises(UsageError, match=r"'value' of a.parquet.*string_columns"):
        read(files)
    assert len(read(files, string_columns=["value"]).table) == 2


@pytest.mark.parametrize("made_up", [pa.float64(), pa.int32(), pa.string(), pa.null()])
@pytest.mark.parametrize("value", ["x", 2**60 + 1, {"k": [1]}])
def test_a_column_with_no_values_agrees_with_any_other(made_up, value):
    files = {
        "a.parquet": column([None], made_up),
        "b.parquet": column([value]),
        "c.parquet": column([], made_up),
        "d.arrow": arrow(pa.table({"contents": ["a"], "value": pa.nulls(1, made_up)})),
    }
    assert read(files)["value"] == [None, value, None]


def test_times_of_any_unit_and_zone_are_joined():
    moment = datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)
    kinds = [pa.timestamp("s", "UTC"), pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("us", "+01:00")]
    assert read({f"{kind.unit}.parquet": column([moment], kind) for kind in kinds})["value"] == [moment] * 3


def test_sparks_old_timestamps_keep_their_year_and_their_nanoseconds():
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    years = [[datetime(9999, 12, 31), None], [datetime(1, 1, 1)]]
    assert read({"a.parquet": column(years, **old)})["value"] == years
    found = read({"a.parquet": column([1000, 1001], pa.timestamp("ns"), row_group_size=1, **old)}, parts=2)
    assert found.table["value"].cast(pa.int64()).to_pylist() == [1000, 1001]


def test_a_type_that_parquet_lacks_is_named():
    files = {"a.arrow": arrow(pa.table({"contents": ["a"], "value": [pa.MonthDayNano([1, 2, 3])]}))}
    with pytest.raises(MalformedInput, match=r"'value'.*string_columns"):
        read(files)
