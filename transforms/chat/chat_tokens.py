from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from transforms.base import Context, MarkedText, Threshold, Verdict
from transforms.chat._conversations import Messages
from transforms.chat._dialogues import (
    CHOSEN,
    FUZZY_TEXT,
    MESSAGES,
    MESSAGES_TYPE,
    REJECTED,
    TOOLS,
    TRANSCRIPT,
    shared_turns,
    stored_messages,
)
from transforms.chat._layout import TEXT
from transforms.chat._options import ModelOptions
from transforms.chat._token_columns import (
    LENGTH,
    OF_REJECTED,
    RENDERED,
    TRAINED,
    TYPES,
    Labelled,
    token_columns,
)
from transforms.chat._values import ROWS_AT_ONCE, Row, Unusable, parsed
from transforms.errors import UsageError

if TYPE_CHECKING:
    from transforms.chat._labels import Encoded, Encoder

USUAL_LENGTH = 8192
# transformers writes 1e30 for a tokenizer that has no limit.
_NO_LIMIT = 1 << 30
_LEDGER = pa.struct(
    {"reason": pa.string(), "detail": pa.string(), "measure": pa.string(), "value": pa.int64()}
)
_REMARKS = {
    "cut": "{:,} were cut at the end of an answer. The column `turns_cut` says by how much.",
    "lost_reasoning": "In {:,}, the template leaves out the reasoning of an answer that carries loss. "
    "Reasoning models do that to earlier turns: `train_on: last` keeps those out of the loss.",
}


@dataclass
class _Case:
    sides: list[Messages]
    """The conversation, or the chosen and the rejected one."""
    tools: list[Row] | None
    turns_cut: int = 0
    labelled: list[Labelled] = field(default_factory=list)
    removal: Row | None = None


