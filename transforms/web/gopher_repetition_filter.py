import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from pydantic import NonNegativeFloat, PositiveInt

from transforms.base import Context
from transforms.columns import ratio
from transforms.web._rules import Measured, Rule, RuleFilter, duplicates
from transforms.web._writing import Writing

PARAGRAPH_BREAK, LINE_BREAK = re.compile(r"\n\n+"), re.compile(r"\n\n*")
Limits = list[tuple[PositiveInt, NonNegativeFloat]]


class GopherRepetitionFilter(RuleFilter):
    """Removes texts that repeat their own paragraphs, lines or phrases: Gopher's rules, from datatrove.

    Each measure is added as a column, named `gopher_` and then like its reason. Null or 0 switches off one of
    the first four limits.
    """

    dup_para_frac: NonNegativeFloat | None = 0.3
    """The greatest share of paragraphs that equal an earlier one."""
    dup_para_char_frac: NonNegativeFloat | None = 0.2
    """The greatest share of characters in such paragraphs."""
    dup_line_frac: NonNegativeFloat | None = 0.3
    """The greatest share of lines that equal an earlier one."""
    dup_line_char_frac: NonNegativeFloat | None = 0.2
    """The greatest share of characters in such lines."""
    top_n_grams: Limits = [(2, 0.2), (3, 0.18), (4, 0.16)]
    """Pairs of n and the greatest share of characters in the commonest run of n words."""
    dup_n_grams: Limits = [(5, 0.15), (6, 0.14), (7, 0.13), (8, 0.12), (9, 0.11), (10, 0.1)]
    """Pairs of n and the greatest share of characters in runs of n words that occurred before."""

    def rules(self) -> list[Rule]:
        blocks = ("dup_para_frac", "dup_para_char_frac", "dup_line_frac", "dup_line_char_frac")
        limits = [
            *((name, getattr(self, name) or None) for name in blocks),
            *((f"top_{n}_gram", limit) for n, limit in self.top_n_grams),
            *((f"duplicated_{n}_n_grams", limit) for n, limit in self.dup_n_grams),
        ]
        return [Rule(reason, f"gopher_{reason}", maximum=limit) for reason, limit in limits]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {rule.measure: pa.float64() for rule in self.rules()}

    def measure(self, texts: pa.ChunkedArray, writings: list[Writing], context: Context) -> Measured:
        from transforms.shared.syllables import by_word
        from transforms.web._ngrams import repeated_characters
        from transforms.web._words import words_of

        tops, dups = (
            np.array([n for n, _ in each], np.int64) for each in (self.top_n_grams, self.dup_n_grams)
        )
        longest = int(max([0, *tops, *dups]))
        counted = [
            repeated_characters(words.hashes, words.lengths, words.bounds, longest, tops, dups)
            for words in words_of(by_word(texts))
        ]
        top_sizes, top_times, repeated = map(np.concatenate, zip(*counted, strict=True))
        spaces = np.outer([writing.has_spaces for writing in writings], tops - 1)
        # datatrove holds even a phrase that occurs once against a text. Long words would then be a fault.
        top_times[(top_times == 1) & ~np.array([[writing.is_english] for writing in writings])] = 0
        strings = texts.to_pylist()
        lengths = np.array([*map(len, strings)])
        shares = [
            *np.array([*map(_repeated_blocks, strings)]).T,
            *(
                ratio(characters, lengths)
                for characters in [*((top_sizes + spaces) * top_times).T, *repeated.T]
            ),
        ]
        return Measured(
            {rule.measure: share for rule, share in zip(self.rules(), shares, strict=True)},
            faults=[None if text.strip() else "empty" for text in strings],
        )


def _repeated_blocks(text: str) -> list[float]:
    shares = []
    for blocks in PARAGRAPH_BREAK.split(text.strip()), LINE_BREAK.split(text):
        count, characters = duplicates(blocks)
        shares += [count / len(blocks), characters / max(len(text), 1)]
    return shares
