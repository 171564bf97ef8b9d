"""Takes a column that other tools call `text` or `content` for the text column, where an input has none."""

import json
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from transforms.base import Context
from transforms.errors import UsageError

STAND_INS = b"dpk.read_from"
"""The key, in the text column's metadata, of the names that it has in the inputs."""


def names_text(name: str, text_column: str) -> bool:
    """Whether a column of this name may be the text."""
    return name.lower() == text_column.lower() or (
        text_column == "contents" and name.lower() in ("text", "content")
    )


def stand_ins(columns: Mapping[str, list[str]], schema: pa.Schema, text_column: str) -> dict[str, str]:
    """For each input that lacks the text column and has one other in its place, that one's name."""
    texts = [column.name for column in schema if column.type in (pa.string(), pa.binary())]
    candidates = [name for name in texts if names_text(name, text_column) and name != text_column]
    own = {source: [name for name in candidates if name in names] for source, names in columns.items()}
    taken = {
        source: names[0] for source, names in own.items() if names and text_column not in columns[source]
    }
    names = set(taken.values())
    for source, found in own.items():
        rivals = [text_column, *found] if text_column in columns[source] else found
        if len(rivals) > 1 and names.intersection(rivals):
            raise UsageError(
                f"not every input has a column '{text_column}', and {source} has both '{rivals[0]}' and "
                f"'{rivals[1]}'. Set `text_column` to the one that holds the text."
            )
    return taken


def folded(schema: pa.Schema, names: list[str], text_column: str) -> pa.Schema:
    """The schema with one text column in place of `names`."""
    text = pa.field(text_column, pa.string(), metadata={STAND_INS: json.dumps(names)})
    columns = [text if column.name in (*names, text_column) else column for column in schema]
    return pa.schema({column.name: column for column in columns}.values())


def folded_names(schema: pa.Schema, text_column: str) -> list[str]:
    metadata = schema.field(text_column).metadata if text_column in schema.names else None
    return list(json.loads((metadata or {}).get(STAND_INS, "[]")))


def fold(table: pa.Table, names: list[str], text_column: str, context: Context) -> pa.Table:
    for name in names:
        if table[name].null_count < len(table):
            context.note(
                f"The column '{name}' was read as '{text_column}' from inputs that have no such column."
            )
            text = table[text_column]
            text = table[name] if text.null_count == len(table) else pc.coalesce(text, table[name])
            table = table.set_column(
                table.schema.get_field_index(text_column), table.field(text_column), text
            )
    return table.drop_columns(names)
