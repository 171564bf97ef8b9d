import pytest

from tests.pipeline_kit import build, ledger, rows

LINES = """
import pyarrow as pa
from dpk_assets import Extent, Inspection, Skipped, Source

SCHEMA = pa.schema([("contents", pa.string())])


class Lines(Source):
    def accepts(self, path):
        return True

    def measure(self, file):
        return Extent(file.size, 3)

    def inspect(self, file, part):
        return Inspection(SCHEMA, span=3 // part.count)

    def merge_schemas(self, inputs):
        return SCHEMA

    def read(self, file, part, schema, context):
        with file.open() as stream:
            lines = stream.read().decode().split()
        for position in range(part.first_position, part.first_position + 3 // part.count):
            if lines[position] == "bad":
                yield Skipped(position, "corrupt", "a record is cut short", fails_run=True)
            else:
                yield pa.table({"contents": [lines[position]], "dpk_position": [position]})
"""


@pytest.mark.parametrize("shard_size", [4, 1000], ids=["split", "whole"])
def test_a_source_can_keep_the_sound_records_of_a_damaged_input(tmp_path, shard_size):
    (tmp_path / "lines.py").write_text(LINES)
    (tmp_path / "a.txt").write_text("one bad two\n")
    recipe, out = {"steps": [f"{tmp_path}/lines.py:Lines"]}, tmp_path / "out"
    for _ in range(2):
        summary = build(recipe, tmp_path / "a.txt", out, shard_size=shard_size)
        assert [(e.source, e.message) for e in summary.errors] == [("a.txt", "a record is cut short")]
    assert summary["lines"].shards_reused == (3 if shard_size == 4 else 1)
    assert rows(out, "lines")["contents"].to_pylist() == ["one", "two"]
    assert ledger(out, "lines")["reason"].to_pylist() == ["corrupt"]
