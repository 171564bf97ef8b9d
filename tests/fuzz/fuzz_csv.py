"""Fuzzes the CSV reader: `python -m tests.fuzz.fuzz_csv -max_total_time=600 -max_len=200`.

Any file is read or refused with a message, and a row over the limit changes no other row.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["transforms.ingest"]):
    from tests.transforms.ingest.documents_kit import read
    from transforms.errors import MalformedInput, UsageError
    from transforms.ingest._documents import csv_rows

SEEDS = [
    b'id,text\n1,"a ""b""\nc, and more"\n2,d\n',
    b'id,text\r\n1,"a \\"b\\" and \\\\ more"\r\n2,c\\d\r\n',
    b'id\ttext\n1\t"a long way\n2\tb"\n3\tc "d"\n',
    b'Title;;\n\nid; text; n\n1; "a;b and more"; 2\n',
    b'id,text\n1,a\\, \\"long\\" one\\\nb\n2,c\\\\\n',
    b"sep=|\n|text\n0|a\n",
]
QUOTINGS = [None, True, False, "backslash", "escaped"]


def outcome(name, data, **options):
    try:
        return read({name: data}, text_column="text", require_text=False, **options)
    except (MalformedInput, UsageError):
        return None


def check(data):
    if not data:
        return
    name, quoting = "a.tsv" if data[0] & 128 else "a.csv", QUOTINGS[data[0] % 5]
    csv_rows.BUFFER_BYTES = 1 + (data[0] >> 3) % 4
    whole, limited = (outcome(name, data[1:], quoting=quoting, max_record_bytes=size) for size in (9999, 12))
    if quoting is not None and whole and not whole.skipped:
        # A blank row over the limit is not known to be blank, so it takes a position.
        rest = iter(whole.table.select(limited.table.schema.names[:-1]).to_pylist())
        assert all(row in rest for row in limited.records())
        assert len(limited.table) + len(limited.skipped) >= len(whole.table)
        assert all(skip.reason == "too_large" for skip in limited.skipped)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS * 10):
            Path(corpus, str(number)).write_bytes(bytes([number // len(SEEDS) * 26]) + seed)
        atheris.Setup([*sys.argv, corpus], check)
        atheris.Fuzz()
