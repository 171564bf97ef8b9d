import numpy as np
from pydantic import Field

from transforms.base import LocalPath
from transforms.web._transformer_classifier import TransformerClassifier

MOST_CHARACTERS_PER_TOKEN = 32
"""Spares tokenizing all of a long text for the sake of its start."""


class QualityClassifier(TransformerClassifier):
    """Adds `quality_score` from a transformers text classifier, by default FineWeb-Edu's.

    The score is the model's one output, or else the probability of `label`. It is null for a null or blank
    text. A GPU is used where there is one. Put the threshold in a `filter` after this step: FineWeb-Edu keeps
    `quality_score > 2.5`.
    """

    version = 2

    model_url: LocalPath = "HuggingFaceFW/fineweb-edu-classifier"
    """A Hugging Face Hub name or a folder."""
    max_tokens: int = Field(512, ge=8)
    """How much of each text's start the model reads, up to its own limit."""

    def scores(self, texts: list[str]) -> list[float]:
        starts = (text[: self.limit * MOST_CHARACTERS_PER_TOKEN] for text in texts)
        found = (self.model.tokenizer(start, truncation=True, max_length=self.limit) for start in starts)
        return self.score_tokens([np.array(each["input_ids"], np.int32) for each in found])
