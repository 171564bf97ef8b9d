import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import PositiveInt, TypeAdapter

from transforms.base import LocalPath, Threshold
from transforms.columns import ratio
from transforms.errors import UsageError, did_you_mean, first_line
from transforms.text._language_models import WordFilter, data_juicer_folder

if TYPE_CHECKING:
    from transforms.text._words import WordSet


class FlaggedWordsFilter(WordFilter):
    """Keeps documents by the share of their words that are on your list, `flagged_words_ratio`.

    Words are lower-cased and the list is not, so write it in lower case.
    """

    lang: str = "en"
    """The language of the list, or `all`. With `tokenization` it also names the model."""
    min_ratio: float = 0
    """The least ratio to keep."""
    max_ratio: float | None = 0.045
    """The greatest ratio to keep."""
    flagged_words_dir: LocalPath | None = None
    """A JSON file such as `{"en": ["spam"]}`, or a folder whose `*flagged_words*.json` are merged. By default
    Data-Juicer's asset folder."""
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
        lists: dict[str, set[str]] = {}
        for path in paths:
            for language, words in _read_lists(path).items():
                lists.setdefault(language, set()).update(words)
        lists.setdefault("all", set().union(*lists.values()))
        if self.lang not in lists:
            hint = did_you_mean(self.lang, lists, "languages")
            raise UsageError(f"{place} has no word list for '{self.lang}'. {hint}")
        return frozenset(lists[self.lang])

    @cached_property
    def _word_set(self) -> "WordSet":
        from transforms.text._words import WordSet

        return WordSet(self._entries, self.separators)

    def state(self) -> Mapping[str, str]:
        digest = hashlib.sha256(json.dumps(sorted(self._entries)).encode()).hexdigest()
        return {"words_sha256": digest, **super().state()}

    def limits(self) -> Threshold:
        return Threshold("flagged_words_ratio", self.min_ratio, self.max_ratio)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        texts = self.separated(texts)
        if self.use_words_aug:
            return np.array([self._augmented_ratio(text or "") for text in texts.to_pylist()])
        return ratio(*self._word_set.count(texts))

    def _augmented_ratio(self, text: str) -> float:
        from transforms.text._words import split_words

        words = split_words(text, self.separators)
        found = total = 0
        for size in (1, *self.words_aug_group_sizes):
            runs = zip(*(words[skip:] for skip in range(size)), strict=False)
            found += sum(map(self._entries.__contains__, map(self.words_aug_join_char.join, runs)))
            total += max(len(words) - size + 1, 0)
        return found / total if total else 0.0


def _read_lists(path: Path) -> dict[str, list[str]]:
    try:
        return TypeAdapter(dict[str, list[str]]).validate_python(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{path} must be JSON that maps each language to a list of words: {first_line(error)}"
        ) from error
