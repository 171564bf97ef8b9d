"""The options of a step that prepares texts for the tokenizer of a later one."""

from functools import cached_property
from typing import ClassVar

from pydantic import Field

from transforms.base import LocalPath, Transform
from transforms.shared.tokenizer import Tokenizer


class FollowsTokenizer(Transform):
    follows: ClassVar = {"tokenization": ("tokenizer", "revision", "hf_token")}
    operational = frozenset({"hf_token"})

    tokenizer: LocalPath = Field("HuggingFaceTB/SmolLM2-135M", min_length=1)
    """A Hub name, a folder or a tokenizer.json. By default, that of the `tokenization` step below it."""
    revision: str | None = None
    """The tokenizer's branch, tag or commit on the Hub."""
    hf_token: str | None = Field(None, repr=False)
    """A token for a private or gated tokenizer."""

    @cached_property
    def encoder(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.revision, self.hf_token)
