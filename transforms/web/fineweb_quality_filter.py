from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from pydantic import NonNegativeFloat, NonNegativeInt

from transforms.base import Context
from transforms.web._punctuation import TERMINAL
from transforms.web._rules import Measured, Rule, RuleFilter, duplicates
from transforms.web._writing import Writing

ENDINGS = frozenset(TERMINAL)


class FinewebQualityFilter(RuleFilter):
    """Removes texts that are mostly short, unfinished or repeated lines: FineWeb's rules, from datatrove.

    Each measure is added as a column, named `fineweb_` and then like its reason. It is null where its rule
    does not apply. Null switches a limit off.
    """

    line_punct_thr: NonNegativeFloat | None = 0.12
    """The least share of lines that end a sentence."""
    line_punct_exclude_zero: bool = False
    """Exempt a text in which no line does."""
    stop_chars: list[str] | None = None
    """What ends a sentence. By default the full stops, question and exclamation marks of every script."""
    short_line_thr: NonNegativeFloat | None = 0.67
    """The greatest share of short lines."""
    short_line_length: NonNegativeInt = 30
    """The most characters in a short line. One counts as 2.5 in Chinese and Japanese, and as 2 in Korean."""
    char_duplicates_ratio: NonNegativeFloat | None = 0.01
    """The greatest share of characters in lines that equal an earlier one."""
    new_line_ratio: NonNegativeFloat | None = 0.3
    """The most line breaks for each word."""

    def rules(self) -> list[Rule]:
        return [
            Rule("line_punct_ratio", "fineweb_line_punct_ratio", minimum=self.line_punct_thr),
            Rule("short_line_ratio", "fineweb_short_line_ratio", maximum=self.short_line_thr),
            Rule("char_dup_ratio", "fineweb_char_dup_ratio", maximum=self.char_duplicates_ratio),
            Rule("list_ratio", "fineweb_list_ratio", maximum=self.new_line_ratio),
        ]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {rule.measure: pa.float64() for rule in self.rules()}

    def measure(self, texts: pa.ChunkedArray, writings: list[Writing], context: Context) -> Measured:
        from transforms.shared.syllables import by_word
        from transforms.web._words import words_of

        words = np.concatenate([np.diff(each.bounds) for each in words_of(by_word(texts))])
        strings = texts.to_pylist()
        shares = np.array([*map(self._shares, strings, writings, words.tolist())])
        return Measured(
            dict(zip(self.adds(), shares.T, strict=True)),
            faults=[None if text.strip() else "empty" for text in strings],
        )

    def _shares(self, text: str, writing: Writing, words: int) -> list[float]:
        lines = [line for line in text.split("\n") if line.strip()]
        if not lines:
            return [np.nan] * 4
        breaks, longest_short = text.count("\n"), self.short_line_length / writing.letters_per_character
        finished = self._finished_lines(lines, writing)
        return [
            np.nan if self.line_punct_exclude_zero and not finished else finished / len(lines),
            sum(len(line) <= longest_short for line in lines) / len(lines),
            duplicates(lines)[1] / (len(text) - breaks),
            breaks / max(words, 1),
        ]

    def _finished_lines(self, lines: list[str], writing: Writing) -> float:
        if self.stop_chars is not None:
            endings = tuple(self.stop_chars)
            return sum(line.removesuffix("\r").endswith(endings) for line in lines)
        if writing.is_english:
            return sum(line.removesuffix("\r")[-1] in ENDINGS for line in lines)
        return sum(map(writing.ends_sentence, lines)) if writing.marks_sentences else np.nan
