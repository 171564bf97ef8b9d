"""Renders prompts and counts their tokens, as verl will with this model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from transforms.base import Context
from transforms.chat._conversations import PICTURE, Messages
from transforms.chat._layout import CALL_FIELDS
from transforms.chat._model import ChatModel, is_far_too_long
from transforms.chat._pictures import Picture, picture_tokens
from transforms.chat._renderer import Refused
from transforms.chat._values import Row, Unusable


@dataclass(frozen=True)
class Prompt:
    messages: Messages
    pictures: Sequence[Picture]
    tools: list[Row] | None


@dataclass(frozen=True)
class Measure:
    model: ChatModel
    tools: list[Row] | None
    limit: int

    def state(self) -> dict[str, str]:
        return self.model.state(self._templates, self._processor)

    def __call__(self, prompts: Sequence[Prompt], context: Context) -> list[tuple[str, int] | Unusable]:
        """Each prompt's text and number of tokens, or why it has none."""
        if self.model.lengths.changes is None:
            context.note(
                f"transformers may count tokens otherwise: it builds a {self.model.lengths.class_name} by "
                "rules of its own. Set verl's `data.filter_overlong_prompts`."
            )
        results: dict[int, tuple[str, int] | Unusable] = {}
        requests, further = {}, {}
        for number, prompt in enumerate(prompts):
            try:
                further[number] = self._tokens_of_pictures(prompt.pictures, context)
                requests[number] = self._request(prompt)
            except Unusable as error:
                results[number] = error
        texts = self.model.renderer.render(list(requests.values()))
        counts = self.model.lengths.count(pa.array(texts, pa.large_string()), self.limit).tolist()
        for number, text, count in zip(requests, texts, counts, strict=True):
            refused = isinstance(text, Refused)
            results[number] = Unusable("template_error", text) if refused else (text, count + further[number])
        return [results[number] for number in range(len(prompts))]

    def _request(self, prompt: Prompt) -> tuple[str, Row]:
        messages = prompt.messages
        if is_far_too_long(messages, self.limit):
            raise Unusable("too_long", f"far over {self.limit} tokens")
        if prompt.pictures and self._processor:
            messages = [each | {"content": _in_parts(each["content"])} for each in messages]
        if any(len(each) > 2 and each.keys() & CALL_FIELDS.keys() for each in messages):
            # So verl reads them from Parquet, and some templates tell a null from a missing key.
            messages = [dict.fromkeys(CALL_FIELDS) | each for each in messages]
        tools = prompt.tools if self.tools is None else self.tools
        variables = {"messages": messages} | ({} if tools is None else {"tools": tools})
        return self._templates[tools is not None], variables

    def _tokens_of_pictures(self, pictures: Sequence[Picture], context: Context) -> int:
        """Beyond the one token that the template prints for each."""
        counts = [picture_tokens(picture, self._processor) for picture in pictures]
        if None in counts:
            context.note(
                "The tokens of pictures are not counted, since the model's preprocessor_config.json gives "
                "no `patch_size` and `merge_size`. Set verl's `data.filter_overlong_prompts`."
            )
        return sum(count - 1 for count in counts if count)

    @cached_property
    def _processor(self) -> Row:
        newer = self.model.tokenizer.settings("processor_config.json").get("image_processor")
        return newer or self.model.tokenizer.settings("preprocessor_config.json")

    @cached_property
    def _templates(self) -> list[str]:
        """For prompts without tools, and with them."""
        return [self.model.template(with_tools) for with_tools in (self.tools is not None, True)]


def _in_parts(content: Any) -> Any:
    """As verl hands a message with pictures to a processor's template."""
    if not isinstance(content, str):
        return content
    pieces = filter(None, re.split(f"({PICTURE})", content))
    return [{"type": "image"} if piece == PICTURE else {"type": "text", "text": piece} for piece in pieces]
