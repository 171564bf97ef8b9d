from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ByteSize, Field

from transforms.base import Context
from transforms.columns import SOURCE, is_text
from transforms.errors import UsageError
from transforms.export import Asset, CorpusExport, Files
from transforms.mixing._card import NO_LICENSE, UNKNOWN, Contents, card
from transforms.mixing._parquet_files import ROW_GROUP_BYTES, row_sizes, write_file
from transforms.splits import split_column, splits_of

CREDITS = ("license", "license_copyright", "license_header")
USUAL_COLUMNS = ("url", "repo_name", "repo_path", "lang", "programming_language", *CREDITS)


class Publish(CorpusExport):
    """Writes a folder to upload to the Hugging Face Hub: `data/<split>-00000-of-00003.parquet`, and a card.

    A split's files are equally large, and hold its documents in corpus order. The card, `README.md`, gives
    the licences, the languages, the steps and their counts, and how much has no known licence.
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
            count = min(ceil(size / self.file_size), contents.splits.documents[side])
            batches = (
                batch.filter(pc.equal(splits_of(batch), side)) for batch in asset.batches([*names, *split])
            )
            groups = _row_groups((batch.select(names) for batch in batches), size, count)
            for number, tables in groupby(groups, lambda group: group[0]):
                path = files.create(f"data/{side}-{number:05d}-of-{count:05d}.parquet")
                write_file(path, schema, (table for _, table in tables))
            context.count(f"documents_{side}", contents.splits.documents[side])
        if left_out := [n for n in CREDITS if n in asset.schema.names and n not in names]:
            context.note(f"The export lacks {', '.join(left_out)}. Most licences ask for that credit.")
        text = card(self.name, self.license, self.description, schema, contents, asset.steps())
        files.create("README.md").write_text(text, "utf-8")

    def _survey(self, asset: Asset, names: Sequence[str], split: Sequence[str]) -> Contents:
        contents, described = Contents(), ["license", "license_class", "lang", "programming_language"]
        known = [
            name
            for name in described
            if name in asset.schema.names and is_text(asset.schema.field(name).type)
        ]
        for batch in asset.batches([*names, *split, *known]):
            sizes = pa.array(row_sizes(batch.select(names)))
            values = {
                name: batch[name] if name in known else pa.nulls(len(batch), pa.string())
                for name in described
            }
            is_unknown = pc.or_(
                pc.is_in(values["license_class"], pa.array(["none", "unknown"])),
                pc.is_in(
                    pc.utf8_lower(values["license"]), pa.array([None, "", "none", "unknown", "noassertion"])
                ),
            )
            contents.splits.add(splits_of(batch), sizes)
            contents.licenses.add(pc.if_else(is_unknown, NO_LICENSE, values["license"]), sizes)
            contents.languages.add(values["lang"].fill_null(UNKNOWN), sizes)
            contents.programming_languages.add(values["programming_language"].fill_null(UNKNOWN), sizes)
            if "" not in asset.inputs:
                contents.inputs.add(
                    pc.list_element(pc.split_pattern(batch[SOURCE], "/", max_splits=1), 0), sizes
                )
        return contents


def _row_groups(batches: Iterator[pa.Table], size: int, files: int) -> Iterator[tuple[int, pa.Table]]:
    """Each with the number of its file. A row lies in the share of the bytes in which it starts."""
    per_file, start = ceil(size / files / ROW_GROUP_BYTES), 0

    def pieces() -> Iterator[tuple[int, pa.Table]]:
        nonlocal start
        for batch in filter(len, batches):
            sizes = row_sizes(batch)
            places = (start + sizes.cumsum() - sizes) // ceil(size / files / per_file)
            for place, first, rows in zip(
                *np.unique(places, return_index=True, return_counts=True), strict=True
            ):
                yield int(place), batch.slice(first, rows)
            start += int(sizes.sum())

    for place, group in groupby(pieces(), lambda piece: piece[0]):
        yield place // per_file, pa.concat_tables(table for _, table in group).combine_chunks()
