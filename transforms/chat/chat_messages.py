from collections.abc import Mapping

import pyarrow as pa
from xxhash import xxh3_128_digest

from transforms.base import Context, Verdict
from transforms.chat._conversations import (
    COMPANION_COLUMNS,
    CONTEXT_COLUMNS,
    PAIR_COLUMNS,
    PROMPT_COLUMNS,
    REPLY_COLUMNS,
)
from transforms.chat._dialogues import (
    MESSAGES,
    MESSAGES_TYPE,
    REJECTED,
    TOOLS,
    TRANSCRIPT,
    UNKNOWN_SHAPE,
    Dialogue,
    Dialogues,
)
from transforms.chat._layout import FACTS, TYPES
from transforms.chat._options import SplitOptions
from transforms.chat._splits import key, placed
from transforms.chat._transcripts import SIGNS, written_turns
from transforms.chat._values import ROWS_AT_ONCE, Row, Unusable, as_text
from transforms.columns import LINEAGE, SOURCE
from transforms.errors import UsageError, name_some
from transforms.splits import MARK, SPLIT

_ADDS = {
    MESSAGES: MESSAGES_TYPE,
    REJECTED: MESSAGES_TYPE,
    **dict.fromkeys([TOOLS, TRANSCRIPT, SPLIT], pa.string()),
    FACTS: TYPES[FACTS],
}
_RESULT = pa.struct({"reason": pa.string(), "detail": pa.string()} | _ADDS)
_SHAPES = (
    "The known shapes are `messages` (OpenAI), `conversations` (ShareGPT), `instruction` with `output` "
    "(Alpaca), `prompt` with `completion`, `question` with `answer`, and `chosen` with `rejected`. "
    "`prompt_column` and `answer_column` name other columns."
)
_ANSWER_COLUMNS = (*REPLY_COLUMNS, "answer")
_USUAL = {*PROMPT_COLUMNS, *CONTEXT_COLUMNS, *_ANSWER_COLUMNS, *COMPANION_COLUMNS, *PAIR_COLUMNS, SPLIT}
GREETING_BYTES = 12


