from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

from pydantic import Field

from transforms.base import LocalPath
from transforms.errors import UsageError
from transforms.models import file_digest
from transforms.shared.fasttext_models import REQUIRES, FastText
from transforms.web._classifier import Classifier, check_label


class FasttextClassifier(Classifier):
    """Adds `quality_score`: the probability that a fastText classifier gives one of its labels.

    The model reads the whole text, with spaces for line breaks. The score is null for a null or blank text.
    Put the threshold in a `filter` after this step.
    """

    requires: ClassVar[Mapping[str, str]] = REQUIRES
    operational: ClassVar[frozenset[str]] = frozenset({"model_credential"})

    model_url: LocalPath | None = None
    """A Hugging Face Hub name, a folder or a model file. It must be given."""
    model_file: str | None = None
    """The file in that repository or folder, if it is not `model.bin`."""
    model_revision: str | None = None
    """A branch, tag or commit on the Hub."""
    model_credential: str | None = Field(None, repr=False)
    """A Hub token. By default the Hub's own login."""
    label: str | None = None
    """With or without `__label__`, such as `hq`. It must be given."""

    def state(self) -> Mapping[str, str]:
        if not (labels := self._classifier.labels()):
            raise UsageError(f"{self._classifier.path.name} is no classifier: it has no `__label__`.")
        check_label(self._label, labels)
        return {"model": file_digest(self._classifier.path)}

    def scores(self, texts: list[str]) -> Iterator[float]:
        for text in texts:
            # fastText leaves out the least likely labels, and adds 0.00001 to the others.
            yield min(
                self._classifier.probabilities(" ".join(text.splitlines())).get(self._label or "", 0), 1
            )

    @property
    def _label(self) -> str | None:
        return self.label and self.label.removeprefix("__label__")

    @cached_property
    def _classifier(self) -> FastText:
        if not self.model_url:
            raise UsageError("set `model_url` to a fastText model: a Hub name, a folder or a file.")
        return FastText.find(self.model_url, self.model_file, self.model_revision, self.model_credential)
