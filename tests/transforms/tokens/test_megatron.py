import struct
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pytest

from tests.transforms.tokens.export_kit import export, tokenized
from transforms.errors import UsageError
from transforms.tokens._pairs import Pairing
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


def test_a_document_that_the_tokenizer_ended_is_not_ended_again(tmp_path):
    stats = export(Megatron(), tokenized([[5, 2], [], [6], [2]], eod_id=2), tmp_path, rows=4)
    assert np.fromfile(tmp_path / "shard.bin", "<u2").tolist() == [5, 2, 2, 6, 2, 2]
    assert stats == {"tokens_in": 4, "tokens_out": 4, "eod_tokens": 2}


def serves(lengths, split, sequence_length):
    """Megatron's arithmetic."""
    cuts = [round(cut * len(lengths)) for cut in np.cumsum([0, *np.divide(split, sum(split))])]
    return all(lengths[start:end].sum() > sequence_length for start, end in pairwise(cuts))


def random_shards(seed, count):
    random = np.random.default_rng(seed)
    kinds = [(3, 12), (40, 2), (900, 5), (4000, 6), (20_000, 6), (20_000, 2)]  # Documents, log of length.
    return {
        f"s{number}": random.lognormal(size, 1, documents + number).astype(np.int32) + 1
        for number, (documents, size) in enumerate(random.choice(kinds, count))
    }


@pytest.mark.parametrize("seed", range(10))
def test_every_pair_serves_the_usual_splits(seed):
    shards = random_shards(seed, 40)
    pairs = Pairing(shards, 2048, 0.001).pairs()
    assert len(pairs) > 1 and sorted(chain(*pairs)) == sorted(shards)
    for pair in pairs:
        lengths = np.concatenate([shards[shard] for shard in pair])
        for split in (98, 1, 1), (949, 50, 1), (969, 30, 1), (998, 1, 1), (990, 5, 5), (99, 1), (8, 1, 1):
            assert serves(lengths, split, 2048)


def test_one_more_shard_leaves_most_pairs_alone():
    shards = {f"s{number}": np.full(1000, 3000) for number in range(200)}
    before = Pairing(shards, 8192, 0.001).pairs()
    after = Pairing(shards | {"a": np.full(1000, 3000)}, 8192, 0.001).pairs()
    assert len(before) > 40 and len([pair for pair in after if pair not in before]) < 8


@pytest.mark.parametrize("tiny", ["a", "z"])
def test_in_a_small_corpus_short_documents_do_not_come_last(tiny):
    assert Pairing({"m": np.full(1000, 600), tiny: np.full(100, 9)}, 8192, 0.001).pairs() == [[tiny, "m"]]


@pytest.mark.parametrize("mark", ["\n", "\r", "\u2028"])
def test_a_line_break_in_the_path_is_refused(mark):
    with pytest.raises(UsageError, match="no line break"):
        Megatron().listings([f"/o{mark}x/a.idx"])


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
