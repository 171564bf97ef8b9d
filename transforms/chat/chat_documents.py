from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

import pyarrow as pa

from transforms.base import Context
from transforms.chat._conversations import (
    CHAT_COLUMNS,
    COMPANION_COLUMNS,
    CONTEXT_COLUMNS,
    PAIR_COLUMNS,
    PROMPT_COLUMNS,
    REPLY_COLUMNS,
    TOOL_COLUMNS,
)
from transforms.chat._examples import ANSWER_COLUMNS
from transforms.chat._layout import is_verl
from transforms.chat._values import as_text, parsed, without_nulls
from transforms.columns import is_text
from transforms.errors import UsageError
from transforms.ingest._documents.choosing import ARROW, PARQUET
from transforms.ingest._documents.files import Suffixes
from transforms.ingest.documents import Documents
from transforms.source import InputFile, Inspection, Part, Skipped

_READ_AS_TEXT_TOO = sorted(
    {
        *PROMPT_COLUMNS,
        *CONTEXT_COLUMNS,
        *COMPANION_COLUMNS,
        *ANSWER_COLUMNS,
        *REPLY_COLUMNS,
        *PAIR_COLUMNS,
        "reward_model",
    }
)
_OBJECTS = (*CHAT_COLUMNS, *TOOL_COLUMNS, *PAIR_COLUMNS, "prompt", "completion")
# As a column of objects, each answer would get the keys of all the others.
_EXACT = ("answer", "ground_truth")


class ChatDocuments(Documents):
    """`documents` for prompts and answers, whose types often differ from row to row.

    A column that a chat step reads is stored as text if no one type holds its values. So are `answer`
    and `ground_truth` always, unless the inputs have verl's layout, whose columns keep their types.
    """

    version = Documents.version + 1

    require_text: bool = False
    """Refuse inputs that lack the text column."""

    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        stored = self._storing_as_text(_READ_AS_TEXT_TOO).merge_schemas(inputs)
        present = {*_READ_AS_TEXT_TOO} & {*stored.names}
        texts = [name for name in sorted(present) if self._is_mixed(name, present, inputs)]
        texts += [] if is_verl(stored) else _EXACT
        return self._storing_as_text(texts).merge_schemas(inputs)

    def read(
        self, file: InputFile, part: Part, schema: pa.Schema, context: Context
    ) -> Iterator[pa.Table | Skipped]:
        texts = [each.name for each in schema if each.name in _READ_AS_TEXT_TOO and is_text(each.type)]
        padded = self._structured(file, part, [name for name in texts if name in _OBJECTS])
        for item in self._storing_as_text(texts).read(file, part, schema, context):
            yield item if isinstance(item, Skipped) else reduce(_without_padding, padded, item)

    def _structured(self, file: InputFile, part: Part, names: list[str]) -> list[str]:
        """Those that a table file holds as structs, in which each object has the keys of all the others."""
        if not names or Suffixes.of(file.path).format not in PARQUET | ARROW:
            return []
        stored = self.inspect(file, part).schema
        return [
            name for name in names if name in stored.names and pa.types.is_nested(stored.field(name).type)
        ]

    def _is_mixed(self, name: str, present: set[str], inputs: Mapping[str, Sequence[Inspection]]) -> bool:
        try:
            self._storing_as_text(present - {name}).merge_schemas(inputs)
        except UsageError:
            return True
        return False

    def _storing_as_text(self, names: Iterable[str]) -> Documents:
        return Documents(**dict(self) | {"string_columns": [*self.string_columns, *names]})


def _without_padding(table: pa.Table, name: str) -> pa.Table:
    values = [each and as_text(without_nulls(parsed(each))) for each in table[name].to_pylist()]
    return table.set_column(table.schema.get_field_index(name), name, pa.array(values, pa.string()))
