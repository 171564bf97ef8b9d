"""Reads a conversation from a row, in each of the spellings in which people store one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from transforms.chat._values import Row, Unusable, as_text, first_filled, is_blank, parsed, without_nulls

Messages: TypeAlias = list[dict[str, Any]]

CHAT_COLUMNS = ("messages", "conversations", "conversation")
PROMPT_COLUMNS = (*CHAT_COLUMNS, "prompt", "question", "problem", "instruction", "input")
REPLY_COLUMNS = ("completion", "response", "output", "solution")
PAIR_COLUMNS = ("chosen", "rejected")
CONTEXT_COLUMNS = ("context", "input")
SYSTEM_COLUMNS = ("system", "system_prompt")
TOOL_COLUMNS = ("tools", "functions")
PICTURE_COLUMNS = ("images", "image")
COMPANION_COLUMNS = (*SYSTEM_COLUMNS, *TOOL_COLUMNS, *PICTURE_COLUMNS, "history")
PICTURE = "<image>"
"""Where a picture stands in a message's text."""

_ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human", "prompter"], "user"),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "bard", "bing", "model", "bot", "ai"], "assistant"),
    **dict.fromkeys(["tool", "observation", "function", "function_response", "tool_response"], "tool"),
    **dict.fromkeys(["function_call", "tool_call"], "call"),
}
_REASONING = ("reasoning_content", "reasoning", "thinking")
# With 0 or false in one of these, a turn is context and no example.
_WEIGHTS = ("weight", "loss", "train", "training")
# How a list of messages starts when a CSV file or a database holds it as text.
_SERIALIZED = re.compile(r"""\s*\[\s*\{\s*["'](role|content|from|value)["']\s*:""")


@dataclass
class Conversation:
    messages: Messages
    """Each has a role and text. Some have `tool_calls`, and a tool's may have `tool_call_id` and `name`."""
    tools: list[Row] | None
    pictures: list[Any]
    """As the row gave them, one for each `PICTURE` in the messages."""


def read_conversation(
    row: Row, column: str, context_columns: Sequence[str], *, for_training: bool = False
) -> Conversation:
    """The conversation in `column`, with what the row's other columns add to it.

    `for_training` keeps an assistant's `reasoning_content` and `weight`, and a turn that has no content.
    """
    inline: list[Any] = []
    turns, last = listed_turns(without_nulls(row[column]), column), []
    if turns is None:
        turns, last = _history(without_nulls(row.get("history"))), [_question(row, column, context_columns)]
    messages = [
        _message(turn, f"message {n}", inline, for_training) for n, turn in enumerate(turns, 1)
    ] + last
    if name := first_filled(row, SYSTEM_COLUMNS):
        _add_system(messages, _text(row[name], f"the column '{name}'", inline))
    return Conversation(messages, _tools(row), _placed_pictures(row, messages, inline))


def listed_turns(value: Any, column: str) -> list[Any] | None:
    """The messages as they are spelled, or None for a lone question."""
    if isinstance(value, str) and (
        _SERIALIZED.match(value) or (column in CHAT_COLUMNS and value.lstrip().startswith(("[", "{")))
    ):
        value = parsed(value)
        if isinstance(value, str):
            raise Unusable("bad_messages", "the list of messages is not JSON")
    if isinstance(value, dict):
        # The `datasets` library stores a Sequence of objects as an object of lists.
        if not all(isinstance(each, list) for each in value.values()):
            raise Unusable("bad_messages", "the prompt is an object, not text or a list of messages")
        if len({len(each) for each in value.values()}) > 1:
            raise Unusable("bad_messages", "the lists of roles and contents differ in length")
        return [dict(zip(value, turn, strict=True)) for turn in zip(*value.values(), strict=True)]
    return value if isinstance(value, list) else None


def are_messages(turns: Any) -> bool:
    return (
        isinstance(turns, list)
        and bool(turns)
        and all(isinstance(turn, dict) and turn.keys() & {"role", "from"} for turn in turns)
    )


def is_assistants(turn: Row) -> bool:
    return _ROLES.get(str(turn.get("role") or turn.get("from")).lower()) in ("assistant", "call")


def reply_text(message: Row) -> str:
    """What an assistant said, or else the calls that it made, as JSON."""
    if functions := [call["function"] for call in message.get("tool_calls", ())]:
        return as_text([each | {"arguments": parsed(each["arguments"])} for each in functions])
    return str(message["content"])


def _question(row: Row, column: str, context_columns: Sequence[str]) -> Row:
    question = as_text(row[column])
    contexts = [as_text(row[name]) for name in context_columns if not is_blank(row.get(name))]
    # A `prompt` beside Alpaca's columns is usually those columns written out.
    further = [text for text in contexts if column == "instruction" or text not in question]
    return {"role": "user", "content": "\n\n".join([question, *further])}


def _history(value: Any) -> list[Any]:
    """Alpaca's earlier turns: pairs of a question and its reply, or messages."""
    if is_blank(value):
        return []
    entries, turns = parsed(value), []
    for entry in entries if isinstance(entries, list) else [None]:
        if isinstance(entry, dict):
            turns.append(entry)
        elif isinstance(entry, list) and len(entry) == 2:
            turns += [{"role": "user", "content": entry[0]}, {"role": "assistant", "content": entry[1]}]
        else:
            raise Unusable("bad_messages", "'history' is not a list of [question, reply] pairs")
    return turns


