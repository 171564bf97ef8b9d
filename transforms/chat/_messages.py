"""Reads a prompt and its answer from a row, in the forms in which people store them."""

import json
import re
from typing import Any, TypeAlias

from pydantic_core import from_json

Messages: TypeAlias = list[dict[str, str]]

# How a list of messages starts when a CSV file or a database holds it as text.
_SERIALIZED = re.compile(r"""\s*\[\s*\{\s*["'](role|content)["']\s*:""")


class Unusable(Exception):
    """A row that gives no prompt. Its arguments are the ledger's reason and detail."""


def read_messages(prompt: Any) -> Messages:
    if isinstance(prompt, str) and _SERIALIZED.match(prompt):
        try:
            prompt = from_json(prompt)
        except ValueError as error:
            raise Unusable("bad_messages", f"the list of messages is not JSON: {error}") from None
    if isinstance(prompt, list):
        return [_message(number, message) for number, message in enumerate(prompt, 1)]
    if isinstance(prompt, dict):
        raise Unusable("bad_messages", "the prompt is an object, not text or a list of messages")
    return [{"role": "user", "content": as_text(prompt)}]


def _message(number: int, message: Any) -> dict[str, str]:
    if not isinstance(message, dict):
        raise Unusable("bad_messages", f"message {number} is not an object with a role and content")
    if message.get("tool_calls"):
        raise Unusable("bad_messages", f"message {number} has tool calls, for which the schema has no place")
    for key in ("role", "content"):
        if not isinstance(message.get(key), str):
            raise Unusable("bad_messages", f"message {number} has no text as its '{key}'")
    return {"role": message["role"], "content": message["content"]}


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        # One fraction among the inputs turns a column of whole numbers into floats.
        value = int(value)
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def is_blank(value: Any) -> bool:
    # NaN is what pandas leaves in an empty cell.
    return value is None or value != value or value == [] or (isinstance(value, str) and not value.strip())
