import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field

from transforms.base import Context
from transforms.web._rules import Measured, Rule, RuleFilter
from transforms.web._writing import Writing

CITATION = re.compile(r"\[(?:\d*|edit|citation needed)]")
ENDINGS = (".", "?", "!", '"', "'")
COOKIE_PHRASES = ("cookie policy", "uses cookies", "use of cookies", "use cookies")
OTHER_POLICIES = re.compile(
    "verwendet cookies|nutzt cookies|cookie-richtlinie|datenschutzerklärung|nutzungsbedingungen|"
    "utilise des cookies|utilisons des cookies|politique de confidentialité|conditions d.utilisation|"
    "utiliza cookies|utilizamos cookies|usa cookies|política de cookies|política de privacidad|"
    "términos de uso|termos de uso|utilizza i cookie|utilizza cookie|informativa sulla privacy|"
    "gebruikt cookies|gebruik van cookies|privacybeleid|plików cookie|polityk. prywatności|"
    "файлы cookie|политик.. ?конфиденциальности|隐私政策|隱私權政策|プライバシーポリシー|개인정보 ?처리방침"
)
OFF = -1


class C4QualityFilter(RuleFilter):
    """Cuts the lines that are not prose, and removes texts with too little left: C4's rules, from datatrove.

    The text becomes the kept lines, trimmed, with no blank ones between them. It adds `c4_sentences`, which
    is null for Thai and Lao, and counts the lines that each rule cut.
    """

    fault_details: ClassVar[Mapping[str, str]] = {
        "lorem_ipsum": "it has the placeholder text 'lorem ipsum'",
        "curly_bracket": "it has a curly bracket, as code does",
        "too_few_sentences": "no line is left",
    }

    split_paragraph: bool = True
    """Judge lines. Otherwise sentences are judged, and joined by spaces."""
    remove_citations: bool = True
    """Delete `[1]`, `[]`, `[edit]` and `[citation needed]`."""
    filter_no_terminal_punct: bool = True
    """Cut lines that do not end a sentence, or that end in `...`. FineWeb has this off."""
    min_num_sentences: int = Field(5, ge=OFF)
    """The fewest sentences in the kept lines, or -1 for no limit."""
    min_words_per_line: int = Field(3, ge=OFF)
    """Cut lines with fewer words, or -1 for no limit."""
    max_word_length: int = Field(1000, ge=OFF)
    """Cut lines with a longer word, or -1 for no limit."""
    filter_lorem_ipsum: bool = True
    """Remove texts with `lorem ipsum`."""
    filter_javascript: bool = True
    """Cut lines that mention JavaScript."""
    filter_curly_bracket: bool = True
    """Remove texts with `{`."""
    filter_policy: bool = True
    """Cut lines about terms of use, a privacy policy or the use of cookies, in twelve languages."""

    def rules(self) -> list[Rule]:
        least = self.min_num_sentences
        return [Rule("too_few_sentences", "c4_sentences", minimum=least if least > 0 else None)]

    def rewrites(self) -> list[str]:
        return [self.text_column]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {"c4_sentences": pa.int64()}

    def measure(self, texts: pa.ChunkedArray, writings: list[Writing], context: Context) -> Measured:
        split = map(str.splitlines, texts.to_pylist()) if self.split_paragraph else _sentences(texts)
        cut: Counter[str] = Counter()
        kept, faults = [], []
        for lines, writing in zip(split, writings, strict=True):
            sound, fault = self._sound_lines(lines, writing, cut)
            # Where sentences cannot be counted, an emptied text must still go.
            is_void = not sound and not writing.marks_sentences and self.min_num_sentences > 0
            kept.append(sound)
            faults.append(fault or ("too_few_sentences" if is_void else None))
        for rule, count in cut.items():
            context.count(f"lines_{rule}", count)
        sentences = _count_sentences(kept) if self.split_paragraph else [*map(len, kept)]
        return Measured(
            {"c4_sentences": np.where([writing.marks_sentences for writing in writings], sentences, np.nan)},
            faults,
            [("\n" if self.split_paragraph else " ").join(lines).strip() for lines in kept],
        )

    def _sound_lines(
        self, lines: list[str], writing: Writing, cut: Counter[str]
    ) -> tuple[list[str], str | None]:
        """The lines to keep, or else the reason to remove the whole text."""
        kept = []
        for whole, spaced in zip(lines, lines if writing.has_spaces else _spaced(lines), strict=True):
            line = whole.strip()
            if self.remove_citations and "[" in line:
                line = CITATION.sub("", line)
            lowered = line.lower()
            if OFF < self.max_word_length < len(spaced) and self._has_long_word(spaced):
                cut["too_long_word"] += 1
            elif self.filter_no_terminal_punct and not _is_finished(line, writing):
                cut["no_terminal_punct"] += 1
            elif len(spaced.split(maxsplit=self.min_words_per_line)) < self.min_words_per_line:
                cut["too_few_words"] += 1
            elif self.filter_lorem_ipsum and "lorem ipsum" in lowered:
                return [], "lorem_ipsum"
            elif self.filter_javascript and "javascript" in lowered:
                cut["javascript"] += 1
            elif self.filter_curly_bracket and "{" in line:
                return [], "curly_bracket"
            elif self.filter_policy and _is_policy(lowered, writing):
                cut["policy"] += 1
            else:
                kept.append(line)
        return kept, None

    def _has_long_word(self, line: str) -> bool:
        return max(map(len, line.split()), default=0) > self.max_word_length


def _is_policy(line: str, writing: Writing) -> bool:
    if not writing.is_english and OTHER_POLICIES.search(line):
        return True
    if "cookie" in line and any(phrase in line for phrase in COOKIE_PHRASES):
        return True
    return "terms of use" in line or "privacy policy" in line


def _is_finished(line: str, writing: Writing) -> bool:
    if not writing.marks_sentences:
        return True
    is_ended = line.endswith(ENDINGS) or (not writing.is_english and writing.ends_sentence(line))
    return is_ended and not line.endswith("...")


def _spaced(lines: list[str]) -> list[str]:
    from transforms.shared.syllables import by_word

    return list(by_word(pa.array(lines, pa.large_string())).to_pylist()) if lines else []


def _sentence_offsets(texts: pa.Array | pa.ChunkedArray) -> Iterator[list[int]]:
    from transforms.web._words import sentence_starts, words_of

    for words in words_of(texts):
        begins = sentence_starts(words.lengths, words.flags, words.bounds)
        for start, end in pairwise(words.bounds):
            yield words.starts[start:end][begins[start:end]].tolist()


def _sentences(texts: pa.ChunkedArray) -> Iterator[list[str]]:
    for text, offsets in zip(texts.to_pylist(), _sentence_offsets(texts), strict=True):
        yield [text[start:end] for start, end in pairwise([*offsets, len(text)])]


def _count_sentences(texts: list[list[str]]) -> list[int]:
    """Each line has at least one."""
    from transforms.web._words import sentence_starts, words_of

    lines = pa.array([line for each in texts for line in each], pa.large_string())
    counts = [each.total(sentence_starts(each.lengths, each.flags, each.bounds)) for each in words_of(lines)]
    before = np.cumsum(np.concatenate([[0], *counts]).clip(1))
    return list(np.diff(before[np.cumsum([0, *map(len, texts)])]))
