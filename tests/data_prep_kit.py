"""Reads the results that Data Prep Kit gave, for comparison with ours."""

import json

import pyarrow.parquet as pq
import pytest

from tests.transform_kit import conformance


def recorded(module, name, prefix):
    """A case's options without their prefix, its (input, expected) tables, and its description."""
    folder = conformance(f"data-prep-kit/{module}")
    (case,) = (
        case for case in json.loads((folder / "params.json").read_text())["cases"] if case["name"] == name
    )
    options = {
        key.removeprefix(prefix): str(folder / value) if str(value).startswith("input/") else value
        for key, value in case["params"].items()
    }
    pairs = [
        (pq.read_table(path), pq.read_table(folder / case["expected"] / path.name))
        for path in sorted((folder / case["input"]).glob("*.parquet"))
    ]
    assert pairs
    return options, pairs, case


def _plain(data_type):
    return str(data_type).replace("large_", "").replace("element:", "item:")


def assert_same_rows(found, expected, ignore=()):
    assert [name for name in found.schema.names if not name.startswith("dpk_")] == expected.schema.names
    for name in expected.schema.names:
        assert _plain(found[name].type) == _plain(expected[name].type), name
        values = expected[name].to_pylist()
        if name not in ignore:
            close = pytest.approx(values, abs=1e-9) if expected[name].type == "double" else values
            assert found[name].to_pylist() == close, name
