"""Tokenized batches, and exports into a plain folder."""

import json
import string

import pyarrow as pa

from tests.transform_kit import LocalContext, with_identity

END = 1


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
    transform.outline(in_batches(table, rows), context)
    transform.write("shard", in_batches(table, rows), Folder(folder), LocalContext())
    return context.stats


def model(folder, files=(), **spec):
    """A tokenizer with an id for each letter, after <unk> and </s>. `files` are JSON files beside it."""
    vocab = {piece: number for number, piece in enumerate(["<unk>", "</s>", *string.ascii_lowercase, *"</>"])}
    default = {
        "version": "1.0",
        "added_tokens": [added("<unk>", 0), added("</s>", END)],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "BPE", "unk_token": "<unk>", "vocab": vocab, "merges": []},
    }
    files = {"tokenizer.json": default | spec, "tokenizer_config.json": {"eos_token": "</s>"}} | dict(files)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


def added(content, id=None, special=True):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"content": content, "special": special} | flags | ({} if id is None else {"id": id})


def recipe(tokenizer, *steps):
    return {"name": "tokens", "steps": ["documents", {"tokenization": {"tokenizer": tokenizer}}, *steps]}


def prefixes(output):
    return (output / "export/megatron/data_path.txt").read_text().splitlines()
