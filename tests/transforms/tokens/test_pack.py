from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.transform_kit import LocalContext
from tests.transforms.tokens.export_kit import in_batches, tokenized
from transforms.errors import UsageError
from transforms.tokens.pack import Pack


def pack(documents, rows=2, **options):
    transform, table, context = Pack(**options), tokenized(documents), LocalContext()
    tables = list(transform.regroup(in_batches(table, rows), context))
    assert all(found.schema.equals(transform.output_schema(table.schema)) for found in tables)
    return [row for found in tables for row in found.to_pylist()], context.stats


def piece(position, start, length, offset):
    identity = {"dpk_source": "input", "dpk_position": position}
    return identity | {"start": start, "length": length, "document_offset": offset}


def test_a_long_document_goes_on_in_the_next_sequences():
    sequences, stats = pack([[1], [2, 3, 4, 5, 6, 7, 8]], sequence_length=4, pad_id=99)
    assert [row.pop("labels") for row in sequences] == [[1, 0, 2, 3], [4, 5, 6, 7], [8, 0, -100, -100]]
    assert [row.pop("attention_mask") for row in sequences] == [[1] * 4, [1] * 4, [1, 1, 0, 0]]
    assert sequences == [
        {"input_ids": [1, 0, 2, 3], "token_count": 4, "documents": [piece(0, 0, 2, 0), piece(1, 2, 2, 0)]},
        {"input_ids": [4, 5, 6, 7], "token_count": 4, "documents": [piece(1, 0, 4, 2)]},
        {"input_ids": [8, 0, 99, 99], "token_count": 2, "documents": [piece(1, 0, 2, 6)]},
    ]
    assert stats == {"tokens_in": 8, "tokens_out": 8, "eod_tokens": 2, "padding_tokens": 2, "sequences": 3}


@given(
    documents=st.lists(st.none() | st.lists(st.integers(1, 99), max_size=20), max_size=12),
    length=st.integers(1, 9),
    rows=st.integers(1, 5),
)
def test_equals_cutting_a_plain_list(documents, length, rows):
    stream = [
        (token, position, offset)
        for position, tokens in enumerate(documents)
        for offset, token in enumerate([*(tokens or []), 0])
    ]
    expected = []
    for cut in range(0, len(stream), length):
        part, pieces = stream[cut : cut + length], []
        for position, run in groupby(part, lambda entry: entry[1]):
            run = list(run)
            pieces.append(piece(position, part.index(run[0]), len(run), run[0][2]))
        ids, padding = [entry[0] for entry in part], length - len(part)
        expected.append(
            {
                "input_ids": ids + [0] * padding,
                "attention_mask": [1] * len(ids) + [0] * padding,
                "labels": ids + [-100] * padding,
                "token_count": len(ids),
                "documents": pieces,
            }
        )
    sequences, stats = pack(documents, rows, sequence_length=length)
    assert sequences == expected
    assert stats["tokens_in"] == stats["tokens_out"] == len(stream) - len(documents)
    assert stats["tokens_out"] + stats["eod_tokens"] + stats["padding_tokens"] == length * len(sequences)


def test_a_document_that_the_tokenizer_ended_is_not_ended_again():
    (sequence,), stats = pack([[5, 0], [6]], sequence_length=4)
    assert sequence["input_ids"] == [5, 0, 6, 0]
    assert (stats["tokens_in"], stats["tokens_out"], stats["eod_tokens"]) == (3, 3, 1)


def test_a_lost_sequence_upsets_the_balance(monkeypatch):
    complete = Pack.sequences
    monkeypatch.setattr(Pack, "sequences", lambda *arguments: iter(list(complete(*arguments))[:-1]))
    _, stats = pack([[1, 2, 3, 4, 5]], sequence_length=4)
    assert stats["tokens_out"] < stats["tokens_in"]


def test_a_padding_id_outside_the_vocabulary_is_refused():
    with pytest.raises(UsageError, match="pad_id is 100"):
        Pack(pad_id=100).output_schema(tokenized([]).schema)
