"""Fuzzes the JSON layouts: `python -m tests.fuzz.fuzz_json -max_total_time=600 -max_len=300`.

Any file is read or refused with a message, alike however it is buffered, and a valid list loses no record.
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["transforms.ingest"]):
    from tests.transforms.ingest.documents_kit import read
    from transforms.errors import MalformedInput, UsageError
    from transforms.ingest._documents import json_cursor

SEEDS = [
    rb'[{"text": "a\"\\", "n": [1.5, {"k": null}]}, {"text": "\ud83d", "m": NaN}]',
    b'["a", null, "b"]',
    b'[["a", 1], ["b", 2]]',
    b'{"version": 1, "data": [{"text": "a"}, {"text": "b"}]}',
    b'{"text": {"0": "a", "7": "b"}, "n": {"0": 1, "7": 2}}',
    b'{"text": ["a", "b"], "n": [1, 2]}',
    b'{"x": {"text": "a"}, "y": {"text": "b"}}',
    b'{"columns": ["text", 0], "index": [4, 5], "data": [["a", 1], ["b", 2]]}',
    b'{\n "text": "a"\n}\n{\n "text": "b"\n}',
    b'{"text": "a"}\n{"text": "b", "o": {}}\n',
]
OPTIONS = [
    {},
    {"max_record_bytes": 20},
    {"json_layout": "columns"},
    {"json_layout": "index"},
    {"records_field": "data"},
    {"string_columns": ["n"]},
]


def outcome(data, buffer_bytes, options):
    json_cursor.BUFFER_BYTES = buffer_bytes
    try:
        found = read(
            {"a.json": data}, 1 + buffer_bytes % 2, text_column="text", require_text=False, **options
        )
    except (MalformedInput, UsageError) as error:
        return type(error)
    return len(found.table) + len(found.skipped), repr(found.table.to_pylist()), found.reasons()


def check(data):
    if not data:
        return
    options, data = OPTIONS[data[0] % len(OPTIONS)], data[1:]
    whole = outcome(data, 1 << 20, options)
    piecemeal = outcome(data, 3, options)
    # Which of two faults is met first depends on the buffer.
    assert whole == piecemeal or not (isinstance(whole, tuple) or isinstance(piecemeal, tuple))
    try:
        value = json.loads(data.decode())
    except (ValueError, RecursionError):
        return
    assert whole is not json_cursor.DamagedJson or b"columns" in data or "json_layout" in options
    if isinstance(value, list) and isinstance(whole, tuple):
        assert whole[0] == len(value)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_bytes(b"\0" + seed)
        atheris.Setup([*sys.argv, corpus], check)
        atheris.Fuzz()
