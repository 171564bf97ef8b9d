from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, NonNegativeInt

from transforms.base import Context
from transforms.columns import ratio
from transforms.web._rules import Measured, Rule, RuleFilter
from transforms.web._stop_words import STOP_WORDS
from transforms.web._writing import Writing

if TYPE_CHECKING:
    from transforms.web._words import Words

WORD_LENGTHS = (3, 10)
TELLING_STOP_WORDS = 5
"""So many of another language's show that a text which names no language is prose, though not English."""


class GopherQualityFilter(RuleFilter):
    """Removes texts that are too short, too long or unlike prose: Gopher's rules, from datatrove.

    A punctuation mark counts as a word, except for the number and the length of words. Each measure is added
    as a column, and is null where its rule does not suit the language. Null or 0 switches a limit off.
    """

    min_doc_words: NonNegativeInt | None = 50
    """The fewest words."""
    max_doc_words: NonNegativeInt | None = 100_000
    """The most words."""
    min_avg_word_length: NonNegativeFloat | None = WORD_LENGTHS[0]
    """The least mean length of a word. Only English is held to the default lengths."""
    max_avg_word_length: NonNegativeFloat | None = WORD_LENGTHS[1]
    """The greatest mean length of a word."""
    max_symbol_word_ratio: NonNegativeFloat | None = 0.1
    """The most hash signs, and the most ellipses, for each word."""
    max_bullet_lines_ratio: NonNegativeFloat | None = 0.9
    """The greatest share of lines that start with `•` or `-`."""
    max_ellipsis_lines_ratio: NonNegativeFloat | None = 0.3
    """The greatest share of lines that end with an ellipsis."""
    max_non_alpha_words_ratio: NonNegativeFloat | None = 0.8
    """Despite its name, the least share of words that have a letter."""
    min_stop_words: NonNegativeInt | None = 2
    """The fewest different stop words."""
    stop_words: list[str] | None = None
    """For every text, in place of its language's own. English has the, be, to, of, and, that, have, with."""

    def rules(self) -> list[Rule]:
        limits = [
            ("short_doc", "words", self.min_doc_words, None),
            ("long_doc", "words", None, self.max_doc_words),
            ("below_avg_threshold", "avg_word_length", self.min_avg_word_length, None),
            ("above_avg_threshold", "avg_word_length", None, self.max_avg_word_length),
            ("too_many_hashes", "hash_ratio", None, self.max_symbol_word_ratio),
            ("too_many_ellipsis", "ellipsis_ratio", None, self.max_symbol_word_ratio),
            ("too_many_bullets", "bullet_lines_ratio", None, self.max_bullet_lines_ratio),
            ("too_many_end_ellipsis", "ellipsis_lines_ratio", None, self.max_ellipsis_lines_ratio),
            ("below_alpha_threshold", "alpha_words_ratio", self.max_non_alpha_words_ratio, None),
            ("enough_stop_words", "stop_words", self.min_stop_words, None),
        ]
        return [
            Rule(f"gopher_{reason}", f"gopher_{measure}", least or None, most or None)
            for reason, measure, least, most in limits
        ]

    def adds(self) -> Mapping[str, pa.DataType]:
        counts = {"gopher_words": pa.int64(), "gopher_stop_words": pa.int64()}
        return {rule.measure: pa.float64() for rule in self.rules()} | counts

    def measure(self, texts: pa.ChunkedArray, writings: list[Writing], context: Context) -> Measured:
        from transforms.shared.syllables import by_word
        from transforms.web._words import words_of

        counts: list[NDArray[np.int64]] = []
        stop_words: list[float] = []
        for words in words_of(by_word(texts)):
            counts.append(_count_words(words))
            done = len(stop_words)
            stop_words += self._stop_word_counts(words, writings[done : done + len(words.bounds) - 1])
        every, content, characters, with_letter, apart = np.concatenate(counts, axis=1)
        marks = np.array([*map(_count_marks, texts.to_pylist(), writings)]).T
        hashes, ellipses, lines, bullet_lines, ellipsis_lines = marks
        is_english = np.array([writing.is_english for writing in writings])
        has_own_lengths = (self.min_avg_word_length, self.max_avg_word_length) != WORD_LENGTHS
        return Measured(
            {
                "gopher_words": content,
                "gopher_avg_word_length": np.where(
                    is_english | has_own_lengths, ratio(characters, content), np.nan
                ),
                "gopher_hash_ratio": ratio(hashes, every),
                "gopher_ellipsis_ratio": ratio(ellipses, every),
                "gopher_bullet_lines_ratio": ratio(bullet_lines, lines),
                "gopher_ellipsis_lines_ratio": ratio(ellipsis_lines, lines),
                # Many languages have more commas to a word than English, which must not count against them.
                "gopher_alpha_words_ratio": ratio(with_letter, np.where(is_english, every, apart)),
                "gopher_stop_words": stop_words,
            }
        )

    def _stop_word_counts(self, words: Words, writings: list[Writing]) -> Iterator[float]:
        for writing, start, end in zip(writings, words.bounds, words.bounds[1:], strict=False):
            language = "en" if writing.is_english or self.stop_words is not None else writing.language
            if language not in self._stop_words or not (writing.has_spaces or self.stop_words is not None):
                yield np.nan
                continue
            present = set(words.hashes[start:end].tolist())
            found = len(present & self._stop_words[language])
            if writing.language is None and found < (self.min_stop_words or 0):
                most = max(len(present & others) for others in self._stop_words.values())
                found = most if most >= TELLING_STOP_WORDS else found
            yield found

    @cached_property
    def _stop_words(self) -> dict[str | None, set[int]]:
        from transforms.web._words import hashes_of

        lists = STOP_WORDS if self.stop_words is None else {"en": self.stop_words}
        return {language: set(hashes_of(words).tolist()) for language, words in lists.items()}


def _count_words(words: Words) -> NDArray[np.int64]:
    """Rows: all words, those that are not punctuation, their characters, those with a letter, and all but
    the marks that touch a word."""
    from transforms.web._words import CONTENT, LETTER, WORD

    is_content = words.flags & CONTENT != 0
    touches = np.zeros(len(is_content) + 1, np.bool_)
    touches[1:-1] = (words.starts + words.lengths)[:-1] == words.starts[1:]
    touches[words.bounds] = False
    is_word = words.flags & WORD != 0
    follows_word, leads_word = np.roll(is_word, 1) & touches[:-1], np.roll(is_word, -1) & touches[1:]
    is_apart = is_word | ~(follows_word | leads_word)
    amounts = (is_content, words.lengths * is_content, words.flags & LETTER != 0, is_apart)
    return np.array([np.diff(words.bounds), *map(words.total, amounts)])


def _count_marks(text: str, writing: Writing) -> tuple[int, int, int, int, int]:
    lines = [line.strip() for line in text.splitlines()]
    # Chinese and Japanese write one ellipsis as two.
    doubled = 0 if writing.has_spaces else text.count("……")
    return (
        text.count("#"),
        text.count("...") + text.count("…") - doubled,
        len(lines),
        sum(line.startswith(("•", "-")) for line in lines),
        sum(line.endswith(("...", "…")) for line in lines),
    )
