import math
import os
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import pyarrow as pa
import yaml
from pydantic import Field, field_validator, model_validator

from transforms.base import Annotator, Context, LocalPath
from transforms.columns import Values
from transforms.errors import UsageError
from transforms.lacking import lacking_options
from transforms.models import file_digest
from transforms.shared.fasttext_models import REQUIRES, FastText

_FOR_EACH_MODEL = ("model_url", "model_file_name", "output_label_column_name", "output_score_column_name")


class GneisswebClassification(Annotator):
    """Adds the likeliest label of one or more fastText classifiers, and its probability.

    The probability is rounded down to three decimals. Both are null for a null or blank text. For the
    probability of one label that you name, use `fasttext_classifier`.
    """

    requires: ClassVar[Mapping[str, str]] = REQUIRES
    aliases: ClassVar[Mapping[str, str]] = {"content_column_name": "text_column"}
    operational: ClassVar[frozenset[str]] = frozenset({"model_credential"})
    _lacking = lacking_options(n_processes="`--workers` sets the number of processes.")

    model_url: list[LocalPath] = Field(min_length=1)
    """For each model, a Hugging Face Hub name, a folder or a model file."""
    model_file_name: list[str] = []
    """For each model, the file in that repository or folder, if it is not `model.bin`."""
    model_credential: str | None = Field(None, repr=False)
    """A Hub token. By default `HF_READ_ACCESS_TOKEN`, or the Hub's own login."""
    output_label_column_name: list[str] = ["lang"]
    """For each model, the column for the label."""
    output_score_column_name: list[str] = ["score"]
    """For each model, the column for the probability."""

    @field_validator(*_FOR_EACH_MODEL, mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        """Data Prep Kit takes a list as text: `"['a', 'b']"`, alone or in a list."""
        match [value] if isinstance(value, str) else value:
            case [str(text)] if text.startswith("["):
                try:
                    return yaml.load(text, yaml.BaseLoader)
                except yaml.YAMLError:
                    raise ValueError("it starts with [ but is no list") from None
            case values:
                return values

    @model_validator(mode="after")
    def _each_model_has_its_own(self) -> Self:
        for option in _FOR_EACH_MODEL:
            given = len(getattr(self, option))
            if given != len(self.model_url) and (given or option != "model_file_name"):
                raise ValueError(f"`model_url` names {len(self.model_url)}, but `{option}` names {given}")
        if len(self.adds()) < 2 * len(self.model_url):
            raise ValueError("each label and each score needs a column of its own")
        return self

    def adds(self) -> Mapping[str, pa.DataType]:
        pairs = zip(self.output_label_column_name, self.output_score_column_name, strict=True)
        return {n: t for label, score in pairs for n, t in ((label, pa.string()), (score, pa.float64()))}

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        for option in ("output_label_column_name", "output_score_column_name"):
            for name in (name for name in getattr(self, option) if name in schema.names):
                raise UsageError(f"the column '{name}' exists already. Set `{option}` to another name.")

    def state(self) -> Mapping[str, str]:
        for model in (model for model in self._models if not model.labels()):
            raise UsageError(f"{model.path.name} is no classifier: it has no `__label__`.")
        return {f"model_{number}": file_digest(model.path) for number, model in enumerate(self._models, 1)}

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        texts, columns = batch[self.text_column].to_pylist(), dict[str, Values]()
        for model, label, score in zip(
            self._models, self.output_label_column_name, self.output_score_column_name, strict=True
        ):
            found = [model.predict(text) if text and not text.isspace() else None for text in texts]
            columns[label] = [best and best[0] for best in found]
            columns[score] = [best and math.floor(best[1] * 1000) / 1000 for best in found]
            for name, documents in Counter(best[0] for best in found if best).items():
                context.count(f"{label}={name}", documents)
        return columns

    @cached_property
    def _models(self) -> list[FastText]:
        token = self.model_credential or os.environ.get("HF_READ_ACCESS_TOKEN")
        files = self.model_file_name or [""] * len(self.model_url)
        return [
            FastText.find(url, file, token=token) for url, file in zip(self.model_url, files, strict=True)
        ]
