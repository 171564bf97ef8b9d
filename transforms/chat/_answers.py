"""Finds the assistant's turns in a rendered conversation.

An answer starts behind the template's cue that follows one question, and ends at the last stop token before
the next. So nothing rests on a shorter conversation's text being the start of a longer one's. Where the
questions' own words do not show their places, the conversation is rendered once more with a mark in each.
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
_ASKING = ("user", "tool")


@dataclass(slots=True)
class Answer:
    turn: int
    start: int
    end: int
    """Behind its end token."""
    lost_reasoning: bool


class Rendering:
    """One conversation on its way through the template."""

    def __init__(self, habits: Habits, messages: Messages, tools: list[Row] | None) -> None:
        if tools and not habits.prints_tools:
            raise _dropped("the list of tools")
        if messages[0]["role"] == "system" and not habits.prints_system:
            raise _dropped("the system message")
        self._habits, self._tools, find = (
            habits,
            tools and habits.controls.broken(tools),
            habits.controls.pattern.search,
        )
        self._messages = [self._for_template(m) if len(m) > 2 or find(m["content"]) else m for m in messages]
        self.text = ""
        self.question_ends: list[int] | None = None

    def request(self, *, marked: bool = False) -> tuple[str, Row]:
        messages = [*map(_marked, self._messages)] if marked else self._messages
        return self._habits.template, {
            "messages": messages,
            "tools": self._tools,
            "add_generation_prompt": False,
        }

    def take(self, text: str) -> None:
        """The template's text. Leaves `question_ends` unset unless each question is in it just once."""
        if isinstance(text, Refused):
            raise Unusable("template_error", str(text))
        self.text, ends = text, [0]
        for message in self._messages:
            if message["role"] == "tool":
                return
            if message["role"] == "user":
                said = message["content"].strip()
                if (at := text.find(said)) < ends[-1] or text.find(said, at + 1) >= 0:
                    return
                ends.append(at + len(said))
        self.question_ends = ends[1:]

    def take_marked(self, marked: str) -> None:
        pieces, asking = marked.split(_MARK), [each for each in self._messages if each["role"] in _ASKING]
        if "".join(pieces) != self.text or len(pieces) - 1 > len(asking):
            raise _unclear()
        if len(pieces) - 1 < len(asking):
            raise _dropped("a tool's result" if any(m["role"] == "tool" for m in asking) else "a user's turn")
        tails = (len(each["content"].rstrip()) - _last_word(each["content"]) for each in asking)
        self.question_ends = [*map(sum, zip(accumulate(map(len, pieces)), tails, strict=False))]

    def finish(self) -> tuple[str, list[Answer]]:
        """The text to train on, and where its answers lie."""
        messages, habits = self._messages, self._habits
        text = self.text + habits.unprinted.get("tool_calls" in messages[-1], "")
        edges, passed, answers = [*(self.question_ends or ()), len(text)], 0, []
        for turn, message in enumerate(messages):
            if message["role"] in _ASKING:
                passed += 1
            elif message["role"] == "assistant":
                first, limit, end = edges[passed - 1], edges[passed], 0
                start = self._start(text, messages[turn - 1]["role"], first, limit)
                for stop in habits.stops:
                    if (at := text.rfind(stop, start, limit)) >= 0:
                        end = max(end, at + len(stop))
                lost_reasoning = _check_printed(message, text[first : end or limit], start - first)
                if not end:
                    raise Unusable("template_error", f"the template gives message {turn + 1} no end token")
                answers.append(Answer(turn, start, end, lost_reasoning))
        return text, answers

    def _start(self, text: str, asker: str, first: int, limit: int) -> int:
        cue = self._habits.cues.get(asker) or self._habits.cues["user"]
        if (at := text.find(cue.head, first, limit)) < 0:
            raise _unclear()
        for given in cue.whole, cue.earlier, cue.head:
            if text.startswith(given, at):
                break
        at += len(given)
        if text.startswith(self._habits.header, at):
            at += len(self._habits.header)
        # A model that is prompted not to think starts behind the thought. Nor does one pad an empty one.
        if _CLOSE in cue.whole and _CLOSE not in given and text.startswith(_OPEN, at):
            closing = cue.whole[cue.whole.index(_CLOSE) :]
            return end + len(closing) if (end := text.find(closing, at, limit)) >= 0 else at
        return at + (given.endswith(f"{_OPEN}\n") and text.startswith(f"\n{_CLOSE}", at))

    def _for_template(self, message: Row) -> Row:
        if "tool_calls" in message:
            message = self._habits.calling(message, parsed)
        if "reasoning_content" in message:
            message = message | {"thinking": message["reasoning_content"]}
        spared = REASONING_TAGS if message["role"] == "assistant" else ()
        broken: Row = self._habits.controls.broken(message, spared)
        return broken


def _marked(message: Row) -> Row:
    if message["role"] not in _ASKING:
        return message
    content, at = message["content"], _last_word(message["content"])
    return message | {"content": content[:at] + _MARK + content[at:]}


def _last_word(content: str) -> int:
    """Where a mark disturbs least. Templates trim a text, and look for tags and flags at its ends."""
    said = content.rstrip()
    return max(said.rfind(" ") + 1, said.rfind("\n") + 1, said.rfind("<"), len(said) - len(said.lstrip()))


def _check_printed(message: Row, printed: str, start: int) -> bool:
    """Whether the answer has lost its reasoning. Raises where the template left out words or calls."""
    reasoning, _, words = (message["content"] or "").rpartition(_CLOSE)
    if words.strip() not in printed:
        raise _dropped("an answer's text")
    if len(message) == 2 and not reasoning:
        return False
    if any(call["function"]["name"] not in printed for call in message.get("tool_calls", ())):
        raise _dropped("a tool call")
    thoughts = [*reasoning.replace(_OPEN, _CLOSE).split(_CLOSE), message.get("reasoning_content", "")]
    return any(thought.strip() not in printed[start:] for thought in thoughts)


def _dropped(what: str) -> Unusable:
    return Unusable("template_drops_text", f"the template leaves out {what}")


def _unclear() -> Unusable:
    return Unusable("template_error", "the template's text does not show where the answers are")
