import math
import os
from collections import Counter
from collections.abc import Mapping
from functools import cache, cached_property
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from transforms.base import Annotator, Context, LocalPath
from transforms.columns import Values
from transforms.errors import UsageError
from transforms.models import file_digest
from transforms.shared.fasttext_models import DEFAULT_MODEL, REQUIRES, FastText, in_lower_case

EXCERPT = 100
"""A long text is sampled in stretches of about this many characters."""
MOST_CAPITALS = 0.1
"""fastText learnt from ordinary case. A text with a greater share of capitals misleads it, and is lowered."""


class LangId(Annotator):
    """Adds each text's language and the model's confidence, with fastText.

    The language is a BCP 47 tag, and the score a probability rounded down to three decimals. Both are
    null for a null or blank text. The default model is lid.176.ftz: 1 MB, 176 languages, CC BY-SA 3.0.
    """

    version = 2
    requires: ClassVar[Mapping[str, str]] = REQUIRES
    aliases: ClassVar[Mapping[str, str]] = {"content_column_name": "text_column"}
    operational: ClassVar[frozenset[str]] = frozenset({"model_credential"})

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

    def adds(self) -> Mapping[str, pa.DataType]:
        return {self.output_lang_column_name: pa.string(), self.output_score_column_name: pa.float64()}

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        # Corpora often bring a `lang` or `score` of their own, which must not be overwritten.
        for option in ("output_lang_column_name", "output_score_column_name"):
            if (name := getattr(self, option)) in schema.names:
                raise UsageError(f"the column '{name}' exists already. Set `{option}` to another name.")

    def state(self) -> Mapping[str, str]:
        return {"model": file_digest(self._classifier.path)}

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        found = [self._identify(text) for text in batch[self.text_column].to_pylist()]
        languages, scores = zip(*found, strict=True)
        for language, documents in Counter(filter(None, languages)).items():
            context.count(language, documents)
        return {self.output_lang_column_name: languages, self.output_score_column_name: scores}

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


@cache
def _language_tag(label: str) -> str:
    import langcodes

    try:
        return langcodes.standardize_tag(label)
    except ValueError:
        return label
