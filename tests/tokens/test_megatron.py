import struct

import numpy as np
import pyarrow as pa
import pytest

from tests.tokens.export_kit import export, tokenized
from transforms.errors import UsageError
from transforms.tokens.megatron import Megatron


def test_each_row_is_one_sequence_even_without_tokens(tmp_path):
    stats = export(Megatron(), tokenized([[5, 6, 7], [], None, [9]], eod_id=2), tmp_path)
    assert np.fromfile(tmp_path / "shard.bin", "<u2").tolist() == [5, 6, 7, 2, 2, 2, 9, 2]
    assert (tmp_path / "shard.idx").read_bytes() == b"MMIDIDX\0\0" + struct.pack(
        "<QBQQ4i4q5q", 1, 8, 4, 5, *[4, 1, 1, 2], *[0, 8, 10, 12], *range(5)
    )
    assert stats == {"tokens_in": 4, "tokens_out": 4, "eod_tokens": 4}


@pytest.mark.parametrize(("vocab_size", "dtype"), [(65_499, "<u2"), (65_500, "<i4"), (250_002, "<i4")])
def test_the_width_follows_the_vocabulary(tmp_path, vocab_size, dtype):
    export(Megatron(eod_id=1), tokenized([[vocab_size - 1]], vocab_size), tmp_path)
    assert np.fromfile(tmp_path / "shard.bin", dtype).tolist() == [vocab_size - 1, 1]


def test_an_empty_shard_gives_no_file(tmp_path):
    export(Megatron(), tokenized([]), tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_listing_names_each_pair_once():
    files = ["/out/b.bin", "/out/b.idx", "/out/a.idx.idx", "/out/a.idx.bin"]
    assert Megatron().listings(files) == {"data_path.txt": "/out/a.idx\n/out/b\n"}


@pytest.mark.parametrize("stray", [-1, 100, 70_000])
def test_an_id_outside_the_vocabulary_is_not_wrapped_around(tmp_path, stray):
    with pytest.raises(ValueError, match="vocabulary of 100"):
        export(Megatron(), tokenized([[stray]]), tmp_path)


@pytest.mark.parametrize(
    ("options", "schema", "message"),
    [
        ({}, pa.schema([("contents", pa.string())]), "`tokenization`"),
        ({}, pa.schema([("tokens", pa.list_(pa.int64()))]), "`tokenization`"),
        ({}, tokenized([], eod_id=None).schema, "Choose one with `eod_id`"),
        ({"eod_id": 100}, tokenized([]).schema, "ends at 99"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(options, schema, message):
    with pytest.raises(UsageError, match=message):
        Megatron(**options).output_schema(schema)
