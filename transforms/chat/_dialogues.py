"""Reads a whole conversation or a preference pair from a row, and checks that it can be trained on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from transforms.chat._conversations import (
    PAIR_COLUMNS,
    Conversation,
    Messages,
    are_messages,
    is_assistants,
    read_conversation,
)
from transforms.chat._layout import CALL_FIELDS
from transforms.chat._values import Row, Unusable, as_text, first_filled, is_blank, parsed

MESSAGES, REJECTED, TOOLS = "messages", "rejected_messages", "tools"
CHOSEN = "chosen_messages"
TRANSCRIPT, FUZZY_TEXT = "transcript", "fuzzy_text"
_SAID = dict.fromkeys(["role", "content", "reasoning_content"], pa.string())
MESSAGES_TYPE = pa.list_(pa.struct(_SAID | CALL_FIELDS | {"weight": pa.int8()}))
UNKNOWN_SHAPE = "unknown_shape"

_MAY_FOLLOW: dict[str | None, tuple[str, ...]] = {
    None: ("system", "user"),
    "system": ("user",),
    "user": ("assistant",),
    "assistant": ("user", "tool"),
    "tool": ("tool", "assistant"),
}
# The pairs of Anthropic's HH-RLHF, and of the sets modelled on it, are two such texts.
_SPEAKER = re.compile(r"\n\n(Human|Assistant): ?")


@dataclass
class Dialogue:
    messages: Messages
    """In a pair, the prompt and the chosen answer."""
    rejected: Messages | None
    """The prompt and the rejected answer."""
    tools: list[Row] | None


@dataclass(frozen=True)
class Dialogues:
    """Each part comes from the first of its columns that a row fills."""

    prompt_columns: Sequence[str]
    context_columns: Sequence[str]
    answer_columns: Sequence[str]

    def of(self, row: Row) -> Dialogue:
        column = first_filled(row, self.prompt_columns)
        if first_filled(row, PAIR_COLUMNS[1:]) or (not column and first_filled(row, PAIR_COLUMNS)):
            return self._pair(row, column)
        if not column:
            if any(row.get(name) is not None for name in self.prompt_columns):
                raise Unusable("empty_turn", "the prompt is empty")
            raise Unusable(UNKNOWN_SHAPE, "it has neither messages nor a prompt")
        chat = self._read(row, column)
        if not chat.messages or chat.messages[-1]["role"] != "assistant":
            if name := first_filled(row, self.answer_columns):
                chat.messages += _reply(row[name])
            elif first_filled(row, PAIR_COLUMNS):
                raise Unusable("no_answer", "the pair has no rejected answer")
        return Dialogue(_checked(chat.messages), None, chat.tools)

    def _pair(self, row: Row, column: str | None) -> Dialogue:
        if is_blank(row.get("chosen")):
            raise Unusable("no_answer", "the pair has no chosen answer")
        chats = []
        for name in PAIR_COLUMNS:
            if turns := _whole_conversation(row[name]):
                chats.append(self._read(row | {"messages": turns}, "messages"))
            elif column:
                chats.append(chat := self._read(row, column))
                # Some sets repeat the chosen answer at the end of `messages`.
                if chat.messages and chat.messages[-1]["role"] == "assistant":
                    chat.messages.pop()
                chat.messages += _reply(row[name])
            else:
                raise Unusable(UNKNOWN_SHAPE, "the pair has no prompt")
        chosen, rejected = (_checked(chat.messages) for chat in chats)
        if chosen == rejected:
            raise Unusable("bad_pair", "the chosen and the rejected answer are the same")
        shared = shared_turns(chosen, rejected)
        if any(len(side) == shared or side[shared]["role"] != "assistant" for side in (chosen, rejected)):
            raise Unusable("bad_pair", "the chosen and the rejected conversation have different prompts")
        return Dialogue(chosen, rejected, chats[0].tools)

    def _read(self, row: Row, column: str) -> Conversation:
        context = [name for name in self.context_columns if name != column]
        return _text_only(read_conversation(row, column, context, for_training=True))


def shared_turns(chosen: Messages, rejected: Messages) -> int:
    """The length of a pair's prompt."""
    differing = (at for at, (one, other) in enumerate(zip(chosen, rejected, strict=False)) if one != other)
    return next(differing, min(len(chosen), len(rejected)))


def stored_messages(column: pa.Array | pa.ChunkedArray) -> list[Messages]:
    """Each message with only the keys that it fills, since templates tell a null from a missing key."""
    if column.null_count == len(column):
        return [[] for _ in range(len(column))]
    lists = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    fields = dict(zip(lists.type.value_type.names, lists.flatten().flatten(), strict=True))
    roles, contents = fields.pop("role").to_pylist(), fields.pop("content").to_pylist()
    messages = [{"role": role, "content": content} for role, content in zip(roles, contents, strict=True)]
    for name, values in fields.items():
        for at, value in zip(
            pc.indices_nonzero(values.is_valid()).to_pylist(), values.drop_null().to_pylist(), strict=True
        ):
            messages[at][name] = value
    ends = lists.value_lengths().fill_null(0).to_numpy().cumsum().tolist()
    return [messages[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _whole_conversation(value: Any) -> Any:
    if isinstance(value, str) and value.startswith("\n\nHuman:"):
        parts = _SPEAKER.split(value)
        return [{"from": who, "value": said} for who, said in zip(parts[1::2], parts[2::2], strict=True)]
    turns = parsed(value)
    return value if _are_spoken(turns) and not is_assistants(turns[0]) else None


def _reply(value: Any) -> Messages:
    turns = parsed(value)
    if isinstance(turns, dict) and _are_spoken([turns]):
        value = f"[{value}]" if isinstance(value, str) else [value]
    elif not _are_spoken(turns):
        return [{"role": "assistant", "content": as_text(value)}]
    return _text_only(read_conversation({"messages": value}, "messages", (), for_training=True)).messages


def _are_spoken(turns: Any) -> bool:
    """An answer may well be JSON of its own that has a `role` or a `from`."""
    said = {"content", "value", "parts", "tool_calls", "function_call"}
    return (
        are_messages(turns) and all(said & turn.keys() for turn in turns) and any(map(is_assistants, turns))
    )


def _text_only(chat: Conversation) -> Conversation:
    if chat.pictures:
        raise Unusable("has_pictures", "only text can be tokenized")
    return chat


def _checked(messages: Messages) -> Messages:
    # An empty system message is how many sets say that there is none.
    first = int(bool(messages) and messages[0]["role"] == "system" and is_blank(messages[0]["content"]))
    before, is_trained = None, False
    for number, message in enumerate(messages[first:], first + 1):
        role = message["role"]
        if role not in _MAY_FOLLOW:
            raise Unusable(
                "bad_messages", f"message {number} is from neither a user, an assistant nor a tool"
            )
        if role not in _MAY_FOLLOW[before]:
            raise Unusable("roles_out_of_order", f"message {number}: {role} follows {before or 'the start'}")
        if role != "tool" and not message["content"].strip() and "tool_calls" not in message:
            raise Unusable("empty_turn", f"message {number}, the {role}'s, is empty")
        before, is_trained = role, is_trained or (role == "assistant" and "weight" not in message)
    if before != "assistant":
        raise Unusable("no_answer", "the conversation does not end with the assistant's answer")
    if not is_trained:
        raise Unusable("no_answer", "every answer has the weight 0")
    return messages[first:]