class ChatMessages(SplitOptions):
    """Reads conversations and preference pairs in any usual spelling, and checks them for fine-tuning.

    The columns that it reads give way to `messages`, `tools` and, for a pair, `rejected_messages`. For later
    steps it adds `transcript` (all of the text), `split` (`train` or `test`) and `prompt_facts`.

    Ledger reasons: `unknown_shape`, `bad_messages`, `has_pictures`, `roles_out_of_order`, `empty_turn`,
    `no_answer`, `bad_pair`.
    """

    prompt_column: str | None = None
    """Holds messages or a question. By default, the first that a row fills of `messages`, `conversations`,
    `conversation`, `prompt`, `question`, `problem`, `instruction` and `input`."""
    context_columns: list[str] | None = None
    """Columns whose text follows a lone question. By default, `context` and `input`."""
    answer_column: str | None = None
    """Holds the answer, unless the messages end with one. By default, the first that a row fills of
    `completion`, `response`, `output`, `solution` and `answer`."""

    def needs(self) -> list[str]:
        return [
            name for name in (self.prompt_column, self.answer_column, *(self.context_columns or ())) if name
        ]

    def adds(self) -> Mapping[str, pa.DataType]:
        return _ADDS

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        self.check_columns(schema)
        if {*schema.names} <= {self.text_column, *LINEAGE}:
            raise UsageError(f"the inputs hold no conversations. {_SHAPES}")
        own, schema = schema, self._in_usual_case(schema.empty_table()).schema
        if not self._reader(schema).prompt_columns and not {*PAIR_COLUMNS} <= {*schema.names}:
            raise UsageError(f"the inputs have the columns {_own(schema.names)}. {_SHAPES}")
        gone = {*self._read_columns(schema), *_ADDS}
        kept = (column for column, name in zip(own, schema.names, strict=True) if name not in gone)
        added = (
            pa.field(name, kind, metadata=MARK if name == SPLIT else None) for name, kind in _ADDS.items()
        )
        return pa.schema([*kept, *added])

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        batch = self._in_usual_case(batch)
        reader, arrays = self._reader(batch.schema), []
        columns = [*self._read_columns(batch.schema), *{SPLIT, SOURCE}.intersection(batch.schema.names)]
        if unseen := [name for name in batch.schema.names if name not in (*columns, *LINEAGE)]:
            context.note(
                f"The model does not see {name_some(unseen)}. `context_columns` adds a column to a question."
            )
        for some in batch.to_batches(ROWS_AT_ONCE):
            results = []
            for at, row in enumerate(some.select(columns).to_pylist(maps_as_pydicts="lossy")):
                try:
                    results.append(self._columns(reader.of(row), row))
                except Unusable as error:
                    results.append(error.removal)
                    if error.removal["reason"] == UNKNOWN_SHAPE:
                        filled = _own([name for name in some.schema.names if some[name][at].is_valid])
                        context.note(f"{row[SOURCE]} has rows with the columns {filled}. {_SHAPES}")
            arrays.append(pa.array(results, _RESULT))
        table = pa.Table.from_struct_array(pa.chunked_array(arrays, _RESULT))
        return Verdict(
            remove=table["reason"].is_valid(),
            reason=table["reason"],
            detail=table["detail"],
            columns={name: table[name] for name in _ADDS},
        )

    def _in_usual_case(self, table: pa.Table) -> pa.Table:
        """A spreadsheet's columns are often called `Question` and `Answer`."""
        names = table.schema.names
        for at, name in enumerate(names):
            if name.lower() in _USUAL and name.lower() not in names and name not in self.needs():
                names[at] = name.lower()
        return table.rename_columns(names)

    def _reader(self, schema: pa.Schema) -> Dialogues:
        usual_context = [name for name in CONTEXT_COLUMNS if name not in self.needs()]
        choices = (
            [self.prompt_column] if self.prompt_column else PROMPT_COLUMNS,
            usual_context if self.context_columns is None else self.context_columns,
            [self.answer_column] if self.answer_column else _ANSWER_COLUMNS,
        )
        return Dialogues(*([name for name in names if name in schema.names] for names in choices))

    def _read_columns(self, schema: pa.Schema) -> list[str]:
        reader = self._reader(schema)
        names = {*reader.prompt_columns, *reader.context_columns, *reader.answer_columns}
        return [name for name in schema.names if name in {*names, *COMPANION_COLUMNS, *PAIR_COLUMNS}]

    def _columns(self, dialogue: Dialogue, row: Row) -> Row:
        messages, tools = dialogue.messages, as_text(dialogue.tools) or None
        turns, last = written_turns(messages, dialogue.rejected), len(messages) - 1
        prompt, answer = (xxh3_128_digest(text.encode()) for text in ("\0".join(turns[:last]), turns[last]))
        question = _opening([message["content"] for message in messages if message["role"] == "user"])
        marked, rank, side = placed(self, int.from_bytes(question[:8]) >> 11, row.get(SPLIT), row[SOURCE])
        return {
            MESSAGES: messages,
            REJECTED: dialogue.rejected,
            TOOLS: tools,
            TRANSCRIPT: "\n\n".join([*turns, f"{SIGNS['system']} {tools}"] if tools else turns),
            SPLIT: side,
            FACTS: {"marked": marked, "draw": rank, "question": question, "prompt": prompt, "answer": answer},
        }


def _opening(asked: list[str]) -> bytes:
    """The first question, whatever its case or spacing. A mere greeting would tie unrelated rows together."""
    words: list[str] = []
    for text in asked:
        words += text.casefold().split()
        if len((opening := " ".join(words)).encode()) >= GREETING_BYTES:
            break
    return key(opening)


def _own(names: list[str]) -> str:
    return name_some([name for name in names if name not in LINEAGE], 30) or "(none)"
