import posixpath
from collections.abc import Iterator
from itertools import islice
from typing import Any, ClassVar, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import NonNegativeInt

from transforms.base import Context
from transforms.columns import CHUNK, IDENTITY, POSITION, SOURCE, is_text
from transforms.errors import UsageError
from transforms.export import Asset, CorpusExport, Files
from transforms.general._json_values import encode_lines, json_rows
from transforms.general._presentation import STATS, Finder, Presenter
from transforms.general._relocation import USUAL_COLUMNS, Relocator

Row: TypeAlias = dict[str, Any]


class DataJuicerTrace(CorpusExport):
    """Writes examples of what each step before it changed or removed, as Data-Juicer's tracer does."""

    version: ClassVar[int] = 2

    work_dir: str | None = None
    """Another folder or URL for the `trace` folder."""
    op_list_to_trace: list[str] = []
    """The steps to trace. By default, all."""
    trace_num: NonNegativeInt = 10
    """The most examples for each step."""
    trace_keys: list[str] = []
    """Columns to show beside a changed text."""

    def needs(self) -> list[str]:
        return self.trace_keys

    def destination(self) -> str | None:
        return self.work_dir and posixpath.join(self.work_dir, "trace")

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        if CHUNK in schema.names:
            raise UsageError(
                "it cannot follow documents through a step that splits them. Put it before that."
            )

    def write(self, asset: Asset, files: Files, context: Context) -> None:
        relocate = Relocator(USUAL_COLUMNS, asset.schema, files.location, context)
        while parent := asset.parent:
            if self.trace_num and asset.name in (self.op_list_to_trace or [asset.name]):
                kind, examples = self._examples(asset, parent, relocate)
                if examples:
                    files.create(f"{kind}-{asset.name}.jsonl").write_bytes(encode_lines(examples))
                    context.count("files")
            asset = parent

    def _examples(self, asset: Asset, parent: Asset, relocate: Relocator) -> tuple[str, list[Row]]:
        removed = list(islice(_distinct_removals(asset), self.trace_num))
        if not removed:
            return "sample_trace", list(islice(self._changes(asset, parent, relocate), self.trace_num))
        if duplicates := [entry for entry in removed if entry["kept_source"] is not None]:
            pairs = [(_kept(entry), _own(entry)) for entry in duplicates]
            rows = self._rows(parent, [identity for pair in pairs for identity in pair], relocate)
            return "duplicate", [{"dup1": rows[kept], "dup2": rows[copy]} for kept, copy in pairs]
        rows = self._rows(parent, [_own(entry) for entry in removed], relocate)
        for entry in removed:
            row, measure = rows[_own(entry)], entry["measure"]
            row[STATS] = row.get(STATS) or {}
            if measure in asset.schema.names:
                row[STATS][measure] = _as_statistic(entry["value"], asset.schema.field(measure).type)
        return "sample_trace", [rows[_own(entry)] for entry in removed]

    def _rows(
        self, asset: Asset, wanted: list[tuple[str, int]], relocate: Relocator
    ) -> dict[tuple[str, int], Row]:
        in_order = sorted(set(wanted))
        found = Finder(asset.batches()).find(pa.table(list(zip(*in_order, strict=True)), schema=IDENTITY))
        return dict(zip(in_order, json_rows(Presenter(asset)(relocate(found))), strict=True))

    def _changes(self, asset: Asset, parent: Asset, relocate: Relocator) -> Iterator[Row]:
        # A step that adds columns is no mapper, and is not worth a pass over the data.
        if asset.schema != parent.schema:
            return
        texts = [column.name for column in asset.schema if is_text(column.type) and column.name != SOURCE]
        shown = [key for key in self.trace_keys if key in asset.schema.names]
        originals = Finder(parent.batches([*texts, *shown]))
        for after in asset.batches(texts):
            before = originals.find(after)
            for name in texts:
                differs = pc.not_equal(before[name], after[name])
                old, new = (rows.filter(differs)[: self.trace_num] for rows in (before, after))
                beside = relocate(old)
                change = {"original_text": old[name], "processed_text": new[name]}
                yield from json_rows(pa.table({key: beside[key] for key in shown} | change))


def _own(entry: Row) -> tuple[str, int]:
    return entry[SOURCE], entry[POSITION]


def _kept(entry: Row) -> tuple[str, int]:
    return entry["kept_source"], entry["kept_position"]


def _distinct_removals(asset: Asset) -> Iterator[Row]:
    """Ledger rows, with only the first copy of each kept document."""
    seen = set()
    for table in asset.removed():
        for batch in table.to_batches(1000):
            for entry in batch.to_pylist():
                if entry["kept_source"] is None or _kept(entry) not in seen:
                    seen.add(_kept(entry))
                    yield entry


def _as_statistic(value: float | None, data_type: pa.DataType) -> Any:
    """Of a list of values, the ledger has the first that failed."""
    if pa.types.is_list(data_type):
        return [_as_statistic(value, data_type.value_type)]
    return int(value) if value is not None and pa.types.is_integer(data_type) else value
