"""How a chat template opens and closes an answer, learned by rendering a few made-up conversations."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product, takewhile
from typing import Self

from transforms.chat._controls import REASONING_TAGS, Controls, placeholder
from transforms.chat._conversations import Messages
from transforms.chat._model import ChatModel
from transforms.chat._renderer import Refused
from transforms.chat._values import Row, as_text
from transforms.errors import UsageError

_ASK, _SAY, _ASK_AGAIN, _SAY_AGAIN, _RULE, _VALUE, _RESULT, _ABOUT = map(placeholder, "abcdefgh")
# Mistral's templates want nine characters in a call's id.
_NAME = placeholder("name")[:9]
_PARAMETERS = {"type": "object", "properties": {"a": {"type": "string", "description": "a"}}, "required": []}
_TOOLS = [{"type": "function", "function": {"name": _NAME, "description": _ABOUT, "parameters": _PARAMETERS}}]
_UNIT = re.compile(r"<[^<>]*>|\w+|.", re.DOTALL)
_ADVICE = "Name an instruction-tuned model, or set `chat_template` to a file with another."

Render = Callable[..., str]


@dataclass(frozen=True)
class Cue:
    """What stands between a message and the answer to it."""

    whole: str
    """As the model is prompted. It may begin the answer, as with `<think>`."""
    head: str
    """The part that stands before every answer."""
    earlier: str
    """As it stands before an answer that is not the last."""


@dataclass
class Habits:
    template: str
    controls: Controls
    cues: dict[str, Cue] = field(default_factory=dict)
    """By the role of the message before."""
    header: str = ""
    """What opens the assistant's turn, where that takes a special token of its own."""
    stops: set[str] = field(default_factory=set)
    """The tokens that end an answer, each with the white space that follows it."""
    unprinted: dict[bool, str] = field(default_factory=dict)
    """The last answer's end token, by whether it has calls, where the template leaves it to the next turn."""
    prints_system: bool = True
    prints_tools: bool = False
    arguments_as_text: bool = False
    no_content: str | None = ""
    """What the template wants as the content of a turn that only calls tools."""

    @classmethod
    def of(cls, model: ChatModel, template: str, with_tools: bool) -> Self:
        def render(*messages: Row, prompt: bool = False, tools: list[Row] | None = None) -> str:
            tools = _TOOLS if with_tools else tools
            variables = {"messages": [*messages], "tools": tools, "add_generation_prompt": prompt}
            return model.renderer.render([(template, variables)])[0]

        opening = [_turn("user", _ASK), _turn("assistant", _SAY)]
        longer = [*opening, _turn("user", _ASK_AGAIN), _turn("assistant", _SAY_AGAIN)]
        prompt, one, two = render(opening[0], prompt=True), render(*opening), render(*longer)
        if refusal := next((text for text in (prompt, one) if isinstance(text, Refused)), None):
            raise UsageError(f"the chat template refuses a question with its answer ({refusal}). {_ADVICE}")
        if _ASK not in prompt or _ASK not in one or _SAY not in one:
            raise UsageError(f"the chat template does not print the messages' text. {_ADVICE}")
        two = two if _SAY in two and _ASK_AGAIN in two else ""
        habits = cls(template, Controls(model.lengths, _between(two or one, _ASK, _SAY_AGAIN)))
        habits._learn_cue("user", _between(prompt, _ASK), _between(one, _ASK), _between(two, _ASK, _SAY))
        head = habits.cues["user"].head
        habits.header = next((head[at.start() :] for at in [*habits.controls.pattern.finditer(head)][1:]), "")
        if not habits._learn_stops(False, _between(one, _SAY), _between(two, _SAY, _ASK_AGAIN)):
            raise UsageError(
                "the chat template ends an answer with none of this tokenizer's special tokens, so the model "
                f"would never learn to stop. {_ADVICE}"
            )
        with_system = render(_turn("system", _RULE), *opening)
        habits.prints_system = isinstance(with_system, Refused) or _RULE in with_system
        habits.prints_tools = _ABOUT in render(*opening, tools=_TOOLS)
        habits._learn_tools(render)
        return habits

    def calling(self, message: Row, arguments: Callable[[str], object]) -> Row:
        """A message with tool calls, in the form that this template takes."""
        calls = []
        for call in message["tool_calls"]:
            text = call["function"]["arguments"]
            function = call["function"] | {"arguments": text if self.arguments_as_text else arguments(text)}
            calls.append(
                {"type": "function", "function": function} | ({"id": call["id"]} if call["id"] else {})
            )
        return message | {"content": message["content"] or self.no_content, "tool_calls": calls}

    def _learn_tools(self, render: Render) -> None:
        function = {"name": _NAME, "arguments": as_text({"a": _VALUE})}
        call = _turn("assistant", "") | {"tool_calls": [{"id": _NAME, "function": function}]}
        result = _turn("tool", _RESULT) | {"tool_call_id": _NAME, "name": _NAME}
        # The first form in which the template prints a call is the one to keep.
        for self.arguments_as_text, self.no_content in product((False, True), ("", None)):
            asked: Messages = [_turn("user", _ASK), self.calling(call, lambda _: {"a": _VALUE})]
            if _VALUE in (called := render(*asked)):
                break
        else:
            self.arguments_as_text, self.no_content = False, ""
            asked, called = [_turn("user", _ASK), _turn("assistant", _SAY)], ""
        prompt = render(*asked, result, prompt=True)
        answered = render(*asked, result, _turn("assistant", _SAY))
        if _RESULT in prompt and _RESULT in answered:
            # Some templates repeat the call's name or id after its result.
            cues = (_between(text, _RESULT).rpartition(_NAME)[2] for text in (prompt, answered))
            self._learn_cue("tool", *cues)
        if called:
            ending, leading_on = _between(called, _VALUE), _between(answered, _VALUE, _RESULT)
            self._learn_stops(True, ending.rpartition(_NAME)[2], leading_on)

    def _learn_cue(self, role: str, prompt: str, last: str, earlier: str = "") -> None:
        head = re.split("|".join(REASONING_TAGS), _common_start(prompt, last, earlier or last))[0]
        is_rewritten = last.startswith(prompt) and earlier and not earlier.startswith(prompt)
        self.cues[role] = Cue(prompt, head, earlier if is_rewritten else head)

    def _learn_stops(self, has_calls: bool, ending: str, leading_on: str) -> bool:
        """Given what follows an answer as the last turn, and what follows it up to the next message."""
        ending = ending.removesuffix(self.header)  # Some templates prompt for another answer unasked.
        last, shared = self._stops_in(ending), self._stops_in(_common_start(ending, leading_on))
        earlier = shared[-1:] or self._stops_in(leading_on)[:1]
        if earlier and not last:
            self.unprinted[has_calls] = earlier[0].rstrip()
        self.stops |= {*last[-1:], *(stop.rstrip() if not last else stop for stop in earlier)}
        return bool(last or earlier)

    def _stops_in(self, text: str) -> list[str]:
        return re.findall(rf"(?:{self.controls.pattern.pattern})\s*", text)


def _turn(role: str, content: str) -> Row:
    return {"role": role, "content": content}


def _between(text: str, first: str, second: str | None = None) -> str:
    rest = text.partition(first)[2]
    return rest.partition(second)[0] if second else rest


def _common_start(*texts: str) -> str:
    """It ends in the middle of no tag or word."""
    columns = zip(*map(_UNIT.findall, texts), strict=False)
    return "".join(units[0] for units in takewhile(lambda units: len({*units}) == 1, columns))
