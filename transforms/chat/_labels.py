"""Turns conversations into token ids, and marks those that carry loss."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from transforms.chat._answers import Answer, Rendering
from transforms.chat._controls import BREAK, Controls
from transforms.chat._conversations import Messages
from transforms.chat._habits import Habits
from transforms.chat._model import ChatModel, is_far_too_long
from transforms.chat._token_columns import Labelled
from transforms.chat._values import Row, Unusable
from transforms.shared.tokenizer import Ids

# The stretch from a control token to an answer's edge is mostly the same few words.
LONGEST_REMEMBERED, MOST_REMEMBERED = 200, 10_000
MOST_PARTS = 8
"""Into which one token may fall when more text follows."""
Result = TypeVar("Result")


@dataclass
class Encoded:
    text: str
    ids: Ids
    answers: list[Answer]
    tokens: list[tuple[int, int]]
    """Where each answer starts and ends in `ids`."""
    spells_controls: bool

    def labelled(self, chosen: Sequence[int]) -> Labelled:
        """With the loss on those of its answers."""
        edges = [0, *(edge for at in chosen for edge in (self.answers[at].start, self.answers[at].end))]
        edges += [len(self.text)] * (edges[-1] < len(self.text))
        pieces = [self.text[start:end] for start, end in pairwise(edges)]
        if self.spells_controls:
            pieces = [piece.replace(BREAK, "") for piece in pieces]
        return Labelled(self.ids, [self.tokens[at] for at in chosen], pieces)


@dataclass
class Encoder:
    model: ChatModel
    _remembered: dict[str, list[int]] = field(default_factory=dict)

    @cached_property
    def templates(self) -> list[str]:
        """For conversations without tools, and with them."""
        return [self.model.template(with_tools) for with_tools in (False, True)]

    @cached_property
    def habits(self) -> Habits:
        return Habits.of(self.model, self.templates[0], with_tools=False)

    @cached_property
    def _habits_with_tools(self) -> Habits:
        if self.templates[0] == self.templates[1]:
            return self.habits
        habits = Habits.of(self.model, self.templates[1], with_tools=True)
        habits.controls = self.habits.controls
        return habits

    def encode(
        self, chats: Sequence[tuple[Messages, list[Row] | None]], limit: int
    ) -> list[Encoded | Unusable]:
        """Given each conversation's messages and tools."""
        results: dict[int, Encoded | Unusable] = {}

        def each(
            step: Callable[..., Result], numbers: Iterable[int], *arguments: Iterable[Any]
        ) -> dict[int, Result]:
            """Leaves out the conversations that it finds unusable."""
            done = {}
            for number, *given in zip(numbers, *arguments, strict=True):
                try:
                    done[number] = step(*given)
                except Unusable as error:
                    results[number] = error
            return done

        def begin(messages: Messages, tools: list[Row] | None) -> Rendering:
            if is_far_too_long(messages, limit):
                raise Unusable("too_long", f"far over {limit} tokens")
            return Rendering(self._habits_with_tools if tools else self.habits, messages, tools)

        render = self.model.renderer.render
        begun = each(begin, range(len(chats)), *zip(*chats, strict=True))
        taken = each(Rendering.take, begun, begun.values(), render([r.request() for r in begun.values()]))
        unsure = {number: begun[number] for number in taken if begun[number].question_ends is None}
        marked = render([r.request(marked=True) for r in unsure.values()])
        each(Rendering.take_marked, unsure, unsure.values(), marked)
        left = {number: begun[number] for number in taken if number not in results}
        found = each(Rendering.finish, left, left.values())
        controls = self.habits.controls
        encodings = controls.encode([text for text, _ in found.values()])
        for (number, (text, answers)), ids in zip(found.items(), encodings, strict=True):
            results[number] = self._placed(controls, text, ids, answers)
        return [results[number] for number in range(len(chats))]

    def _placed(self, controls: Controls, text: str, ids: Ids, answers: list[Answer]) -> Encoded | Unusable:
        """The tokenizer gives no offsets, but control tokens can be counted in both the text and the ids."""
        in_text = [0] + [found.start() for found in controls.pattern.finditer(text)]
        in_ids = [0, *controls.is_control[ids].nonzero()[0].tolist()]
        if len(in_text) != len(in_ids):
            return Unusable("special_token", "the tokenizer turns some of the text into a special token")

        def token_at(place: int) -> int:
            """A token that lies across the place counts as behind it."""
            anchor = bisect_left(in_text, place) - 1
            stretch, first = self._ids_of(controls, text[in_text[anchor] : place]), in_ids[anchor]
            if ids[first : first + len(stretch)].tolist() == stretch:
                return first + len(stretch)
            # The text that follows may join the stretch's last token, or part it.
            pieces = self.model.lengths.trainers.pieces
            ends = [*accumulate(map(len, pieces(ids[first : first + len(stretch) + MOST_PARTS].tolist())))]
            return first + bisect_right(ends, sum(map(len, pieces(stretch))))

        tokens = [(token_at(each.start), token_at(each.end)) for each in answers]
        return Encoded(text, ids, answers, tokens, BREAK in text)

    def _ids_of(self, controls: Controls, text: str) -> list[int]:
        if (ids := self._remembered.get(text)) is None:
            ids = controls.encode([text])[0].tolist()
            if len(text) <= LONGEST_REMEMBERED and len(self._remembered) < MOST_REMEMBERED:
                self._remembered[text] = ids
        return ids
