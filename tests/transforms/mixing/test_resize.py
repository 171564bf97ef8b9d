import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpk_assets.recipe.loading import load_recipe
from tests.pipeline_kit import build, rows, write_texts
from transforms.errors import UsageError

KIB = 1 / 1024


@pytest.mark.parametrize(
    ("options", "lengths"),
    [
        ({"max_rows_per_table": 3, "max_mbytes_per_table": -1}, [3, 3, 1]),
        ({"max_mbytes_per_table": KIB, "size_type": "memory"}, [2, 1, 1, 2, 1]),
        ({"max_mbytes_per_table": KIB}, [3, 1, 3]),
    ],
)
def test_files_are_filled_in_corpus_order_at_any_shard_size(tmp_path, options, lengths):
    write_texts(tmp_path / "in/a.jsonl", ["a" * 400, "b" * 400, "c" * 400, "d" * 3000])
    write_texts(tmp_path / "in/b/c.jsonl", ["e" * 400, "f" * 400, "g" * 400])
    for name, size in (("small", 500), ("out", "1MB")):
        build("resize", tmp_path / "in", tmp_path / name, options={"resize": options}, shard_size=size)
    small, files = (sorted((tmp_path / name).glob("export/resize/*")) for name in ("small", "out"))
    tables = [pq.read_table(file) for file in files]
    assert [len(table) for table in tables] == lengths
    assert pa.concat_tables(tables).equals(rows(tmp_path / "out", "documents"))
    assert [file.read_bytes() for file in small] == [file.read_bytes() for file in files]


@pytest.mark.parametrize("options", [{}, {"max_rows_per_table": 3, "max_mbytes_per_table": 1}])
def test_it_takes_one_limit(options):
    with pytest.raises(UsageError, match="give either"):
        load_recipe("resize", {"resize": options})
