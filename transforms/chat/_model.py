"""A chat model's tokenizer and template, as a step's options name them."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from transforms.chat._conversations import Messages
from transforms.chat._lengths import Lengths
from transforms.chat._options import ModelOptions
from transforms.chat._template import Renderer, check_template, model_template, special_tokens
from transforms.errors import UsageError
from transforms.shared.tokenizer import Tokenizer

# No vocabulary comes near this, so a longer text need not be rendered to be known as too long.
MOST_CHARACTERS_PER_TOKEN = 1000


def is_far_too_long(messages: Messages, limit: int) -> bool:
    return sum([len(str(each["content"])) for each in messages]) > MOST_CHARACTERS_PER_TOKEN * max(
        limit, 1000
    )


@dataclass(frozen=True)
class ChatModel:
    options: ModelOptions

    def state(self, templates: list[str], further: Any = None) -> dict[str, str]:
        rules = [templates, self._variables, self.lengths.changes, further]
        digest = hashlib.sha256(json.dumps(rules, default=str).encode()).hexdigest()
        return self.tokenizer.state() | {"chat_template_sha256": digest}

    def template(self, with_tools: bool) -> str:
        if self.options.chat_template is None:
            source = model_template(self.tokenizer, with_tools)
        else:
            try:
                source = Path(self.options.chat_template).read_text("utf-8-sig")
            except (OSError, UnicodeError) as error:
                raise UsageError(f"`chat_template` must name a Jinja file: {error}") from None
        check_template(source)
        return source

    @cached_property
    def tokenizer(self) -> Tokenizer:
        name, revision, token = self.options.tokenizer, self.options.revision, self.options.hf_token
        return Tokenizer(name, revision, token, add_special_tokens=False, parse_special_tokens=True)

    @cached_property
    def lengths(self) -> Lengths:
        return Lengths(self.tokenizer)

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self._variables)

    @cached_property
    def _variables(self) -> dict[str, Any]:
        fixed = {"tools": None, "documents": None, "add_generation_prompt": True}
        return special_tokens(self.tokenizer) | fixed | self.options.chat_template_kwargs
