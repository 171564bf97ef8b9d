import math
import os
from collections import Counter
from collections.abc import Mapping
from functools import cache, cached_property
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field, field_validator

from transforms.base import Context, Filter, LocalPath, Threshold, Verdict
from transforms.errors import UsageError, did_you_mean
from transforms.models import file_digest
from transforms.shared.fasttext_models import DEFAULT_MODEL, REQUIRES, FastText, in_lower_case

EXCERPT = 100
"""A long text is sampled in stretches of about this many characters."""
MOST_CAPITALS = 0.1
"""fastText learnt from ordinary case. A text with a greater share of capitals misleads it, and is lowered."""


class LangId(Filter):
    """Adds each text's language and the model's confidence, with fastText, and can keep some languages only.

    The language is a BCP 47 tag, and the score a probability rounded down to three decimals. Both are
    null for a null or blank text. The default model is lid.176.ftz: 1 MB, 176 languages, CC BY-SA 3.0.
    """

    version = 2
    requires: ClassVar[Mapping[str, str]] = REQUIRES
    aliases: ClassVar[Mapping[str, str]] = {"content_column_name": "text_column"}
    operational: ClassVar[frozenset[str]] = frozenset({"model_credential"})

    languages: list[str] = Field(default_factory=list)
    """The languages to keep, such as `[en, de]`. Empty means all."""
    language_threshold: float = Field(0, ge=0, le=1)
    """The least score to keep."""
    model_kind: Literal["fasttext"] = "fasttext"
    """The kind of model."""
    model_url: LocalPath = DEFAULT_MODEL
    """A Hugging Face Hub name, a folder or a model file."""
    model_file: str | None = None
    """The file in that repository or folder: `lid.176.ftz` for the default model, else `model.bin`."""
    model_revision: str | None = None
    """A branch, tag or commit on the Hub."""
    model_credential: str | None = Field(None, repr=False)
    """A Hub token. By default `HF_READ_ACCESS_TOKEN`, or the Hub's own login."""
    max_characters: int | None = Field(1000, gt=0)
    """How much of each text the model reads, taken from all over it. Null means all, which is slower."""
    output_lang_column_name: str = "lang"
    """The column for the language."""
    output_score_column_name: str = "score"
    """The column for the score."""

    @field_validator("languages", mode="before")
    @classmethod
    def _as_list(cls, languages: object) -> object:
        """YAML reads Norwegian's `no` as false."""
        listed = [] if languages is None else languages if isinstance(languages, list) else [languages]
        return ["no" if language is False else language for language in listed]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {self.output_lang_column_name: pa.string(), self.output_score_column_name: pa.float64()}

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        # Corpora often bring a `lang` or `score` of their own, which must not be overwritten.
        for option in ("output_lang_column_name", "output_score_column_name"):
            if (name := getattr(self, option)) in schema.names:
                raise UsageError(f"the column '{name}' exists already. Set `{option}` to another name.")

    def state(self) -> Mapping[str, str]:
        known = sorted(set(map(_language_tag, self._classifier.labels()))) if self.languages else []
        for language in self.languages:
            if not any(_is_within(tag, language) for tag in known):
                hint = did_you_mean(language, known, "languages")
                raise UsageError(f"the model knows no language '{language}'. {hint}")
        return {"model": file_digest(self._classifier.path)}

    def thresholds(self) -> list[Threshold]:
        return [Threshold(self.output_score_column_name, self.language_threshold)] * bool(
            self.language_threshold
        )

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        found = [self._identify(text) for text in batch[self.text_column].to_pylist()]
        languages, scores = zip(*found, strict=True)
        for language, documents in Counter(filter(None, languages)).items():
            context.count(language, documents)
        columns = {self.output_lang_column_name: languages, self.output_score_column_name: scores}
        if not (self.languages or self.language_threshold):
            return Verdict(columns=columns)
        unwanted = {tag for tag in set(languages) if not self._wants(tag)}
        return Verdict(
            remove=[tag in unwanted or (score or 0) < self.language_threshold for tag, score in found],
            reason=["other_language" if tag in unwanted else "uncertain_language" for tag in languages],
            detail=[f"its language is {tag or 'unknown'}" for tag in languages],
            measure=[None if tag in unwanted else self.output_score_column_name for tag in languages],
            value=[None if tag in unwanted else score for tag, score in found],
            columns=columns,
        )

    def _wants(self, tag: str | None) -> bool:
        return not self.languages or any(tag and _is_within(tag, language) for language in self.languages)

    def _identify(self, text: str | None) -> tuple[str | None, float | None]:
        sample = _sample((text or "").strip(), self.max_characters)
        if sample and (best := self._classifier.predict(_in_ordinary_case(sample))):
            label, probability = best
            return _language_tag(label), math.floor(probability * 1000) / 1000
        return None, None

    @cached_property
    def _classifier(self) -> FastText:
        token = self.model_credential or os.environ.get("HF_READ_ACCESS_TOKEN")
        try:
            return FastText.find(self.model_url, self.model_file, self.model_revision, token)
        except UsageError as error:
            raise UsageError(f"{error} `model_url` also takes the path of a model file.") from error


def _sample(text: str, size: int | None) -> str:
    """Evenly spread excerpts, so that a preamble or an appendix weighs no more than its length."""
    if size is None or len(text) <= size:
        return text
    count = max(size // EXCERPT, 1)
    length = size // count
    starts = ((len(text) - size) * (2 * part + 1) // (2 * count) + part * length for part in range(count))
    sample = " ".join(text[start : start + length] for start in starts)
    return " ".join(text.split())[:size] if sample.isspace() else sample


def _in_ordinary_case(text: str) -> str:
    lowered = in_lower_case(text)
    before, after = (np.frombuffer(each.encode("utf-32-le"), np.uint32) for each in (text, lowered))
    return lowered if np.count_nonzero(before != after) > 1 + MOST_CAPITALS * len(text) else text


def _is_within(tag: str, language: str) -> bool:
    """`zh` takes in `zh-Hans`."""
    return f"{tag}-".startswith(f"{_language_tag(language)}-")


@cache
def _language_tag(label: str) -> str:
    import langcodes

    try:
        return langcodes.standardize_tag(label)
    except ValueError:
        return label
