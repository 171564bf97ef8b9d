"""Runs the `documents` source over files held in memory, as the engine does."""

import io
import json
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from tests.transform_kit import LocalContext, input_file
from transforms.ingest.documents import Documents
from transforms.source import Inspection, Part, Skipped


@dataclass
class Read:
    table: pa.Table
    skipped: list[Skipped]
    notes: str

    def __getitem__(self, column):
        return self.table[column].to_pylist()

    def records(self):
        return self.table.drop_columns("dpk_position").to_pylist(maps_as_pydicts="strict")

    def reasons(self):
        return [(skip.position, skip.reason) for skip in self.skipped]


def read(files, parts=1, **options):
    source = Documents(**options)
    inputs = {path: input_file(path, data) for path, data in files.items()}
    inspections = {}
    for path, file in inputs.items():
        assert source.accepts(path)
        count = min(parts, source.measure(file).max_parts)
        inspections[path] = [stored(source.inspect(file, Part(index, count))) for index in range(count)]
    schema = source.merge_schemas(inspections)
    tables, skipped = [schema.append(pa.field("dpk_position", pa.int64())).empty_table()], []
    context = LocalContext()
    for path, found in inspections.items():
        for index, inspection in enumerate(found):
            part = Part(index, len(found), sum(earlier.span for earlier in found[:index]))
            items = list(source.read(inputs[path], part, schema, context))
            tables += [item for item in items if not isinstance(item, Skipped)]
            skipped += [item for item in items if isinstance(item, Skipped)]
            assert sum(1 if isinstance(item, Skipped) else len(item) for item in items) == inspection.records
    # Whatever the source gives must survive being stored.
    table = pq.ParquetFile(io.BytesIO(parquet(pa.concat_tables(tables))), pre_buffer=False).read(
        use_threads=False
    )
    return Read(table, skipped, " ".join(dict.fromkeys(context.notes)))


def stored(inspection):
    """As it comes back from the catalog."""
    return Inspection(**vars(inspection) | {"notes": json.loads(json.dumps(inspection.notes))})


def jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(table), sink, **options)
    return sink.getvalue()


def arrow(table, new=pa.ipc.new_stream):
    sink = io.BytesIO()
    with new(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