class ChatTokens(ModelOptions):
    """Renders the conversations of `chat_messages` with the model's chat template, and tokenizes them.

    The messages and their texts give way to `input_ids`; `labels`, which are -100 except on the assistant's
    turns and their end tokens; `rendered`, the text in pieces that say whether they are trained on;
    `token_count`; `trained_count`; and `turns_cut`. A pair is trained on from where its sides part. It has
    the first five once more, as `rejected_input_ids` and so on, and keeps its messages as `chosen_messages`
    and `rejected_messages`. A special token's spelling inside a message stays text.

    Ledger reasons: `template_error`, `template_drops_text`, `too_long`, `special_token`.
    """

    max_length: int | None = Field(None, ge=1)
    """The most tokens in a conversation. By default, the model's context, or 8,192 if its files name none."""
    too_long: Literal["remove", "cut"] = "remove"
    """`cut` ends a longer conversation at the last answer that fits. A pair is never cut."""
    train_on: Literal["all", "last"] = "all"
    """Which of the assistant's turns carry loss. One with `weight: 0` never does."""
    require_reasoning: bool = True
    """Remove a conversation if the template leaves out the reasoning of its last answer, or prompts the model
    not to think."""

    def needs(self) -> list[str]:
        return [MESSAGES, REJECTED, TOOLS]

    def adds(self) -> Mapping[str, pa.DataType]:
        return (
            TYPES
            | {"turns_cut": pa.int64(), CHOSEN: MESSAGES_TYPE}
            | {OF_REJECTED + name: TYPES[name] for name in TYPES}
        )

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        return pa.schema(
            c for c in super().output_schema(schema) if c.name not in (MESSAGES, TRANSCRIPT, TEXT, FUZZY_TEXT)
        )

    def check_columns(self, schema: pa.Schema) -> None:
        if not set(self.needs()) <= set(schema.names):
            raise UsageError("it reads what the step `chat_messages` writes. Put that step before it.")

    def state(self) -> Mapping[str, str]:
        state = self._encoder.model.state(self._encoder.templates)
        _ = self._encoder.habits  # Refuses a template that will not do.
        return state | {"max_length": str(self._limit)}

    def thresholds(self) -> list[Threshold]:
        return [Threshold(LENGTH, maximum=self.max_length)]

    def marked_texts(self) -> list[MarkedText]:
        sides = {"conversation": "", "rejected side": OF_REJECTED}
        return [MarkedText(label, of + RENDERED, of + LENGTH, of + TRAINED) for label, of in sides.items()]

    def remarks(self, stats: Mapping[str, Any]) -> list[str]:
        found = (
            [f"{stats['trained_tokens'] / stats['tokens']:.0%} of the tokens carry loss."]
            if stats.get("tokens")
            else []
        )
        return found + [text.format(stats[name]) for name, text in _REMARKS.items() if stats.get(name)]

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        tables = []
        for some in batch.select(self.needs()).to_batches(ROWS_AT_ONCE):
            sides = zip(stored_messages(some[MESSAGES]), stored_messages(some[REJECTED]), strict=True)
            tools = map(parsed, some[TOOLS].to_pylist())
            cases = [_Case([*filter(None, each)], given) for each, given in zip(sides, tools, strict=True)]
            self._settle(cases, context)
            first, second = (
                [case.labelled[n] if case.labelled[n:] else None for case in cases] for n in (0, 1)
            )
            columns = token_columns(first) | {OF_REJECTED + k: v for k, v in token_columns(second).items()}
            columns["turns_cut"] = pa.array([case.turns_cut for case in cases], pa.int64())
            pairs = [at if case.sides[1:] else None for at, case in enumerate(cases)]
            columns[CHOSEN] = some[MESSAGES].take(pa.array(pairs, pa.int64()))
            ledger = pa.array([case.removal for case in cases], _LEDGER).flatten()
            tables.append(pa.table(columns | dict(zip(_LEDGER.names, ledger, strict=True))))
        table = pa.concat_tables(tables)
        for name, column in {"tokens": LENGTH, "trained_tokens": TRAINED}.items():
            context.count(name, pc.sum(table[column], min_count=0).as_py())
        return Verdict(
            remove=table["reason"].is_valid(),
            columns={name: table[name] for name in self.adds()},
            **{name: table[name] for name in _LEDGER.names},
        )

    def _settle(self, cases: list[_Case], context: Context) -> None:
        """A cut conversation is rendered again, since a template may print its last turn in another way."""
        while cases := [case for case in cases if not case.labelled and not case.removal]:
            chats = [(side, case.tools) for case in cases for side in case.sides]
            results = iter(self._encoder.encode(chats, self._limit))
            for case in cases:
                encoded = [next(results) for _ in case.sides]
                if errors := [each for each in encoded if isinstance(each, Unusable)]:
                    case.removal = errors[0].removal
                else:
                    self._decide(case, [each for each in encoded if not isinstance(each, Unusable)], context)

    def _decide(self, case: _Case, encoded: list[Encoded], context: Context) -> None:
        is_pair, length = len(encoded) > 1, max(len(each.ids) for each in encoded)
        if length > self._limit:
            if self.too_long == "remove" or is_pair or not self._cut(case, encoded[0]):
                detail = f"{length} tokens, over {self._limit}"
                case.removal = {"reason": "too_long", "detail": detail, "measure": LENGTH, "value": length}
        elif is_pair and any(each.spells_controls for each in encoded):
            detail = "a message spells a special token, which a DPO trainer would take for the real one"
            case.removal = {"reason": "special_token", "detail": detail}
        elif self.require_reasoning and any(each.answers[-1].lost_reasoning for each in encoded):
            detail = "the template gives the model no room for its reasoning; see `require_reasoning`"
            case.removal = {"reason": "template_drops_text", "detail": detail}
        else:
            self._label(case, encoded, context)

    def _cut(self, case: _Case, encoded: Encoded) -> bool:
        messages = case.sides[0]
        fitting = [
            answer.turn + 1
            for answer, (_, end) in zip(encoded.answers[:-1], encoded.tokens, strict=False)
            if end <= self._limit and "weight" not in messages[answer.turn]
        ]
        if fitting:
            case.turns_cut += len(messages) - fitting[-1]
            case.sides = [messages[: fitting[-1]]]
        return bool(fitting)

    def _label(self, case: _Case, encoded: list[Encoded], context: Context) -> None:
        prompt = shared_turns(*case.sides) if len(encoded) > 1 else 0
        happened = {"cut": bool(case.turns_cut), "spelled_special_tokens": encoded[0].spells_controls}
        for messages, each in zip(case.sides, encoded, strict=True):
            turns = (answer.turn for answer in each.answers)
            chosen = [
                at for at, turn in enumerate(turns) if turn >= prompt and "weight" not in messages[turn]
            ]
            chosen = chosen[-1:] if self.train_on == "last" else chosen
            case.labelled.append(each.labelled(chosen))
            if any(each.answers[at].lost_reasoning for at in chosen):
                happened["lost_reasoning"] = True
        for name in filter(happened.get, happened):
            context.count(name)

    @cached_property
    def _limit(self) -> int:
        if self.max_length:
            return self.max_length
        settings = self._encoder.model.tokenizer.settings
        model = settings("config.json")
        named = [
            settings("tokenizer_config.json").get("model_max_length"),
            (model.get("text_config") or model).get("max_position_embeddings"),
        ]
        return min((n for n in named if isinstance(n, int) and 0 < n < _NO_LIMIT), default=USUAL_LENGTH)

    @cached_property
    def _encoder(self) -> Encoder:
        from transforms.chat._labels import Encoder
        from transforms.chat._model import ChatModel

        return Encoder(ChatModel(self))
