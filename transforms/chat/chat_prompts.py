from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from transforms.base import Context, Threshold, Verdict
from transforms.chat import _layout as layout
from transforms.chat._conversations import PROMPT_COLUMNS
from transforms.chat._examples import Example, Examples
from transforms.chat._layout import FACTS, LENGTH, SPLIT, TASK, TEXT, TOOLS, WITH_CALLS
from transforms.chat._options import PromptOptions
from transforms.chat._rewards import CODE, SEARCH, reward_of
from transforms.chat._splits import draw, key, placed, question_key
from transforms.chat._values import ROWS_AT_ONCE, Row, Unusable, as_text, without_nulls
from transforms.columns import IDENTITY, SOURCE
from transforms.errors import UsageError

if TYPE_CHECKING:
    from transforms.chat._measure import Measure

_LEDGER = dict.fromkeys(["reason", "detail", "measure"], pa.string())


class ChatPrompts(PromptOptions):
    """Turns questions and answers, or conversations, into verl's schema for reinforcement learning.

    It adds `data_source`, `prompt`, `ability`, `reward_model`, `extra_info` and `images`; a row that has
    verl's layout keeps its own. It also adds `prompt_text` (the prompt in the model's chat template, with
    the generation prompt and tools), `prompt_length` (its tokens), `prompt_split` (`train` or `test`) and
    `task_hash` (equal for rows that give the same prompt and the same reward). `prompt_with_calls`,
    `prompt_tools` and `prompt_facts` are for the steps `chat_split` and `verl`. An assistant's reply at the
    end is no part of the prompt: it is the answer, unless the row has another.

    Ledger reasons: `no_prompt`, `bad_messages`, `bad_images`, `no_answer`, `bad_answer`, `template_error`,
    `too_long`.
    """

    version: ClassVar = 3
    aliases: ClassVar = {"prompt_key": "prompt_column", "apply_chat_template_kwargs": "chat_template_kwargs"}

    def adds(self) -> Mapping[str, pa.DataType]:
        return layout.TYPES

    def reads_as_text(self, data_type: pa.DataType) -> bool:
        return True

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        if not self.prompt_column and not set(PROMPT_COLUMNS) & set(schema.names):
            raise UsageError(
                f"there is no column {', '.join(PROMPT_COLUMNS[:-1])} or {PROMPT_COLUMNS[-1]}. "
                f"Set `prompt_column` to one of: {', '.join(schema.names)}."
            )
        self.check_columns(schema)
        types = self._types(schema)
        return pa.schema([*(column for column in schema if column.name not in types), *types.items()])

    def _types(self, schema: pa.Schema) -> dict[str, pa.DataType]:
        known = reward_of(self.data_source or "")
        truth = pa.string() if self.answer_column or known not in (None, CODE) else None
        if known is SEARCH:
            truth = layout.TARGETS
        return layout.output_types(schema, self.extra_columns, truth, with_style=bool(self.reward_style))

    def state(self) -> Mapping[str, str]:
        return self._measure.state()

    def thresholds(self) -> list[Threshold]:
        return [Threshold(LENGTH, maximum=self.max_prompt_length)]

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        types = self._types(batch.schema)
        examples = Examples(self, batch.schema, types, context)
        self._name_unused(batch.schema, examples.columns, context)
        result_type = pa.struct(_LEDGER | {name: types[name] for name in layout.TYPES})
        arrays = [
            pa.array(self._results(some.to_pylist(maps_as_pydicts="lossy"), examples), result_type)
            for some in batch.select(examples.columns).to_batches(ROWS_AT_ONCE)
        ]
        results = pa.Table.from_struct_array(pa.chunked_array(arrays, result_type))
        columns = {name: results[name] for name in layout.TYPES}
        return Verdict(
            remove=results["reason"].is_valid(),
            reason=results["reason"],
            detail=results["detail"],
            measure=results["measure"],
            value=results[LENGTH],
            columns=columns | {layout.OWN + name: batch[name] for name in layout.displaced(batch.schema)},
        )

    def _results(self, rows: list[Row], examples: Examples) -> list[Row]:
        """For each row, its columns or why it goes."""
        from transforms.chat._measure import Prompt

        results: list[Row] = [{} for _ in rows]
        made: dict[int, Example] = {}
        for number, row in enumerate(rows):
            try:
                made[number] = examples.of(row)
            except Unusable as error:
                results[number] = error.removal
        prompts = [Prompt(each.columns["prompt"], each.pictures, each.tools) for each in made.values()]
        measures = self._measure(prompts, examples.context)
        keeps_info = layout.has_own_info(examples.schema)
        index = layout.index_maker(examples.types["extra_info"])
        for (number, example), measured in zip(made.items(), measures, strict=True):
            if isinstance(measured, Unusable):
                results[number] = measured.removal
                continue
            text, length = measured
            if length > self.max_prompt_length:
                result = {"reason": "too_long", "detail": f"{length} tokens, over {self.max_prompt_length}"}
            else:
                result = self._complete(rows[number], example, text, keeps_info and example.is_own, index)
            results[number] = result | {LENGTH: length, "measure": LENGTH}
        return results

    def _name_unused(self, schema: pa.Schema, used: list[str], context: Context) -> None:
        unused = [name for name in schema.names if name not in (*used, *IDENTITY.names)]
        if unused and not layout.is_verl(schema):
            context.note(
                f"Neither the model nor the reward function sees {', '.join(unused[:10])}"
                f"{' and more' if unused[10:] else ''}. `context_columns` and `extra_columns` hand them over."
            )

    def _complete(
        self, row: Row, example: Example, text: str, keeps_info: bool, index: Callable[[int], Any]
    ) -> Row:
        """The example's columns, with its side and its hashes."""
        columns = example.columns
        own = columns["extra_info"] or {}
        pictures = [hashlib.sha256(picture.data).hexdigest() for picture in example.pictures]
        # Paths that verl will follow by itself.
        media = [row.get("videos"), row.get("audios"), None if pictures else columns["images"]]
        number = draw(example.asked, pictures)
        marked, rank, side = placed(self, number, own.get("split"), row.get("split"), row[SOURCE])
        info = own | {name: row[name] for name in self.extra_columns}
        seen = info and without_nulls(info | {"split": None, "index": None})
        if not keeps_info:
            info |= {"split": side, "index": index(number) if info.get("index") is None else info["index"]}
        setting = [own.get("tools_kwargs"), own.get("interaction_kwargs")]
        prompt = key(text, *pictures, *media, example.tools, *setting)
        answer = key(columns["data_source"], columns["reward_model"])
        has_calls = not example.is_own and any(len(message) > 2 for message in columns["prompt"])
        return columns | {
            "extra_info": info or columns["extra_info"],
            TEXT: text,
            SPLIT: side,
            WITH_CALLS: columns["prompt"] if has_calls else None,
            TOOLS: as_text(example.tools) or None,
            FACTS: {
                "marked": marked,
                "own_split": keeps_info,
                "draw": rank,
                "question": question_key(example.asked, *pictures, *media, *setting),
                "prompt": prompt,
                "answer": answer,
            },
            TASK: key(prompt.hex(), answer.hex(), seen or None, row.get("agent_name")).hex(),
        }

    @cached_property
    def _measure(self) -> Measure:
        from transforms.chat._measure import Measure
        from transforms.chat._model import ChatModel

        return Measure(ChatModel(self), self.tools, self.max_prompt_length)
