"""The kind that works on inputs: it inspects them, and reads them into the first asset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice

import pyarrow as pa

from resources.digests import digest
from resources.inputs.folders import input_file, present_info, sha256_of
from resources.kinds.kind import Kind
from resources.planning.dependencies import FACT, OWN, Dependency, Place, Product, Scope, Shape
from resources.runtimes.base import Failure
from resources.store.catalog import Catalog, Piece
from resources.store.manifest import Manifest, Stage
from resources.tasks.documents import Outcome, write_documents
from resources.tasks.driver import Driver, Tasks
from resources.tasks.setup import StepSetup, UnitContext
from resources.tasks.workers import Workers
from transforms.casts import as_array
from transforms.columns import BATCH_ROWS, POSITION, SOURCE
from transforms.errors import MalformedInput
from transforms.outcome import LEDGER
from transforms.source import InputFile, Inspection, Skipped, Source


class SourceKind(Kind):
    def shape(self, place: Place) -> Shape:
        causes = OWN | {"schema": FACT, "input": Dependency(Scope.INPUTS)}
        return Shape(Product.DOCUMENTS, {Stage.SHARD: causes})

    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> None:
        driver.run(read_shard, tasks, lambda shard: (driver.plan.shards[shard],))


@dataclass(frozen=True)
class Finding:
    sha256: str | None
    """Of the whole file. The first part's task takes it."""
    content: Inspection | str
    """What the part holds, or why it is malformed."""


def inspect(catalog: Catalog, setup: StepSetup, workers: Workers) -> dict[str, Failure]:
    """Digest and inspect the inputs that are new to the catalog. Returns the shards that failed."""
    unknown = {
        shard: new
        for shard, pieces in catalog.shards().items()
        if (new := [p for p in pieces if not p.record.sha256 and p.record.origin == setup.step.origin])
    }
    failures: dict[str, Failure] = {}
    findings: dict[str, dict[int, Finding]] = {}
    for shard, result in workers.run(setup.step, partial(inspect_pieces, setup), unknown, label="inputs"):
        if isinstance(result, Failure):
            failures[shard] = result
            continue
        for piece, finding in zip(unknown[shard], result, strict=True):
            parts = findings.setdefault(piece.source, {})
            parts[piece.part.index] = finding
            if len(parts) == len(piece.record.shards):
                assert parts[0].sha256
                catalog.remember(piece.source, parts[0].sha256, [parts[i].content for i in sorted(parts)])
    catalog.drop_unused()
    return failures


def inspect_pieces(setup: StepSetup, pieces: Sequence[Piece]) -> list[Finding]:
    return [_inspect(setup, piece) for piece in pieces]


def _file(setup: StepSetup, piece: Piece) -> InputFile:
    return input_file(setup.inputs[piece.record.origin], piece.path, piece.record.size, piece.record.folder)


def _inspect(setup: StepSetup, piece: Piece) -> Finding:
    source: Source = setup.transform
    file = _file(setup, piece)
    content: Inspection | str
    try:
        content = source.inspect(file, piece.part)
    except MalformedInput as error:
        content = str(error)
    except Exception as error:
        error.add_note(f"in {piece.source}")
        raise
    if piece.part.index:
        return Finding(None, content)
    if piece.part.count > len(piece.record.shards):  # A trial does not read a large file just to name it.
        return Finding(digest(piece.record.stamp), content)
    return Finding((None if isinstance(content, str) else content.sha256) or sha256_of(file), content)


def read_shard(context: UnitContext, pieces: Sequence[Piece]) -> None:
    errors = {piece.source: piece.record.error for piece in pieces if piece.record.error}
    known_errors = -1
    # An input that broke off half-way has given rows, so the shard is written again without it.
    while known_errors < len(errors):
        known_errors = len(errors)
        context.begin()
        write_documents(context, (outcome for piece in pieces for outcome in _read(context, piece, errors)))
    context.manifest.bytes_in += context.manifest.bytes_out


def _read(context: UnitContext, piece: Piece, errors: dict[str, str]) -> Iterator[Outcome]:
    setup = context.setup
    if piece.source in errors:
        # Every part reports an error that it met itself, but only the first one from the catalog.
        if piece.part.index == 0 or not piece.record.error:
            context.manifest.errors[piece.source] = errors[piece.source]
            context.manifest.rows_in += 1
            skipped = Skipped(piece.part.first_position, "malformed_input", errors[piece.source])
            yield None, _ledger(setup, piece, [skipped])
        return
    try:
        yield from _read_whole(setup, piece, context)
    except MalformedInput as error:
        errors[piece.source] = str(error)
    except Exception as error:
        error.add_note(f"in {piece.source}")
        raise
    now = present_info(setup.inputs[piece.record.origin], piece.path, piece.record.folder)
    if now is None or now.stamp != piece.record.stamp:
        raise OSError(f"{piece.source} changed while it was being read. Run again once it is complete")


def _read_whole(setup: StepSetup, piece: Piece, context: UnitContext) -> Iterator[Outcome]:
    schema = pa.schema([column for column in setup.schema if column.name not in (SOURCE, POSITION)])
    items = context.transform.read(_file(setup, piece), piece.part, schema, context)
    if head := piece.record.head:
        items = _first(items, head.documents, context.manifest)
    end = piece.part.first_position
    for is_skip, group in groupby(items, lambda item: isinstance(item, Skipped)):
        if is_skip:
            while skips := list(islice(group, BATCH_ROWS)):
                end = max(end, skips[-1].position + 1)
                context.manifest.bytes_in += sum(skip.bytes or 0 for skip in skips)
                _name_damage(context.manifest, piece.source, skips)
                yield None, _ledger(setup, piece, skips)
        else:
            for table in (table for table in group if len(table)):
                end = max(end, table[POSITION][-1].as_py() + 1)
                rows = table.append_column(SOURCE, pa.repeat(piece.source, len(table)))
                columns = [as_array(rows[c.name], c.type, c.name) for c in setup.schema]
                yield pa.table(columns, schema=setup.schema), None
    # Not the count of what was yielded, so that the row balance shows a record that went missing.
    records = piece.record.parts[piece.part.index].records
    if not head:
        context.manifest.rows_in += end - piece.part.first_position if records is None else records


def _first(
    items: Iterator[pa.Table | Skipped], documents: int, manifest: Manifest
) -> Iterator[pa.Table | Skipped]:
    for item in items:
        if isinstance(item, Skipped):
            manifest.rows_in += 1
            yield item
            continue
        manifest.rows_in += min(documents, len(item))
        yield item.slice(0, documents)
        if (documents := documents - len(item)) <= 0:
            return


def _name_damage(manifest: Manifest, source: str, skips: list[Skipped]) -> None:
    for skip in (skip for skip in skips if skip.fails_run):
        if source not in manifest.errors:
            manifest.partly_read.append(source)
        manifest.errors[source] = skip.detail or skip.reason


def _ledger(setup: StepSetup, piece: Piece, skips: list[Skipped]) -> pa.Table:
    common = {SOURCE: piece.source, "step": setup.step.name}
    return pa.Table.from_pylist([vars(skip) | common | {POSITION: skip.position} for skip in skips], LEDGER)
