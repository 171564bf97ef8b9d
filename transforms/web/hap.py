from collections.abc import Mapping
from itertools import islice
from typing import ClassVar

import regex
from pydantic import Field

from transforms.base import LocalPath
from transforms.lacking import lacking_options
from transforms.web._transformer_classifier import TransformerClassifier

# An initial, a title and the likes of "e.g." end no sentence.
_SENTENCE_END = regex.compile(
    r"""(?: (?<! \b(?:\p{L}|Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs) ) \. | [!?] ) ["'”’)\]]* \K \s+ | [。！？] \K""",
    regex.VERBOSE,
)


class Hap(TransformerClassifier):
    """Adds `hap_score`: the probability of hate, abuse or profanity in the text's worst sentence.

    The score is 0 for a blank text, and null for a null. A GPU is used where there is one. Put the threshold
    in a `filter` after this step.
    """

    aliases: ClassVar[Mapping[str, str]] = {
        "model_name_or_path": "model_url",
        "annotation_column": "output_score_column_name",
        "doc_text_column": "text_column",
        "max_length": "max_tokens",
    }
    _lacking = lacking_options(inference_engine="A GPU is used where there is one.")
    score_of_blank: ClassVar[float | None] = 0.0

    output_score_column_name: str = "hap_score"
    """The column for the score."""
    model_url: LocalPath = "ibm-granite/granite-guardian-hap-38m"
    """A Hugging Face Hub name or a folder. The default reads English."""
    label: str | None = None
    """The output to score. By default the second of two."""
    max_tokens: int = Field(512, ge=8)
    """A longer sentence is read in pieces."""

    def usual_label(self, labels: list[str]) -> str | None:
        return labels[1] if len(labels) == 2 else None

    def scores(self, texts: list[str]) -> list[float]:
        pieces = [
            [
                window
                for sentence in sentences(text)
                for window in self.model.read(sentence, self.limit).windows
            ]
            for text in texts
        ]
        scores = iter(self.score_tokens([piece for own in pieces for piece in own]))
        return [max(islice(scores, len(own))) for own in pieces]


def sentences(text: str) -> list[str]:
    return [*filter(None, map(str.strip, _SENTENCE_END.split(" ".join(text.splitlines()))))]
