import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import PositiveInt

from transforms.base import LocalPath, Threshold
from transforms.columns import ratio
from transforms.errors import UsageError, did_you_mean
from transforms.shared.characters import special_characters
from transforms.text._language_models import WordFilter, data_juicer_folder
from transforms.text._word_list import count_as_written, read_lists

if TYPE_CHECKING:
    from transforms.text._words import WordSet


class FlaggedWordsFilter(WordFilter):
    """Keeps documents by the share of their words that are on your list, `flagged_words_ratio`.

    Case does not matter, and an entry may be a phrase, all of whose words then count. One with a digit or a
    mark at a word's end, such as `c++`, is matched as it is written. In scripts without spaces, syllables
    stand for words.
    """

    lang: str = "en"
    """The language of the list, or `all`. With `tokenization` it also names the model."""
    min_ratio: float = 0
    """The least ratio to keep."""
    max_ratio: float | None = 0.045
    """The greatest ratio to keep."""
    flagged_words_dir: LocalPath | None = None
    """A JSON file such as `{"en": ["spam"]}`, a `.txt` file with one entry on each line, or a folder whose
    `*flagged_words*.json` are merged. By default Data-Juicer's asset folder."""
    use_words_aug: bool = False
    """Count each run of neighbouring words, joined, as a further word."""
    words_aug_group_sizes: list[PositiveInt] = [2]
    """The lengths of those runs."""
    words_aug_join_char: str = ""
    """What joins the words of a run."""

    @cached_property
    def _entries(self) -> frozenset[str]:
        place = Path(self.flagged_words_dir or data_juicer_folder("assets"))
        paths = [place] if place.is_file() else sorted(place.glob("*flagged_words*.json"))
        if not paths:
            raise UsageError(
                f"there is no word list (*flagged_words*.json) in {place}. None is built in: set "
                '`flagged_words_dir` to your own, a JSON file such as {"en": ["spam", "eggs"]}.'
            )
        wanted = self.lang.lower()
        lists: dict[str, set[str]] = {}
        for path in paths:
            for language, words in read_lists(path):
                lists.setdefault(language or wanted, set()).update(words)
        lists.setdefault("all", set().union(*lists.values()))
        if wanted not in lists:
            hint = did_you_mean(wanted, lists, "languages")
            raise UsageError(f"{place} has no word list for '{self.lang}'. {hint}")
        return frozenset(lists[wanted])

    @cached_property
    def _as_written(self) -> frozenset[str]:
        """Trimmed like a word, `c++` would flag every `c`."""
        special = set(special_characters())
        return frozenset(
            entry for entry in self._entries if any(special & {word[0], word[-1]} for word in entry.split())
        )

    @cached_property
    def _word_set(self) -> "WordSet":
        from transforms.text._words import WordSet

        entries = [*self._entries - self._as_written]
        spaced = entries if self.tokenization else self.separated(pa.array(entries, pa.string())).to_pylist()
        pairs = zip(entries, spaced, strict=True)
        return WordSet([words for entry, words in pairs if not self._is_run(entry, words)], self.separators)

    def _is_run(self, entry: str, spaced: str) -> bool:
        """Whether `use_words_aug` counts this phrase already."""
        words = spaced.split()
        is_joined = self.use_words_aug and self.words_aug_join_char.join(words) == entry
        return is_joined and len(words) > 1 and len(words) in self.words_aug_group_sizes

    def separated(self, texts: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        from transforms.shared.syllables import by_syllable

        return super().separated(texts) if self.tokenization else by_syllable(texts)

    def state(self) -> Mapping[str, str]:
        digest = hashlib.sha256(json.dumps(sorted(self._entries)).encode()).hexdigest()
        return {"words_sha256": digest, **super().state()}

    def limits(self) -> Threshold:
        return Threshold("flagged_words_ratio", self.min_ratio, self.max_ratio)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.shared.canonical import canonical

        texts = canonical(texts)
        separated = self.separated(texts)
        found, total = self._word_set.count(separated)
        found += count_as_written(texts, self._as_written)
        if self.use_words_aug:
            runs = np.array([self._count_runs(text or "") for text in separated.to_pylist()])
            found, total = found + runs[:, 0], total + runs[:, 1]
        return ratio(found, np.maximum(found, total))

    def _count_runs(self, text: str) -> tuple[int, int]:
        from transforms.text._words import split_words

        words = split_words(text, self.separators)
        found = total = 0
        for size in self.words_aug_group_sizes:
            runs = zip(*(words[skip:] for skip in range(size)), strict=False)
            found += sum(map(self._entries.__contains__, map(self.words_aug_join_char.join, runs)))
            total += max(len(words) - size + 1, 0)
        return found, total
