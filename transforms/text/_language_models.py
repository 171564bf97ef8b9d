"""Finds and loads the models for each language that Data-Juicer's operators use."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow as pa

from transforms.base import LocalPath
from transforms.errors import UsageError, UsageErrors, install_hint, lines_of
from transforms.models import file_digest, model_file
from transforms.shared.characters import UNICODE
from transforms.shared.operators import TextFilter


def data_juicer_folder(kind: str) -> Path:
    """Where Data-Juicer keeps its `models` or `assets`, so that its users need not fetch them again."""
    home = os.getenv("DATA_JUICER_CACHE_HOME", os.getenv("CACHE_HOME", "~/.cache") + "/data_juicer")
    return Path(os.getenv(f"DATA_JUICER_{kind.upper()}_CACHE", f"{home}/{kind}")).expanduser()


def data_juicer_model(filename: str) -> Path | None:
    external = os.getenv("DATA_JUICER_EXTERNAL_MODELS_HOME", "").split(os.pathsep)
    folders = [data_juicer_folder("models"), *(Path(folder) for folder in external if folder)]
    paths = (folder / filename for folder in folders)
    return next((path for path in paths if path.is_file()), None)


def gathered(*states: Callable[[], Mapping[str, str]]) -> dict[str, str]:
    """The states joined, or else an error with a line for each thing that is missing."""
    found: dict[str, str] = {}
    missing = []
    for state in states:
        try:
            found |= state()
        except UsageError as error:
            missing += lines_of(error)
    if missing:
        raise UsageErrors(missing)
    return found


def _sentencepiece_installed() -> dict[str, str]:
    if not find_spec("sentencepiece"):
        raise UsageError(f"it needs sentencepiece. {install_hint('perplexity')}")
    return {}


class LanguageModelFilter(TextFilter):
    lang: str = "en"
    """The language, which names the model files."""
    models: LocalPath | None = None
    """A folder or Hub name that holds `<lang>.sp.model` (and, for perplexity, `<lang>.arpa.bin`). By default
    Data-Juicer's model folders, and then `wikipedia/` of `edugp/kenlm` on the Hub."""

    def language_file(self, suffix: str) -> Path:
        filename = f"{self.lang.lower()}.{suffix}"
        if self.models:
            if Path(self.models).is_file():
                raise UsageError(
                    f"`models` is the file {self.models}. Name the folder that holds {filename}."
                )
            spellings = {path.name.lower(): path.name for path in sorted(Path(self.models).glob("*"))}
            return model_file(self.models, spellings.get(filename, filename))
        try:
            return data_juicer_model(filename) or model_file("edugp/kenlm", f"wikipedia/{filename}")
        except UsageError as error:
            raise UsageError(f"{error} Set `models` to a folder that holds {filename}.") from error

    def sentencepiece_state(self) -> dict[str, str]:
        return gathered(_sentencepiece_installed, self._sentencepiece_file)

    def _sentencepiece_file(self) -> dict[str, str]:
        if find_spec("sentencepiece"):
            self._sentencepiece  # noqa: B018 (a file that is no model is refused before any work)
        return {"sentencepiece_sha256": file_digest(self.language_file("sp.model"))}

    def pieces(self, texts: pa.ChunkedArray) -> Iterator[str]:
        """The SentencePiece pieces of each text, joined by spaces."""
        for text in texts.to_pylist():
            yield " ".join(self._sentencepiece.encode(text or "", out_type=str))

    @cached_property
    def _sentencepiece(self) -> Any:
        import sentencepiece

        path = self.language_file("sp.model")
        try:
            return sentencepiece.SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError) as error:
            raise UsageError(f"{path} is not a SentencePiece model.") from error


class WordFilter(LanguageModelFilter):
    version = 2

    tokenization: bool = False
    """Take SentencePiece pieces as words, instead of cutting at spaces, tabs and line feeds. Without
    it, scripts that have no spaces are cut by their syllables."""

    def state(self) -> Mapping[str, str]:
        return UNICODE | (self.sentencepiece_state() if self.tokenization else {})

    @property
    def separators(self) -> str:
        return " " if self.tokenization else " \t\n"

    def separated(self, texts: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """The texts with one of `separators` between any two words."""
        from transforms.shared.syllables import by_word

        return pa.array(self.pieces(texts), pa.large_string()) if self.tokenization else by_word(texts)
