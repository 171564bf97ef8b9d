"""A conversation as plain text, for the steps that compare or search texts."""

from transforms.chat._conversations import Messages
from transforms.chat._dialogues import shared_turns
from transforms.chat._values import Row

# No letters, which `decontaminate` would take for a part of the text.
SIGNS = {"system": "###", "user": ">>>", "assistant": "<<<", "tool": "==="}
REJECTED_SIGN = "---"


def written_turns(messages: Messages, rejected: Messages | None) -> list[str]:
    """A pair's rejected answer follows the chosen one."""
    turns = [*map(written, messages)]
    if rejected:
        turns += [REJECTED_SIGN, *map(written, rejected[shared_turns(messages, rejected) :])]
    return turns


def written(message: Row) -> str:
    text = message["content"]
    if len(message) > 2:
        calls = [" ".join(call["function"].values()) for call in message.get("tool_calls", ())]
        unweighted = "(0)" * ("weight" in message)
        text = "\n".join(filter(None, [message.get("reasoning_content"), text, *calls, unweighted]))
    return f"{SIGNS[message['role']]} {text}"
