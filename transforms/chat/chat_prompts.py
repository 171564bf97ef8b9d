import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import pyarrow as pa
from pydantic import Field

from transforms.base import Context, Filter, LocalPath, Threshold, Verdict
from transforms.chat._messages import Messages, Unusable, as_text, is_blank, read_messages
from transforms.errors import UsageError
from transforms.tokens._tokenizer import Tokenizer

PROMPT_COLUMNS = ("messages", "prompt", "question", "problem")
ANSWER_COLUMNS = ("answer", "ground_truth", "reward_model")
LENGTH = "prompt_length"


class ChatPrompts(Filter):
    """Turns questions and answers, or ready messages, into verl's schema for reinforcement learning.

    It adds `data_source`, `prompt`, `ability`, `reward_model` and `extra_info`, and also `prompt_text`
    (the prompt in the model's chat template, with the generation prompt and tools) and `prompt_length`
    (its tokens). A row's own `extra_info` is kept. To it come `split` and, unless it has one, `index`;
    both follow from the prompt's content alone. An assistant's reply at the end is no part of the
    prompt: it is the answer, unless the row has another.

    Ledger reasons: `no_prompt`, `bad_messages`, `no_answer`, `template_error`, `too_long`.
    """

    aliases: ClassVar = {"prompt_key": "prompt_column", "apply_chat_template_kwargs": "chat_template_kwargs"}
    operational: ClassVar = frozenset({"hf_token"})

    tokenizer: LocalPath = Field("HuggingFaceTB/SmolLM2-135M-Instruct", min_length=1)
    """The model that you will train: a name on the Hugging Face Hub, or a folder."""
    revision: str | None = None
    """The Hub branch, tag or commit. By default, the copy in the local cache or else the newest."""
    hf_token: str | None = Field(None, repr=False)
    """A token for a private or gated model. `HF_TOKEN` and `hf auth login` work too."""
    max_prompt_length: int = Field(1024, ge=1)
    """The most tokens that a prompt may have, with all that the template adds."""
    prompt_column: str | None = None
    """Holds a question or messages. By default, a row's `messages`, `prompt`, `question` or `problem`."""
    answer_column: str | None = None
    """Holds the answer. By default, a row's `answer`, `ground_truth` or `reward_model.ground_truth`."""
    system_prompt: str | None = None
    """A system message for the prompts that have none."""
    tools: list[dict[str, Any]] | None = None
    """JSON schemas of the tools that the model will be offered."""
    chat_template: LocalPath | None = None
    """A Jinja file to use in place of the model's own template."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Further variables for the template, such as `enable_thinking`."""
    data_source: str | None = None
    """The name by which verl chooses the reward function. By default, the row's own or else `custom`."""
    ability: str | None = None
    """The kind of task. By default, the row's own or else `general`."""
    reward_style: Literal["rule", "model"] | None = None
    """With `model`, a row needs no answer. By default, the row's own `reward_model.style` or else `rule`."""
    extra_columns: list[str] = Field(default_factory=list)
    """Columns to copy into `extra_info`, where a reward function can read them."""
    test_fraction: float = Field(0.05, ge=0, le=1)
    """The share of prompts whose split is `test`. Prompts that differ only in system messages share one."""

    def needs(self) -> list[str]:
        return [name for name in (self.prompt_column, self.answer_column, *self.extra_columns) if name]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {
            "data_source": pa.string(),
            "prompt": pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())])),
            "ability": pa.string(),
            "reward_model": pa.struct([("style", pa.string()), ("ground_truth", pa.string())]),
            "extra_info": pa.struct([("split", pa.string()), ("index", pa.int64())]),
            "prompt_text": pa.string(),
            LENGTH: pa.int64(),
        }

    def reads_as_text(self, data_type: pa.DataType) -> bool:
        return True

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        if not self.prompt_column and not set(PROMPT_COLUMNS) & set(schema.names):
            raise UsageError(
                f"there is no column {', '.join(PROMPT_COLUMNS[:-1])} or {PROMPT_COLUMNS[-1]}. "
                f"Set `prompt_column` to one of: {', '.join(schema.names)}."
            )
        result = super().output_schema(schema)
        return result.set(result.get_field_index("extra_info"), pa.field("extra_info", self._info(schema)))

    def _info(self, schema: pa.Schema) -> pa.StructType:
        """The type of `extra_info`."""
        own = schema.field("extra_info").type if "extra_info" in schema.names else pa.null()
        if not pa.types.is_struct(own) and not pa.types.is_null(own):
            raise UsageError(f"the column 'extra_info' holds {own}, not objects. Rename it.")
        fields = [*(own if pa.types.is_struct(own) else ()), *map(schema.field, self.extra_columns)]
        types = {"split": pa.string(), "index": pa.int64()} | {
            field.name: field.type for field in fields if field.name != "split"
        }
        if not pa.types.is_integer(types["index"]):
            raise UsageError(f"`extra_info.index` must hold integers, not {types['index']}.")
        return pa.struct(types | {"index": pa.int64()})

    def state(self) -> Mapping[str, str]:
        state = self._encoder.state()
        _ = self._render  # Reports a syntax error before any work.
        template = json.dumps([self._template, self._variables], default=str)
        return state | {"chat_template_sha256": hashlib.sha256(template.encode()).hexdigest()}

    def thresholds(self) -> list[Threshold]:
        return [Threshold(LENGTH, maximum=self.max_prompt_length)]

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        read = {*self.needs(), *PROMPT_COLUMNS, *ANSWER_COLUMNS, *self.adds()}
        rows: list[dict[str, Any]] = []
        for row in batch.select([name for name in batch.schema.names if name in read]).to_pylist():
            try:
                rows.append(self._convert(row))
            except Unusable as error:
                rows.append(dict(zip(("reason", "detail"), error.args, strict=True)))
        texts = pa.array([row.get("prompt_text") for row in rows], pa.string())
        for row, length in zip(rows, self._encoder.count(texts).tolist(), strict=True):
            if "reason" not in row:
                row |= {LENGTH: length, "measure": LENGTH}
                if length > self.max_prompt_length:
                    row |= {"reason": "too_long", "detail": f"{length} tokens, over {self.max_prompt_length}"}

        def column(name: str) -> list[Any]:
            return [row.get(name) for row in rows]

        return Verdict(
            remove=["reason" in row for row in rows],
            reason=column("reason"),
            detail=column("detail"),
            measure=column("measure"),
            value=column(LENGTH),
            columns={name: column(name) for name in self.adds()},
        )

    def _convert(self, row: dict[str, Any]) -> dict[str, Any]:
        reward = row["reward_model"] if isinstance(row.get("reward_model"), dict) else {}
        messages = read_messages(_first(row, self.prompt_column, PROMPT_COLUMNS))
        reply = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
        asked = [message for message in messages if message["role"] != "system"]
        if all(is_blank(message["content"]) for message in asked):
            raise Unusable("no_prompt", "the row has no question")
        given = _first(row | {"reward_model": reward.get("ground_truth")}, self.answer_column, ANSWER_COLUMNS)
        answer = as_text(given) or reply
        style = self.reward_style or as_text(reward.get("style")) or "rule"
        if is_blank(answer) and style != "model":
            raise Unusable("no_answer", "set `answer_column`, or `reward_style: model` if none is needed")
        if self.system_prompt is not None and len(asked) == len(messages):
            messages.insert(0, {"role": "system", "content": self.system_prompt})
        try:
            text = self._render(messages=messages)
        except Exception as error:
            raise Unusable("template_error", f"{type(error).__name__}: {error}") from None
        return {
            "data_source": self.data_source or as_text(row.get("data_source")) or "custom",
            "prompt": messages,
            "ability": self.ability or as_text(row.get("ability")) or "general",
            "reward_model": {"style": style, "ground_truth": answer},
            "extra_info": self._extra_info(row, asked),
            "prompt_text": text,
        }

    def _extra_info(self, row: dict[str, Any], asked: Messages) -> dict[str, Any]:
        # 53 bits, so that the number survives JSON and floats.
        number = int.from_bytes(hashlib.sha256(json.dumps(asked).encode()).digest()[:8]) >> 11
        info = (row.get("extra_info") or {}) | {name: row[name] for name in self.extra_columns}
        return info | {
            "split": "test" if number < self.test_fraction * 2**53 else "train",
            "index": number if info.get("index") is None else info["index"],
        }

    @cached_property
    def _encoder(self) -> Tokenizer:
        return Tokenizer(
            self.tokenizer, self.revision, self.hf_token, add_special_tokens=False, parse_special_tokens=True
        )

    @cached_property
    def _template(self) -> str:
        from transforms.chat._template import model_template

        if self.chat_template is None:
            return model_template(self._encoder, with_tools=self.tools is not None)
        try:
            return Path(self.chat_template).read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise UsageError(f"`chat_template` must name a Jinja file: {error}") from None

    @cached_property
    def _variables(self) -> dict[str, Any]:
        from transforms.chat._template import special_tokens

        fixed = {"tools": self.tools, "documents": None, "add_generation_prompt": True}
        return special_tokens(self._encoder) | fixed | self.chat_template_kwargs

    @cached_property
    def _render(self) -> Callable[..., str]:
        from transforms.chat._template import compile_template

        return compile_template(self._template, self._variables)


def _first(row: dict[str, Any], chosen: str | None, usual: tuple[str, ...]) -> Any:
    """The value of the chosen column, or else of the first usual one that this row fills."""
    values = (row.get(name) for name in ([chosen] if chosen else usual))
    return next((value for value in values if not is_blank(value)), None)
