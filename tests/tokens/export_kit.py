"""Tokenized batches, and exports into a plain folder."""

import pyarrow as pa

from tests.transform_kit import LocalContext, with_identity


class Folder:
    def __init__(self, path):
        self.path = path

    def create(self, name):
        return self.path / name


def tokenized(documents, vocab_size=100, eod_id=0):
    metadata = {"tokenizer": "test", "vocab_size": str(vocab_size)}
    if eod_id is not None:
        metadata["eod_id"] = str(eod_id)
    schema = pa.schema([pa.field("tokens", pa.list_(pa.int64()), metadata=metadata)])
    return with_identity(pa.table({"tokens": documents}, schema))


def in_batches(table, rows):
    return (table.slice(start, rows) for start in range(0, len(table), rows))


def export(transform, table, folder, rows=2):
    context = LocalContext()
    transform.write("shard", in_batches(table, rows), Folder(folder), context)
    return context.stats
