"""Random tables, as four libraries write them in each format, come out of assets and exports unchanged."""

import base64
import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tests.pipeline_kit import build, rows
from tests.transforms.ingest.documents_kit import arrow

SEEDS = range(2)
PIECES = [
    "a",
    "word ",
    "007",
    "NULL",
    "é",
    "語",
    "🙂",
    '"',
    '""',
    "\\",
    '\\"',
    ",",
    ";",
    "\t",
    "\n",
    "\r\n",
    "#",
    "{}",
]


def text(draw):
    return "".join(draw.choices(PIECES, k=draw.randint(1, 6)))


def moment(draw, step):
    return datetime(1970, 1, 1) + step * (timedelta(days=draw.uniform(-40_000, 80_000)) // step)


def some(draw, make):
    return [make(draw) for _ in range(draw.randint(0, 3))]


IN_CSV = {"words": (pa.string(), text), "id": (pa.int64(), lambda draw: draw.randint(-(2**63), 2**63 - 1))}
IN_JSON = IN_CSV | {
    "unsigned": (pa.uint64(), lambda draw: draw.getrandbits(64)),
    "flag": (pa.bool_(), lambda draw: draw.random() < 0.5),
    # pandas rounds what it writes as JSON to ten digits.
    "score": (pa.float64(), lambda draw: draw.randint(-9999, 9999) / 64),
    "tags": (pa.list_(pa.string()), lambda draw: some(draw, text)),
    "meta": (
        pa.struct([("by", pa.string()), ("links", pa.list_(pa.struct([("to", pa.string())])))]),
        lambda draw: {"by": text(draw), "links": some(draw, lambda draw: {"to": text(draw)})},
    ),
    "nothing": (pa.string(), lambda draw: None),
}
TYPED = IN_JSON | {
    "small": (pa.int8(), lambda draw: draw.randint(-128, 127)),
    "exact": (pa.float64(), lambda draw: draw.gauss() * 10.0 ** draw.randint(-300, 300)),
    "raw": (pa.binary(), lambda draw: draw.randbytes(draw.randint(0, 9))),
    "price": (pa.decimal128(30, 4), lambda draw: Decimal(draw.getrandbits(80)).scaleb(-4)),
    "day": (pa.date32(), lambda draw: date.fromordinal(draw.randint(1, 3_000_000))),
    "clock": (pa.time64("us"), lambda draw: moment(draw, timedelta(microseconds=1)).time()),
    "seconds": (pa.timestamp("s"), lambda draw: moment(draw, timedelta(seconds=1))),
    "millis": (pa.timestamp("ms"), lambda draw: moment(draw, timedelta(milliseconds=1))),
    "zoned": (
        pa.timestamp("us", "UTC"),
        lambda draw: moment(draw, timedelta(microseconds=1)).replace(tzinfo=UTC),
    ),
    "nanos": (pa.timestamp("ns"), lambda draw: pd.Timestamp(draw.getrandbits(61))),
}


def frame(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def pandas_json(orient, **options):
    def write(table, path):
        pd.DataFrame(table.to_pylist(), dtype=object).to_json(path, orient=orient, **options)

    return write


def duckdb_copy(options):
    return lambda table, path: duckdb.from_arrow(table).query("rows", f"COPY rows TO '{path}' ({options})")


OLD_PARQUET = {"version": "2.6", "store_schema": False, "use_deprecated_int96_timestamps": True}
WRITERS = {
    "pyarrow.parquet": lambda table, path: pq.write_table(table, path, row_group_size=7),
    "old.parquet": lambda table, path: pq.write_table(table, path, **OLD_PARQUET),
    "pyarrow.arrow": lambda table, path: path.write_bytes(arrow(table)),
    "pyarrow.csv": pyarrow.csv.write_csv,
    "pandas.parquet.gzip": lambda table, path: frame(table).to_parquet(path, compression="gzip"),
    "pandas.feather": lambda table, path: frame(table).to_feather(path),
    "pandas.csv.zip": lambda table, path: frame(table).to_csv(path, index=False),
    "pandas.tsv.xz": lambda table, path: frame(table).to_csv(path, index=False, sep="\t"),
    "pandas.jsonl.bz2": pandas_json("records", lines=True),
    **{f"{orient}.json": pandas_json(orient) for orient in ("records", "columns", "index", "split")},
    "table.json": pandas_json("table", index=False, indent=1),
    "polars.parquet": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "polars.ipc": lambda table, path: pl.from_arrow(table).write_ipc(path, compression="zstd"),
    "polars.arrows": lambda table, path: pl.from_arrow(table).write_ipc_stream(path),
    "polars.ndjson": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    "polars.json": lambda table, path: pl.from_arrow(table).write_json(path),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(path, separator=";"),
    "polars.tsv": lambda table, path: pl.from_arrow(table).write_csv(path, separator="\t"),
    "duckdb.parquet": duckdb_copy("FORMAT parquet"),
    "duckdb.jsonl.zst": duckdb_copy("FORMAT json"),
    "duckdb.json": duckdb_copy("FORMAT json, ARRAY true"),
    "duckdb.csv.gz": duckdb_copy("FORMAT csv"),
    "duckdb.tsv": duckdb_copy("FORMAT csv, DELIMITER '\t'"),
    "escaped.csv": duckdb_copy("FORMAT csv, ESCAPE '\\'"),
}
# INT96 has no place for a time zone.
WITHOUT_ZONES = {name: TYPED[name] for name in TYPED if name != "zoned"}
FAMILIES = {"typed": TYPED, "old": WITHOUT_ZONES, "json": IN_JSON, "csv": IN_CSV}


def family_of(name):
    return "json" if "json" in name else "csv" if "sv" in name else "old" if "old" in name else "typed"


def random_table(draw, columns):
    count = draw.randint(15, 30)
    drawn = {
        name: pa.array([make(draw) if draw.random() < 0.8 else None for _ in range(count)], data_type)
        for name, (data_type, make) in draw.sample(sorted(columns.items()), len(columns))
    }
    return pa.table({"contents": [f"{text(draw)}." for _ in range(count)], **drawn})


def from_json(written, like):
    """A value of the JSON export, in the type of the value that went in."""
    readers = {
        bytes: base64.b64decode,
        Decimal: Decimal,
        date: date.fromisoformat,
        time: time.fromisoformat,
        datetime: datetime.fromisoformat,
        pd.Timestamp: pd.Timestamp,
    }
    return readers[type(like)](written) if type(like) in readers else written


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_values_come_out_as_they_went_in(tmp_path, family, seed):
    draw, expected = random.Random(seed), []
    (tmp_path / "in").mkdir()
    for name in sorted(name for name in WRITERS if family_of(name) == family):
        table = random_table(draw, FAMILIES[family])
        WRITERS[name](table, tmp_path / "in" / name)
        expected += table.to_pylist()
    if family == "csv":
        expected = [{name: "" if row[name] is None else str(row[name]) for name in row} for row in expected]
    exports = [
        {"data_juicer_export": {"as": kind, "export_path": f"rows.{kind}", "after": "noop"}}
        for kind in ("parquet", "jsonl")
    ]
    summary = build({"steps": ["documents", "noop", *exports]}, tmp_path / "in", tmp_path / "out")
    assert not summary.errors
    for asset in ("documents", "noop"):
        assert (
            rows(tmp_path / "out", asset).drop_columns(["dpk_source", "dpk_position"]).to_pylist() == expected
        )
    assert pq.read_table(next(tmp_path.glob("out/**/rows.parquet"))).to_pylist() == expected
    lines = next(tmp_path.glob("out/**/rows.jsonl")).read_bytes().splitlines()
    for line, row in zip(lines, expected, strict=True):
        assert {name: from_json(value, row[name]) for name, value in json.loads(line).items()} == row
