"""Users' own steps that annotate by input."""

import pytest

from dpk_assets import BuildFailed
from tests.pipeline_kit import build, ledger, rows, write_texts
from tests.transform_kit import ROOT

OWN = """
import pyarrow as pa
from dpk_assets import Verdict
from transforms.by_input import InputAnnotator

class Own(InputAnnotator):
    def adds(self):
        return {{"count": pa.int64()}}

    def conclude(self, rows):
        return {}
"""


def run(tmp_path, step, shard_size="64MB"):
    write_texts(tmp_path / "in/a.jsonl", ["x" * 50, "y" * 150] * 4)
    write_texts(tmp_path / "in/b.jsonl", ["z"])
    recipe = {"steps": ["documents", {step: {"as": "own"}}]}
    return build(recipe, tmp_path / "in", tmp_path / "out", shard_size=shard_size)


def own(tmp_path, result):
    (tmp_path / "own.py").write_text(OWN.format(result))
    return run(tmp_path, f"{tmp_path}/own.py:Own")


@pytest.mark.parametrize("shard_size", ["64MB", 200])
def test_the_example_sees_each_input_whole(tmp_path, shard_size):
    run(tmp_path, f"{ROOT}/examples/other_kinds/share.py:Share", shard_size)
    table = rows(tmp_path / "out", "own")
    assert table["input_length"].to_pylist() == [800] * 8 + [1]
    assert table["share"].to_pylist() == [50 / 800, 150 / 800] * 4 + [1]
    assert "length" not in table.schema.names


def test_a_verdict_removes_a_whole_input(tmp_path):
    own(tmp_path, 'Verdict(len(rows) < 2, "alone", value=len(rows), columns={"count": len(rows)})')
    assert rows(tmp_path / "out", "own")["count"].to_pylist() == [8] * 8
    (row,) = ledger(tmp_path / "out", "own").to_pylist()
    assert (row["dpk_source"], row["reason"], row["value"]) == ("b.jsonl", "alone", 1)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ('{"cuont": 1}', "'cuont' is not declared"),
        ("{}", "given no values"),
        ('{"count": [1, 2]}', "2 values for 8 rows"),
        ('{"count": 0.5}', "must hold int64"),
    ],
)
def test_a_wrong_result_is_named(tmp_path, result, message):
    with pytest.raises(BuildFailed, match=message):
        own(tmp_path, result)
