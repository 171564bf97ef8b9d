"""A record over the limit costs one row, and memory follows the data, not its shape."""

import gzip
import json
import tracemalloc

import pyarrow as pa
import pytest

from tests.transform_kit import LocalContext, input_file
from tests.transforms.ingest.documents_kit import arrow, jsonl, parquet, read
from transforms.columns import BATCH_BYTES
from transforms.errors import UsageError
from transforms.ingest._documents import csv_rows
from transforms.ingest.documents import Documents
from transforms.source import Part


def dumped(value):
    return json.dumps(value, ensure_ascii=False).encode()


def records(texts):
    return [{"contents": text} for text in texts]


WRITERS = {
    "lines.jsonl": lambda texts: jsonl(*records(texts)),
    "list.json": lambda texts: dumped(records(texts)),
    "wrapped.json": lambda texts: dumped({"data": records(texts)}),
    "columns.json": lambda texts: dumped({"contents": texts}),
    "a.csv": lambda texts: "".join(f'1,"{text}"\n' for text in ["contents", *texts]).encode(),
    "a.parquet": lambda texts: parquet({"contents": texts}),
    "a.arrow": lambda texts: arrow(pa.table({"contents": texts})),
    "views.arrow": lambda texts: arrow(pa.table({"contents": pa.array(texts, pa.string_view())})),
    "nested.parquet": lambda texts: parquet(
        {"contents": [text[:5] for text in texts], "more": [[{"part": text}] for text in texts]}
    ),
}


@pytest.mark.parametrize(
    "large", ["語" * 400, "x" * 1100 + "\nDear Anna, hello\nend", "a line\n" * 200], ids=len
)
@pytest.mark.parametrize("name", WRITERS)
def test_the_limit_holds_in_bytes_and_costs_one_row(name, large):
    found = read({name: WRITERS[name](["first", large, "third"])}, max_record_bytes=1000)
    assert (found["contents"], found["dpk_position"]) == (["first", "third"], [0, 2])
    assert found.reasons() == [(1, "too_large")]


def test_rows_between_two_stray_quotes_are_not_taken_for_one_over_the_limit():
    texts = ['"Wait.', *["Late."] * 20, 'Come."']
    data = "".join(f"1\t{text}\n" for text in ["contents", *texts]).encode()
    assert read({"a.tsv": data}, max_record_bytes=100)["contents"] == texts


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_a_record_of_just_the_limit_is_read(ending):
    files = {
        "a.jsonl": f'{{"contents":"abcde"}}{ending}'.encode(),
        "b.csv": f"contents\n{'é' * 10}{ending}".encode(),
    }
    assert (len(read(files, max_record_bytes=20).table), len(read(files, max_record_bytes=19).table)) == (
        2,
        0,
    )


@pytest.mark.parametrize("buffer_bytes", [1, 2, 3])
@pytest.mark.parametrize(("quoting", "quote"), [(True, '""'), ("backslash", '\\"'), ("escaped", '\\"')])
def test_the_end_of_a_large_csv_row_is_found_across_buffers(monkeypatch, buffer_bytes, quoting, quote):
    monkeypatch.setattr(csv_rows, "BUFFER_BYTES", buffer_bytes)
    data = f'id,contents\n{"x" * 30} 5" disk,"{quote}\n9,{quote}z\n"\n1,a\n'
    found = read({"a.csv": data.encode()}, max_record_bytes=20, quoting=quoting)
    assert (found["contents"], found.reasons()) == (["a"], [(0, "too_large")])


@pytest.mark.parametrize("name", ["lines.jsonl", "list.json", "wrapped.json", "a.csv"])
def test_a_record_over_the_limit_is_never_held(name):
    before, after = WRITERS[name](["first", "@", "third"]).split(b"@")
    data = gzip.compress(before) + gzip.compress(b"x" * 1_000_000) * 40 + gzip.compress(after)
    tracemalloc.start()
    try:
        found = read({f"{name}.gz": data}, max_record_bytes=1000)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert found["contents"] == ["first", "third"] and peak < 20_000_000


def batch_sizes(name, data, schema=None):
    """Each batch's bytes, and the most that Arrow held at any of them."""
    source, file = Documents(), input_file(name, data)
    schema = schema or source.merge_schemas({name: [source.inspect(file, Part())]})
    before = pa.total_allocated_bytes()
    found = [
        (t.nbytes, pa.total_allocated_bytes() - before)
        for t in source.read(file, Part(), schema, LocalContext())
    ]
    return [size for size, _ in found], max(held for _, held in found)


@pytest.mark.parametrize("short", [400, 20_000])
@pytest.mark.parametrize("name", ["plain.parquet", "dictionary.parquet", "a.arrow"])
def test_a_long_text_that_is_stored_once_is_spelled_out_a_batch_at_a_time(name, short):
    texts = pa.DictionaryArray.from_arrays([0] * short + [1] * 300, ["short", "x" * 1_000_000])
    table = pa.table({"contents": texts})
    data = arrow(table) if name == "a.arrow" else parquet(table, store_schema=name != "plain.parquet")
    sizes, held = batch_sizes(name, data)
    assert sum(sizes) > 300_000_000 and max(sizes) < 1.1 * BATCH_BYTES and held < 150_000_000


def sparse(rows, keys):
    return jsonl(
        *({"contents": "a", "spans": [{f"k{(n + m) % keys}": 1} for m in range(10)]} for n in range(rows))
    )


def test_sparse_json_comes_in_small_batches_or_is_refused_with_the_way_out():
    sizes, _ = batch_sizes("a.jsonl", sparse(1500, 300))
    assert sum(sizes) > 4 * BATCH_BYTES and max(sizes) < 1.1 * BATCH_BYTES
    files = {"a.jsonl": sparse(4000, 600)}
    for parts in (1, 3):
        with pytest.raises(UsageError, match=r"`string_columns` to \[spans\]"):
            read(files, parts)
    assert read(files, string_columns=["spans"])["spans"][0].startswith('[{"k0":1},')


@pytest.mark.parametrize("name", ["lines.jsonl", "a.csv", "a.parquet"])
def test_other_inputs_columns_do_not_make_a_batch_large(name):
    schema = pa.schema([("contents", pa.string()), *((f"c{number}", pa.int64()) for number in range(500))])
    sizes, _ = batch_sizes(name, WRITERS[name](["a"] * 5000), schema)
    assert max(sizes) < 1.1 * BATCH_BYTES
