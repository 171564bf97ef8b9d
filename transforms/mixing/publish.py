from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ByteSize, Field

from transforms.base import Context
from transforms.code.attribution import Attribution
from transforms.columns import input_names, is_list, is_text
from transforms.errors import UsageError
from transforms.export import Asset, CorpusExport, Files
from transforms.mixing._card import NO_LICENSE, UNKNOWN, Contents, card
from transforms.shared.parquet_files import ROW_GROUP_BYTES, row_sizes, write_file
from transforms.splits import split_column, splits_of

_LICENSING = ("license", "license_class")
CREDITS = ("license", "license_copyright", "license_header")
USUAL_COLUMNS = ("url", "repo_name", "repo_path", "lang", "programming_language", *CREDITS)


class Publish(CorpusExport):
    """Writes a folder to upload to the Hugging Face Hub: `data/<split>-00000-of-00003.parquet`, and a card.

    A split's files are equally large, and hold its documents in corpus order. The card, `README.md`, gives
    the licences, the languages, the steps and their counts, and how much has no known licence. Below
    `license_select`, the folder also gets the files of `attribution`.
    """

    for_trainer = True

    columns: list[str] | None = Field(None, min_length=1)
    """The columns to publish. By default the text, and those that say where it is from, in which language,
    and under which licence. For a table without text: all but the `dpk_` ones."""
    file_size: ByteSize = Field(ByteSize(500_000_000), gt=0)
    """The most data in one file, before compression."""
    name: str = "Dataset"
    """The card's title."""
    description: str = ""
    """The card's opening, in Markdown."""
    license: str | None = Field(None, pattern=r"^[a-z0-9.+-]+$")
    """The Hub's id of the licence of the collection, such as `odc-by`. By default, `other`."""

    def needs(self) -> list[str]:
        return self.columns or []

    def carries(self) -> list[str]:
        return self.columns or []

    def in_trial(self) -> Mapping[str, str]:
        return {"name": f"A trial sample of {self.name}"}

    def reads_as_text(self, data_type: pa.DataType) -> bool:
        return True

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        if not self._chosen(schema):
            raise UsageError("there is no column to publish. Name some with `columns`.")

    def _chosen(self, schema: pa.Schema) -> list[str]:
        if self.columns:
            return list(dict.fromkeys(self.columns))
        if self.text_column in schema.names:
            return [
                name for name in dict.fromkeys([self.text_column, *USUAL_COLUMNS]) if name in schema.names
            ]
        return [n for n in schema.names if not n.startswith("dpk_") and n != split_column(schema)]

    def write(self, asset: Asset, files: Files, context: Context) -> None:
        names, split = self._chosen(asset.schema), [*filter(None, [split_column(asset.schema)])]
        schema, contents = pa.schema(map(asset.schema.field, names)), self._survey(asset, names, split)
        for side, size in contents.splits.bytes.items():
            rows = contents.splits.documents[side]
            count = min(ceil(size / self.file_size), rows)
            batches = (
                batch.filter(pc.equal(splits_of(batch), side)) for batch in asset.batches([*names, *split])
            )
            groups = _row_groups((batch.select(names) for batch in batches), size, rows, count)
            for number, tables in groupby(groups, lambda group: group[0]):
                path = files.create(f"data/{side}-{number:05d}-of-{count:05d}.parquet")
                write_file(path, schema, (table for _, table in tables))
            context.count(f"documents_{side}", rows)
        licensed, attribution = _license_holder(asset), Attribution()
        if set(attribution.needs()) <= set(licensed.schema.names):
            attribution.write(licensed, files, context)
        elif left_out := [name for name in CREDITS if name in licensed.schema.names and name not in names]:
            context.note(f"The export lacks {', '.join(left_out)}. Most licences ask for that credit.")
        text = card(self.name, self.license, self.description, schema, contents, asset.steps())
        files.create("README.md").write_text(text, "utf-8")

    def _survey(self, asset: Asset, names: Sequence[str], split: Sequence[str]) -> Contents:
        contents, described = Contents(), [*_LICENSING, "lang", "programming_language"]
        holder = _license_holder(asset)
        for batch in asset.batches([*names, *split, *(n for n in described if n in asset.schema.names)]):
            sizes = pa.array(row_sizes(batch.select(names)))
            contents.splits.add(splits_of(batch), sizes)
            if holder is asset:
                contents.licenses.add(_licenses(batch), sizes)
            contents.languages.add(_labels(batch, "lang").fill_null(UNKNOWN), sizes)
            contents.programming_languages.add(
                _labels(batch, "programming_language").fill_null(UNKNOWN), sizes
            )
            if "" not in asset.inputs:
                contents.inputs.add(input_names(batch), sizes)
        if holder is not asset:
            contents.licenses_from = holder.name
            read = [name for name in (self.text_column, *_LICENSING) if name in holder.schema.names]
            for batch in holder.batches(read):
                contents.licenses.add(_licenses(batch), pa.array(row_sizes(batch.select(read[:1]))))
        return contents


def _license_holder(asset: Asset) -> Asset:
    """A step such as `repo_level_order` drops the licences, but they are still known."""
    above: Asset | None = asset
    while above and "license" not in above.schema.names:
        above = above.parent
    return above or asset


def _labels(batch: pa.Table, name: str) -> pa.Array | pa.ChunkedArray:
    """Null for a column that holds neither texts nor lists of them."""
    kind = batch[name].type if name in batch.schema.names else pa.null()
    if is_list(kind) and is_text(kind.value_type):
        return pc.binary_join(batch[name].cast(pa.list_(pa.string())), ", ")
    return batch[name] if is_text(kind) else pa.nulls(len(batch), pa.string())


def _licenses(batch: pa.Table) -> pa.Array | pa.ChunkedArray:
    names = _labels(batch, "license")
    is_unknown = pc.or_(
        pc.is_in(_labels(batch, "license_class"), pa.array(["none", "unknown"])),
        pc.is_in(pc.utf8_lower(names), pa.array([None, "", "none", "unknown", "noassertion"])),
    )
    return pc.if_else(is_unknown, NO_LICENSE, names)


def _row_groups(
    batches: Iterator[pa.Table], size: int, rows: int, files: int
) -> Iterator[tuple[int, pa.Table]]:
    """Each with the number of its file. A row lies in the share of the bytes in which it starts."""
    per_file = ceil(size / files / ROW_GROUP_BYTES)

    def pieces() -> Iterator[tuple[tuple[int, int], pa.Table]]:
        start, done, last = 0, 0, -1
        for batch in filter(len, batches):
            sizes, at = row_sizes(batch), np.arange(len(batch))
            places = (start + sizes.cumsum() - sizes) // ceil(size / files / per_file)
            # A row that is larger than a file must leave no number unused.
            numbers = at + np.minimum(np.minimum.accumulate(places // per_file - at), last + 1)
            start, last = start + int(sizes.sum()), int(numbers[-1])
            numbers, done = np.maximum(numbers, files - rows + done + at), done + len(batch)
            edges = np.flatnonzero(np.diff(numbers) | np.diff(places)) + 1
            for first, end in pairwise([0, *edges.tolist(), len(batch)]):
                yield (int(numbers[first]), int(places[first])), batch[first:end]

    for (number, _), group in groupby(pieces(), lambda piece: piece[0]):
        yield number, pa.concat_tables(table for _, table in group).combine_chunks()
