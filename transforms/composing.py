"""Texts that hold real special tokens.

The text spells such a token like any other characters. A column beside it says which spellings are
real, so that no document can pass its own text off as one.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa

from transforms.base import BatchTransform, Context, Verdict
from transforms.errors import UsageError

SPECIAL_TOKENS = "dpk_special_tokens"
SPECIAL_TOKENS_TYPE = pa.list_(pa.struct([("token", pa.string()), ("start", pa.int64())]))
"""Each with its place in the text, in characters."""


@dataclass(frozen=True)
class Token:
    """One of the tokenizer's special tokens, which `tokenization` turns into its id."""

    spelling: str


Composed: TypeAlias = str | Sequence[str | Token]


def spell(parts: Iterable[Composed | None]) -> tuple[str, list[dict[str, Any]], list[int]]:
    """The text of all parts, its special tokens, and where each part starts."""
    texts, tokens, starts, length = [], [], [], 0
    for part in parts:
        starts.append(length)
        for piece in [part] if isinstance(part, str | Token) else part or ():
            if isinstance(piece, Token):
                tokens.append({"token": piece.spelling, "start": length})
                piece = piece.spelling
            elif not isinstance(piece, str):
                raise TypeError(f"a text is made of strings and Tokens, not {type(piece).__name__}")
            texts.append(piece)
            length += len(piece)
    return "".join(texts), tokens, starts


def refuse_composed(schema: pa.Schema) -> None:
    if SPECIAL_TOKENS in schema.names:
        raise UsageError(
            "its documents are merged or composed already, and would lose their special tokens. "
            "Name an earlier parent with `after`."
        )


class Composer(BatchTransform):
    """Rewrites the text, with special tokens in it. No later step may change that text."""

    role = "Mapper"

    @abstractmethod
    def compose(self, batch: pa.Table, context: Context) -> Sequence[Composed | None]:
        """For each row, a list of strings and `Token`s."""

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        refuse_composed(schema)
        return super().output_schema(schema)

    def rewrites(self) -> list[str]:
        return [self.text_column]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {SPECIAL_TOKENS: SPECIAL_TOKENS_TYPE}

    def apply(self, batch: pa.Table, context: Context) -> Verdict:
        rows = [(None, []) if row is None else spell([row])[:2] for row in self.compose(batch, context)]
        texts, tokens = [text for text, _ in rows], [tokens for _, tokens in rows]
        return Verdict(columns={self.text_column: texts, SPECIAL_TOKENS: tokens})
