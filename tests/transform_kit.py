"""Runs one transform in this process, with no store."""

import io
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pytest

from transforms.columns import POSITION, SOURCE
from transforms.outcome import carry_out, follow_text
from transforms.source import InputFile

ROOT = Path(__file__).parent.parent


def conformance(path):
    """A file or folder of the other tools' recorded results; skips the test where they are absent."""
    found = ROOT.parent / "shared" / "conformance" / path
    if not found.exists():
        pytest.skip(f"needs the conformance data ({path}) beside the checkout")
    return found


def program(name):
    """A system program from `.tools/bin` or PATH; skips the test where it is absent."""
    found = shutil.which(name, path=ROOT / ".tools" / "bin") or shutil.which(name)
    if not found:
        pytest.skip(f"needs the program {name}")
    return found


class LocalContext:
    def __init__(self, folder="."):
        self.folder, self.stats, self.numbers = Path(folder), Counter(), {}
        self.notes = []

    def note(self, message):
        self.notes.append(message)

    def count(self, name, amount=1):
        self.stats[name] += amount

    def locate(self, path, source):
        return str(((self.folder / source).parent / path).absolute())

    def open(self, path, source):
        return Path(self.locate(path, source)).open("rb")

    def input_number(self, source):
        return self.numbers.setdefault(source, len(self.numbers))


@dataclass
class Applied:
    rows: pa.Table
    ledger: pa.Table
    stats: Counter


def with_identity(table, source="input"):
    table = pa.table(table)
    positions = pa.array(range(len(table)), pa.int64())
    return table.append_column(SOURCE, pa.repeat(source, len(table))).append_column(POSITION, positions)


def apply(transform, table, folder="."):
    """An annotator, mapper or filter over one table (or dict of columns)."""
    batch, context = with_identity(table), LocalContext(folder)
    schema = transform.output_schema(batch.schema)
    verdict = follow_text(transform.apply(batch, context), batch, transform.text_column, context)
    rows, ledger = carry_out(verdict, batch, schema, "step", transform.text_column)
    return Applied(rows, ledger, context.stats)


def input_file(path, data):
    return InputFile(path, len(data), lambda: io.BytesIO(data))