def _message(turn: Any, place: str, pictures: list[Any], for_training: bool) -> Row:
    spelled = (turn.get("role") or turn.get("from")) if isinstance(turn, dict) else None
    if not isinstance(spelled, str):
        raise Unusable("bad_messages", f"{place} is not an object with a role and content")
    # A template may know roles of its own, but a speaker's name is none.
    role = _ROLES.get(spelled.lower(), turn.get("role"))
    if not role:
        raise Unusable("bad_messages", f"{place} is from neither a user, an assistant nor a tool")
    if (content := turn.get("content")) is None and (content := turn.get("value")) is None:
        content = turn.get("parts")
    calls = turn.get("tool_calls") or turn.get("function_call")
    if for_training and role == "assistant" and isinstance(content, list):
        thoughts, called, content = _sorted_parts(content)
        turn, calls = {_REASONING[0]: thoughts, "content": content} | without_nulls(turn), calls or called
    if role == "call":
        role, content, calls = "assistant", None, content
    if content is None and not calls and not for_training:
        raise Unusable("bad_messages", f"{place} has no content")
    if role == "tool" and not isinstance(content, list):
        content = as_text(content)
    message: Row = {"role": role, "content": "" if content is None else _text(content, place, pictures)}
    if calls := parsed(calls):
        message["tool_calls"] = [_call(call, place) for call in _listed(calls)]
    if role == "tool":
        message |= {key: as_text(turn[key]) for key in ("tool_call_id", "name") if turn.get(key)}
    elif role == "assistant" and for_training and len(turn) > 2:
        if name := first_filled(turn, _REASONING):
            message["reasoning_content"] = _text(turn[name], place, pictures)
        if any(turn.get(key) == 0 for key in _WEIGHTS):
            message["weight"] = 0
    return message


def _sorted_parts(parts: list[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """An assistant's reasoning, its calls, and the rest."""
    thoughts, calls, rest = [], [], []
    for part in parts:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind in _REASONING:
            thoughts.append(part.get(kind) or part.get("text") or part.get("value") or "")
        elif kind == "tool_call":
            calls.append(parsed(part.get("value")) or part)
        else:
            rest.append(part)
    return thoughts, calls, rest


def _text(content: Any, place: str, pictures: list[Any]) -> str:
    if isinstance(content, str):
        return content
    text = ""
    for part in _listed(content):
        said = part
        if isinstance(part, dict):
            said = (
                part.get("value")
                if part.get("type") == "text" and part.get("text") is None
                else part.get("text")
            )
        if isinstance(part, dict) and part.get("type") in ("image", "image_url", "input_image"):
            pictures.append(_picture_in(part))
            text += PICTURE
        elif isinstance(said, str):
            touching = text[-1:].strip() and said[:1].strip() and not text.endswith(PICTURE)
            text += f"\n{said}" if touching else said
        else:
            raise Unusable("bad_messages", f"{place} holds something other than text and pictures")
    return text


def _picture_in(part: Row) -> Any:
    """None where the part only marks the place of a picture in the row's own column."""
    found = next((part[key] for key in ("image", "image_url", "url", "path") if part.get(key)), None)
    return found["url"] if isinstance(found, dict) and found.get("url") else found


def _call(call: Any, place: str) -> Row:
    function = (call.get("function") or call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise Unusable("bad_messages", f"{place} has a tool call with no name")
    # Text, as OpenAI has it: no one Parquet type holds every function's arguments.
    arguments = as_text(function.get("arguments") or {})
    return {
        "id": as_text(call.get("id")) or None,
        "type": "function",
        "function": {"name": function["name"], "arguments": arguments},
    }


def _add_system(messages: Messages, text: str) -> None:
    if not messages or messages[0]["role"] != "system":
        messages.insert(0, {"role": "system", "content": text})
    elif text not in messages[0]["content"]:
        messages[0]["content"] = f"{text}\n\n{messages[0]['content']}"


def _tools(row: Row) -> list[Row] | None:
    if not (name := first_filled(row, TOOL_COLUMNS)):
        return None
    tools = [parsed(tool) for tool in _listed(parsed(without_nulls(row[name])))]
    if not all(isinstance(tool, dict) for tool in tools):
        raise Unusable("bad_messages", f"'{name}' is not a list of JSON schemas")
    return [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools] or None


def _placed_pictures(row: Row, messages: Messages, inline: list[Any]) -> list[Any]:
    name = first_filled(row, PICTURE_COLUMNS)
    if not name and not inline:
        return []
    pictures = [each for each in inline if each is not None] or _listed(parsed(row[name]) if name else [])
    marks = sum(message["content"].count(PICTURE) for message in messages)
    if not marks and (asking := next((each for each in messages if each["role"] == "user"), None)):
        asking["content"] = PICTURE * len(pictures) + asking["content"]
    elif marks != len(pictures):
        raise Unusable("bad_images", f"the messages mark {marks} pictures, but the row has {len(pictures)}")
    return pictures


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
