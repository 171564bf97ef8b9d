"""Finds and runs a fastText classifier."""

import mmap
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from transforms.errors import UsageError
from transforms.models import model_file

DEFAULT_MODEL = "julien-c/fasttext-language-id"
"""The Hub's copy of fastText's lid.176 models (176 languages, CC BY-SA 3.0). It needs no account."""

REQUIRES = {"fasttext": "fasttext"}

_SIGNATURE = (793712314).to_bytes(4, "little")


def in_lower_case(text: str) -> str:
    """A dotted capital I shows that the text is Turkish, whose plain one has no dot in lower case either."""
    return (text.replace("I", "ı").replace("İ", "i") if "İ" in text else text).lower()


@dataclass(frozen=True)
class FastText:
    path: Path

    @classmethod
    def find(
        cls,
        model: str = DEFAULT_MODEL,
        filename: str | None = None,
        revision: str | None = None,
        token: str | None = None,
    ) -> "FastText":
        """`model` is a Hub name, a folder or a file. It is loaded at the first prediction."""
        filename = filename or ("lid.176.ftz" if model == DEFAULT_MODEL else "model.bin")
        path = model_file(model, filename, revision, token)
        with path.open("rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                raise UsageError(f"{path} is not a fastText model.")
        return cls(path)

    def labels(self) -> list[str]:
        """They lie in the file as plain strings, and the library does not list them."""
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return [label.decode(errors="replace") for label in re.findall(rb"__label__([^\0]+)", data)]

    def predict(self, text: str) -> tuple[str, float] | None:
        """The likeliest label, less `__label__`, and its probability."""
        labels, probabilities = self._model.predict(unicodedata.normalize("NFC", text).replace("\n", " "))
        return (labels[0].removeprefix("__label__"), float(probabilities[0])) if labels else None

    def probabilities(self, text: str) -> dict[str, float]:
        """By label, less `__label__`, for a text of one line."""
        labels, probabilities = self._model.predict(text, k=-1)
        return {label.removeprefix("__label__"): p for label, p in zip(labels, probabilities, strict=True)}

    @cached_property
    def _model(self) -> Any:
        import fasttext

        return fasttext.load_model(str(self.path))
