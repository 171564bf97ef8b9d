"""What the classifiers that run a transformers model share."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from pydantic import PositiveInt

from transforms.base import LocalPath
from transforms.errors import UsageError
from transforms.shared.transformer_models import Tokens, TransformerModel
from transforms.web._classifier import Classifier, check_label


class TransformerClassifier(Classifier):
    requires: ClassVar[Mapping[str, str]] = {"torch": "classifiers", "transformers": "classifiers"}

    model_url: LocalPath
    """A Hugging Face Hub name or a folder."""
    model_revision: str | None = None
    """A branch, tag or commit on the Hub."""
    label: str | None = None
    """For a model with several outputs, the one to score."""
    max_tokens: int
    batch_size: PositiveInt | None = None
    """Texts in one pass of the model: by default 32 on a GPU, and 1 on a CPU, where more gain nothing."""

    def state(self) -> Mapping[str, str]:
        self._output  # noqa: B018 (a wrong model or label is refused before any work)
        return self.model.state()

    def usual_label(self, labels: list[str]) -> str | None:
        """The one to score where `label` is not set."""
        return None

    def score_tokens(self, inputs: Sequence[Tokens]) -> list[float]:
        return self.model.run(inputs, self.limit, self.batch_size, self._score)

    @cached_property
    def model(self) -> TransformerModel:
        model = TransformerModel(self.model_url, self.model_revision, "AutoModelForSequenceClassification")
        names = model.config.get("architectures") or []
        if not any(name.endswith("ForSequenceClassification") for name in names):
            raise UsageError(f"{self.model_url} is no text classifier (`...ForSequenceClassification`).")
        return model

    @cached_property
    def limit(self) -> int:
        return self.model.limit(min(self.max_tokens, self.model.tokenizer.model_max_length))

    def _score(self, output: Any, seat: int, length: int) -> float:
        logits = output.logits[seat].cpu().double()
        if self._output is None:
            return float(logits[0])
        are_independent = self.model.config.get("problem_type") == "multi_label_classification"
        return float((logits.sigmoid() if are_independent else logits.softmax(0))[self._output])

    @cached_property
    def _output(self) -> int | None:
        """The index of `label`. None where the model has one output only."""
        # transformers does not save its default of two labels.
        names = self.model.config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        if len(names) == 1 and self.label in (None, *names.values()):
            return None
        labels = [names[index] for index in sorted(names, key=int)]
        return labels.index(check_label(self.label or self.usual_label(labels), labels))
