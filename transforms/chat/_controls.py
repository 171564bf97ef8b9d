"""Control tokens: real where a template prints them, and plain text where a message spells them."""

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from transforms.chat._lengths import Lengths, with_spec
from transforms.shared.tokenizer import Ids, Tokenizer

REASONING_TAGS = ("<think>", "</think>")


def placeholder(name: str) -> str:
    """Letters and digits that no text holds by chance, and that no filter of a template escapes."""
    return "z" + hashlib.sha256(name.encode()).hexdigest()[:15]


BREAK = placeholder("break")
"""Stands inside a spelling while the template runs, so that what is left whole is the template's own."""


@dataclass(frozen=True)
class Controls:
    lengths: Lengths
    scaffolding: str
    """What the template prints around plain turns. DeepSeek's role markers are not declared as special."""

    @cached_property
    def tokens(self) -> list[dict[str, Any]]:
        def is_marker(name: str) -> bool:
            return name[0] in "<[" and name in self.scaffolding and name not in REASONING_TAGS

        added = (token for token in self.lengths.tokenizer.added_tokens if len(token["content"]) > 1)
        return [token for token in added if token["special"] or is_marker(token["content"])]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        longest_first = sorted((token["content"] for token in self.tokens), key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def broken(self, value: Any, spared: Collection[str] = ()) -> Any:
        """The text, or the texts in a list or object, with a `BREAK` in each spelling."""
        if isinstance(value, dict):
            return {self.broken(name): self.broken(each, spared) for name, each in value.items()}
        if isinstance(value, list):
            return [self.broken(each, spared) for each in value]
        if not isinstance(value, str):
            return value
        # A spelling may hold the start of another, so the search goes on behind its first character.
        cuts, at = [0], 0
        while found := self.pattern.search(value, at):
            at = found.start() + 1
            cuts += [at] * (found[0] not in spared)
        return BREAK.join(value[start:end] for start, end in pairwise([*cuts, len(value)]))

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        plain = ["" if BREAK in text else text for text in texts]
        ids = self.lengths.trainers.encode_each(plain)
        for at, text in enumerate(texts):
            if text is not plain[at] and text:
                tokenizer, true_ids = self._with_aliases
                ids[at] = true_ids[tokenizer.encode_each([self._aliased(text)])[0]]
        return ids

    @cached_property
    def is_control(self) -> NDArray[np.bool_]:
        """By id."""
        return np.isin(np.arange(self.lengths.tokenizer.vocab_size), [token["id"] for token in self.tokens])

    def _aliased(self, text: str) -> str:
        return self.pattern.sub(lambda found: _alias(found[0]), text).replace(BREAK, "")

    @cached_property
    def _with_aliases(self) -> tuple[Tokenizer, Ids]:
        """A tokenizer that takes the usual spellings for text, and the true id for each of its ids.

        Encoding the stretches between tokens one by one would not do: many treat a text's start specially.
        """
        own = self.lengths.tokenizer
        controls = {token["id"] for token in self.tokens}
        added = [token | {"special": token["id"] in controls} for token in own.added_tokens]
        added += [
            token | {"content": _alias(token["content"]), "id": own.vocab_size + number, "special": False}
            for number, token in enumerate(self.tokens)
        ]
        spec = self.lengths.rebuilt_spec() or json.loads(own.path.read_bytes())
        changes = {"added_tokens": added, "post_processor": None}
        tokenizer = with_spec(replace(own, parse_special_tokens=False), spec | changes)
        true_ids = np.arange(tokenizer.vocab_size)
        for token in self.tokens:
            true_ids[tokenizer.added_ids[_alias(token["content"])]] = token["id"]
        return tokenizer, true_ids


def _alias(spelling: str) -> str:
    return f"<{placeholder(spelling)}>"
