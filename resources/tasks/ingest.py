"""Inspects inputs, and reads them into the first asset."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from typing import Any, cast

import pyarrow as pa

from resources.catalog import Piece
from resources.manifest import Manifest
from resources.storage import Folder
from resources.tasks.documents import write_documents
from resources.tasks.job import Assignment, Job, Work
from transforms.casts import as_array
from transforms.columns import BATCH_ROWS, POSITION, SOURCE
from transforms.errors import MalformedInput
from transforms.outcome import LEDGER
from transforms.source import InputFile, Inspection, Skipped, Source


@dataclass(frozen=True)
class Finding:
    sha256: str | None
    """Of the whole file. The first part's task takes it."""
    content: Inspection | str
    """What the part holds, or why it is malformed."""


def input_file(folder: Folder, source: str, size: int) -> InputFile:
    return InputFile(source, size, partial(folder.open, source))


def inspect_pieces(job: Job, pieces: Sequence[Piece]) -> list[Finding]:
    return [_inspect(job, piece) for piece in pieces]


def _inspect(job: Job, piece: Piece) -> Finding:
    source: Source = job.transform
    file = input_file(job.inputs, piece.source, piece.record.size)
    sha256 = None
    if piece.part.index == 0:
        with file.open() as stream:
            sha256 = hashlib.file_digest(cast(Any, stream), "sha256").hexdigest()
    try:
        return Finding(sha256, source.inspect(file, piece.part))
    except MalformedInput as error:
        return Finding(sha256, str(error))
    except Exception as error:
        error.add_note(f"in {piece.source}")
        raise


def read_shard(job: Job, task: tuple[Assignment, Sequence[Piece]]) -> Manifest:
    assignment, pieces = task
    errors = {piece.source: piece.record.error for piece in pieces if piece.record.error}
    while True:
        work, known_errors = Work(job, assignment), len(errors)
        with job.store.transaction(assignment.unit) as transaction:
            outcomes = (outcome for piece in pieces for outcome in _read(job, piece, work, errors))
            write_documents(job, assignment.unit, transaction, outcomes, work.manifest)
            # An input that broke off half-way has given rows, so the shard is written again without it.
            if len(errors) == known_errors:
                work.manifest.bytes_in += work.manifest.bytes_out
                return transaction.commit(work.finish())


def _read(
    job: Job, piece: Piece, work: Work, errors: dict[str, str]
) -> Iterator[tuple[pa.Table | None, pa.Table | None]]:
    if piece.source in errors:
        # Every part reports an error that it met itself, but only the first one from the catalog.
        if piece.part.index == 0 or not piece.record.error:
            work.manifest.errors[piece.source] = errors[piece.source]
            work.manifest.rows_in += 1
            skipped = Skipped(piece.part.first_position, "malformed_input", errors[piece.source])
            yield None, _ledger(job, piece, [skipped])
        return
    try:
        yield from _read_whole(job, piece, work)
    except MalformedInput as error:
        errors[piece.source] = str(error)
    except Exception as error:
        error.add_note(f"in {piece.source}")
        raise
    now = job.inputs.stat(piece.source)
    if now is None or now.stamp != piece.record.stamp:
        raise OSError(f"{piece.source} changed while it was being read. Run again once it is complete")


def _read_whole(job: Job, piece: Piece, work: Work) -> Iterator[tuple[pa.Table | None, pa.Table | None]]:
    source: Source = job.transform
    schema = pa.schema([column for column in job.schema if column.name not in (SOURCE, POSITION)])
    items = source.read(input_file(job.inputs, piece.source, piece.record.size), piece.part, schema, work)
    end = piece.part.first_position
    for is_skip, group in groupby(items, lambda item: isinstance(item, Skipped)):
        if is_skip:
            while skips := list(islice(group, BATCH_ROWS)):
                end = max(end, skips[-1].position + 1)
                work.manifest.bytes_in += sum(skip.bytes or 0 for skip in skips)
                yield None, _ledger(job, piece, skips)
        else:
            for table in filter(len, cast(Iterator[pa.Table], group)):
                end = max(end, table[POSITION][-1].as_py() + 1)
                rows = table.append_column(SOURCE, pa.repeat(piece.source, len(table)))
                columns = [as_array(rows[c.name], c.type, c.name) for c in job.schema]
                yield pa.table(columns, schema=job.schema), None
    # Not the count of what was yielded, so that the row balance shows a record that went missing.
    records = piece.record.parts[piece.part.index].records
    work.manifest.rows_in += end - piece.part.first_position if records is None else records


def _ledger(job: Job, piece: Piece, skips: list[Skipped]) -> pa.Table:
    common = {SOURCE: piece.source, "step": job.step.name}
    return pa.Table.from_pylist([vars(skip) | common | {POSITION: skip.position} for skip in skips], LEDGER)
