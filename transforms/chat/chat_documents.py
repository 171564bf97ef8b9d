from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from transforms.base import Context
from transforms.chat._conversations import COMPANION_COLUMNS, CONTEXT_COLUMNS, PROMPT_COLUMNS, REPLY_COLUMNS
from transforms.chat._examples import ANSWER_COLUMNS
from transforms.chat._layout import is_verl
from transforms.columns import is_text
from transforms.errors import UsageError
from transforms.ingest.documents import Documents
from transforms.source import InputFile, Inspection, Part, Skipped

_READ_AS_TEXT_TOO = sorted(
    {*PROMPT_COLUMNS, *CONTEXT_COLUMNS, *COMPANION_COLUMNS, *ANSWER_COLUMNS, *REPLY_COLUMNS, "reward_model"}
)
# As a column of objects, each answer would get the keys of all the others.
_EXACT = ("answer", "ground_truth")


class ChatDocuments(Documents):
    """`documents` for prompts and answers, whose types often differ from row to row.

    A column that `chat_prompts` reads is stored as text if no one type holds its values. So are `answer`
    and `ground_truth` always, unless the inputs have verl's layout, whose columns keep their types.
    """

    require_text: bool = False
    """Refuse inputs that lack the text column."""

    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        as_text = self._storing_as_text(_READ_AS_TEXT_TOO).merge_schemas(inputs)
        present = {*_READ_AS_TEXT_TOO} & {*as_text.names}
        texts = [name for name in sorted(present) if self._is_mixed(name, present, inputs)]
        texts += [] if is_verl(as_text) else _EXACT
        return self._storing_as_text(texts).merge_schemas(inputs)

    def read(
        self, file: InputFile, part: Part, schema: pa.Schema, context: Context
    ) -> Iterator[pa.Table | Skipped]:
        texts = [each.name for each in schema if each.name in _READ_AS_TEXT_TOO and is_text(each.type)]
        return self._storing_as_text(texts).read(file, part, schema, context)

    def _is_mixed(self, name: str, present: set[str], inputs: Mapping[str, Sequence[Inspection]]) -> bool:
        try:
            self._storing_as_text(present - {name}).merge_schemas(inputs)
        except UsageError:
            return True
        return False

    def _storing_as_text(self, names: Iterable[str]) -> Documents:
        return Documents(**dict(self) | {"string_columns": [*self.string_columns, *names]})
