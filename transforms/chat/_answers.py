"""Renders conversations, and finds the assistant's turns in the text.

A conversation is rendered twice: as it is, and with a mark in each message that an answer lies between. An
answer starts behind the template's cue after one mark, and ends at the last stop token before the next. So
nothing rests on a shorter conversation's text being the start of a longer one's, and the cost is linear.
"""

from dataclasses import dataclass
from itertools import accumulate

from transforms.chat._controls import REASONING_TAGS, placeholder
from transforms.chat._conversations import Messages
from transforms.chat._habits import Habits
from transforms.chat._renderer import Refused
from transforms.chat._values import Row, Unusable, parsed

_MARK = placeholder("mark")
_OPEN, _CLOSE = REASONING_TAGS


@dataclass
class Answer:
    turn: int
    start: int
    end: int
    """Behind its end token."""
    lost_reasoning: bool


@dataclass
class Rendering:
    """One conversation on its way through the template."""

    habits: Habits
    messages: Messages
    tools: list[Row] | None

    def requests(self) -> list[tuple[str, Row]]:
        """For the renderer, whose two texts `answers` takes."""
        habits, plain, marked = self.habits, [], []
        if self.tools and not habits.prints_tools:
            raise _dropped("the list of tools")
        if self.messages[0]["role"] == "system" and not habits.prints_system:
            raise _dropped("the system message")
        for message in self.messages:
            role = message["role"]
            if len(message) > 2 or habits.controls.find(message["content"]):
                message = self._for_template(message)
            plain.append(message)
            if role in ("user", "tool"):
                content, at = message["content"], _last_word(message["content"])
                message = message | {"content": content[:at] + _MARK + content[at:]}
            marked.append(message)
        self._given = plain
        variables = {
            "tools": self.tools and habits.controls.broken(self.tools),
            "add_generation_prompt": False,
        }
        return [(habits.template, variables | {"messages": each}) for each in (plain, marked)]

    def answers(self, text: str, marked: str) -> tuple[str, list[Answer]]:
        """The text to train on, and where its answers lie."""
        if isinstance(text, Refused):
            raise Unusable("template_error", str(text))
        messages, pieces = self._given, marked.split(_MARK)
        if "".join(pieces) != text:
            raise _unclear()
        if len(pieces) - 1 < (expected := sum(each["role"] in ("user", "tool") for each in messages)):
            raise _dropped(
                "a tool's result" if any(m["role"] == "tool" for m in messages) else "a user's turn"
            )
        if len(pieces) - 1 > expected:
            raise _unclear()
        text += self.habits.unprinted.get("tool_calls" in messages[-1], "")
        marks, passed, answers = [*accumulate(map(len, pieces[:-1])), len(text)], 0, []
        for turn, message in enumerate(messages):
            if message["role"] == "assistant":
                start = self._start(text, messages[turn - 1], marks[passed - 1], marks[passed])
                end = self._end(text, start, marks[passed])
                lost_reasoning = _check_printed(
                    message, text[marks[passed - 1] : end or marks[passed]], text[start:end]
                )
                if not end:
                    raise Unusable(
                        "template_error", f"the template ends message {turn + 1} with no end token"
                    )
                answers.append(Answer(turn, start, end, lost_reasoning))
            elif message["role"] != "system":
                passed += 1
        return text, answers

    def _start(self, text: str, before: Row, mark: int, limit: int) -> int:
        said = before["content"].rstrip()
        cue = self.habits.cues.get(before["role"]) or self.habits.cues["user"]
        if (at := text.find(cue.head, mark + len(said) - _last_word(said), limit)) < 0:
            raise _unclear()
        given = next(each for each in (cue.whole, cue.earlier, cue.head) if text.startswith(each, at))
        at += len(given)
        if text.startswith(self.habits.header, at):
            at += len(self.habits.header)
        # A model that is prompted not to think starts behind the thought. Nor does one pad an empty one.
        _, closed, tail = cue.whole.partition(_CLOSE)
        thinks_unasked = closed and _CLOSE not in given and text.startswith(_OPEN, at)
        if thinks_unasked and (end := text.find(closed + tail, at, limit)) >= 0:
            return end + len(closed + tail)
        return at + (given.endswith(f"{_OPEN}\n") and text.startswith(f"\n{_CLOSE}", at))

    def _end(self, text: str, start: int, limit: int) -> int:
        ends = [at + len(stop) for stop in self.habits.stops if (at := text.rfind(stop, start, limit)) >= 0]
        return max(ends, default=0)

    def _for_template(self, message: Row) -> Row:
        controls = self.habits.controls
        if "tool_calls" in message:
            message = self.habits.calling(message, parsed)
        if "reasoning_content" in message:
            message = message | {"thinking": message["reasoning_content"]}
        broken: Row = controls.broken(message, REASONING_TAGS if message["role"] == "assistant" else ())
        return broken


def _last_word(content: str) -> int:
    """Where a mark disturbs least. Templates trim a text, and look for tags and flags at its ends."""
    said = content.rstrip()
    return max(said.rfind(" ") + 1, said.rfind("\n") + 1, said.rfind("<"), len(said) - len(said.lstrip()))


def _check_printed(message: Row, printed: str, answer: str) -> bool:
    """Whether the answer has lost its reasoning. Raises where the template left out words or calls."""
    reasoning, _, words = (message["content"] or "").rpartition(_CLOSE)
    if words.strip() not in printed:
        raise _dropped("an answer's text")
    if any(call["function"]["name"] not in printed for call in message.get("tool_calls", ())):
        raise _dropped("a tool call")
    thoughts = [*reasoning.replace(_OPEN, _CLOSE).split(_CLOSE), message.get("reasoning_content", "")]
    return any(thought.strip() not in answer for thought in thoughts)


def _dropped(what: str) -> Unusable:
    return Unusable("template_drops_text", f"the template leaves out {what}")


def _unclear() -> Unusable:
    return Unusable("template_error", "the template's text does not show where the answers are")
