"""Values come out of the export and the trace as they went in."""

import json
import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
import pytest

from tests.data_juicer_kit import read_lines, write_lines
from tests.pipeline_kit import build, rows
from transforms.general._json_values import encode, json_rows

NOON = 1_704_110_400
NANOSECONDS = pa.timestamp("ns", "UTC")
VALUES = {
    "id": (pa.int64(), -(2**63), -(2**63)),
    "unsigned": (pa.uint64(), 2**64 - 1, 2**64 - 1),
    "half": (pa.float16(), 0.375, 0.375),
    "far": (pa.list_(pa.float32()), [math.inf, None, -math.inf, 1.5], [None, None, None, 1.5]),
    "small": (pa.decimal128(20, 10), Decimal("1e-9"), "0.0000000010"),
    "wide": (pa.decimal256(60, 1), Decimal("9" * 59 + ".5"), "9" * 59 + ".5"),
    "raw": (pa.binary(), b"\xff", "/w=="),
    "seconds": (pa.timestamp("s"), NOON, "2024-01-01T12:00:00"),
    "before_1970": (pa.timestamp("ns"), -1, "1969-12-31T23:59:59.999999999"),
    "paris": (pa.timestamp("ns", "Europe/Paris"), NOON * 10**9 + 1, "2024-01-01T13:00:00.000000001+01:00"),
    "offset": (pa.timestamp("ms", "-03:30"), NOON * 1000 + 5, "2024-01-01T08:30:00.005000-03:30"),
    "mean_time": (pa.timestamp("ms", "Europe/Paris"), -(3 * 10**12), "1874-12-07T18:40:00Z"),
    "never": (pa.timestamp("us", "Asia/Tokyo"), 253_402_300_799 * 10**6, "9999-12-31T23:59:59Z"),
    "later": (pa.timestamp("ms"), 253_402_300_800_000, "10000-01-01T00:00:00"),
    "day": (pa.date32(), 3_000_000, "10183-09-21"),
    "clock": (pa.time64("ns"), 3_600 * 10**9 + 1, "01:00:00.000000001"),
    "minute": (pa.time32("ms"), 60_000, "00:01:00"),
    "took": (pa.duration("ns"), -(86_402 * 10**9 + 1), "-P1DT2.000000001S"),
    "instant": (pa.duration("s"), 0, "P0D"),
    "events": (
        pa.list_(pa.struct([("at", NANOSECONDS), ("tags", pa.map_(pa.string(), NANOSECONDS))])),
        [{"at": 1, "tags": [("a", 0)]}, None, {"at": None, "tags": []}],
        [
            {"at": "1970-01-01T00:00:00.000000001Z", "tags": {"a": "1970-01-01T00:00:00Z"}},
            None,
            {"at": None, "tags": {}},
        ],
    ),
    "numbered": (pa.map_(pa.int32(), pa.string()), [(1, "a")], {"1": "a"}),
    "repeated": (pa.map_(pa.string(), pa.int8()), [("a", 1), ("a", 2)], [["a", 1], ["a", 2]]),
    "flags": (pa.map_(pa.bool_(), pa.int8()), [(True, 1)], [[True, 1]]),
}
EXPECTED = {name: expected for name, (_, _, expected) in VALUES.items()}
TEXTS = ["short", "nothing but nulls", "long enough，this one"]


def typed_table():
    return pa.table({name: pa.array([value, None, value], kind) for name, (kind, value, _) in VALUES.items()})


def test_each_type_in_a_slice_of_a_table():
    found = json.loads(encode(json_rows(pa.concat_tables([typed_table()] * 2)[1:5])))
    assert found == [dict.fromkeys(VALUES), EXPECTED, EXPECTED, dict.fromkeys(VALUES)]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "parquet"])
def test_each_type_in_the_export_and_the_trace(suffix, tmp_path):
    unit = pa.field("length", pa.int8(), metadata={"unit": "cm"})
    table = typed_table().append_column("text", [TEXTS]).append_column(unit, pa.array([1] * 3, pa.int8()))
    pq.write_table(table, tmp_path / "in.parquet")
    recipe = {
        "process": ["punctuation_normalization_mapper", "text_length_filter"],
        "export_path": f"kept.{suffix}",
        "open_tracer": True,
        "trace_keys": list(VALUES),
    }
    build(recipe, tmp_path / "in.parquet", tmp_path / "out")
    export = tmp_path / f"out/export/data_juicer_export/kept.{suffix}"
    if suffix == "parquet":
        found, names = pq.read_table(export), list(VALUES)
        assert found.select(names) == rows(tmp_path / "out", "documents").select(names)[1:]
        assert found.schema.field("length").metadata == unit.metadata
    else:
        found = read_lines(export) if suffix == "jsonl" else json.loads(export.read_bytes())
        assert [{name: row[name] for name in VALUES} for row in found] == [dict.fromkeys(VALUES), EXPECTED]
    traces = [
        row for file in (tmp_path / "out/export/data_juicer_trace").iterdir() for row in read_lines(file)
    ]
    assert [{name: row[name] for name in VALUES} for row in traces] == [EXPECTED] * 2


def test_json_comes_out_as_it_went_in(tmp_path):
    record = {"text": "long enough", "notes": {}, "deep": [{"inner": {}, "none": []}], "id": 2**64 - 1}
    source = write_lines(tmp_path / "in.jsonl", [record | {"score": score} for score in (0.1, None)])
    build({"process": ["text_length_filter"], "export_path": "kept.jsonl"}, source, tmp_path / "out")
    assert read_lines(tmp_path / "out/export/data_juicer_export/kept.jsonl") == read_lines(source)


@pytest.mark.parametrize(("suffix", "read"), [("jsonl", pyarrow.json.read_json), ("parquet", pq.read_table)])
def test_nan_stays_in_parquet_and_is_announced_as_null_in_json(suffix, read, tmp_path):
    source = write_lines(
        tmp_path / "in.jsonl", [{"text": "long enough", "meta": {"scores": [math.nan, 0.5]}}]
    )
    summary = build({"process": [], "export_path": f"kept.{suffix}"}, source, tmp_path / "out")
    (meta,) = read(tmp_path / f"out/export/data_juicer_export/kept.{suffix}")["meta"].to_pylist()
    assert str(meta["scores"]) == ("[None, 0.5]" if suffix == "jsonl" else "[nan, 0.5]")
    assert ("those in 'meta' are null" in str(summary)) == (suffix == "jsonl")
