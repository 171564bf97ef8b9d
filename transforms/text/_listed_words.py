"""The base of the filters that count the words which are on a list."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import PositiveInt

from transforms.columns import ratio
from transforms.downloads import Download
from transforms.errors import UsageError, did_you_mean
from transforms.shared.characters import special_characters
from transforms.text._language_models import WordFilter, data_juicer_folder, gathered
from transforms.text._word_list import count_as_written, read_lists

if TYPE_CHECKING:
    from transforms.text._words import WordSet


class ListedWordsFilter(WordFilter):
    list_name: ClassVar[str]
    """What the names of its files hold. The option that names them is this and `_dir`."""
    download: ClassVar[Download]
    counts_as_written: ClassVar[bool]
    """Whether entries with a digit or a mark at a word's end are searched for, or else passed over."""

    lang: str = "en"
    """The language of the list, or `all`. With `tokenization` it also names the model."""
    use_words_aug: bool = False
    """Count each run of neighbouring words, joined, as a further word."""
    words_aug_group_sizes: list[PositiveInt] = [2]
    """The lengths of those runs."""
    words_aug_join_char: str = ""
    """What joins the words of a run."""

    @abstractmethod
    def own_lists(self) -> str | None: ...

    def _lists_in(self, place: Path) -> list[Path]:
        return [place] if place.is_file() else sorted(place.glob(f"*{self.list_name}*.json"))

    def _place(self) -> Path:
        if own := self.own_lists():
            return Path(own)
        theirs = data_juicer_folder("assets")
        return theirs if self._lists_in(theirs) else self.download.path

    def missing_downloads(self) -> list[Download]:
        return [self.download] if self._place() == self.download.path and not self._place().exists() else []

    @cached_property
    def _entries(self) -> frozenset[str]:
        place = self._place()
        own = f'`{self.list_name}_dir` to your own, a JSON file such as {{"en": ["spam", "eggs"]}}.'
        if self.missing_downloads():
            raise UsageError(f"there is no word list. Pass --fetch for that of {self.download}, or set {own}")
        if not (paths := self._lists_in(place)):
            raise UsageError(f"there is no word list (*{self.list_name}*.json) in {place}. Set {own}")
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
        return gathered(self._list_state, super().state)

    def _list_state(self) -> dict[str, str]:
        return {"words_sha256": hashlib.sha256(json.dumps(sorted(self._entries)).encode()).hexdigest()}

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.shared.canonical import canonical

        texts = canonical(texts)
        separated = self.separated(texts)
        found, total = self._word_set.count(separated)
        if self.counts_as_written:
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
