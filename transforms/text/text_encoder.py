from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field, PositiveInt

from transforms.base import Annotator, Context, LocalPath
from transforms.columns import Values
from transforms.errors import UsageError
from transforms.lacking import lacking_options
from transforms.shared.embeddings import VECTOR, WINDOWS, windows_column
from transforms.shared.transformer_models import Reading, TransformerModel
from transforms.text._sentence_models import Pooling

_LANCE_OPTIONS = [
    "embeddings_in_lanceDB",
    *(f"lanceDB_{name}" for name in ("data_uri", "batch_size", "fragments_json_folder", "table_name")),
]
LONGEST_USUAL_WINDOW = 2048
MOST_UNKNOWN, MOST_SPELT = 0.05, 0.4
"""Shares of a text's characters. Beyond them, different texts begin to look the same to a model."""


class TextEncoder(Annotator):
    """Adds `embeddings`: a vector for the meaning of each text, from a sentence-transformers model.

    A text that is too long for the model is cut into equal windows. `embeddings` is then the mean of their
    vectors, and `embeddings_windows` lists them. That list is empty where the model could not read the whole
    text, as with a script that it lacks. Both are null for a null or blank text. A GPU is used where there
    is one.
    """

    requires: ClassVar[Mapping[str, str]] = {"torch": "embeddings", "transformers": "embeddings"}
    aliases: ClassVar[Mapping[str, str]] = {"content_column_name": "text_column"}
    _lacking = lacking_options(
        embeddings_exist="Leave this step out: `semantic_dedup` reads the column that you have.",
        **dict.fromkeys(_LANCE_OPTIONS, "The vectors are in the step's Parquet files, which LanceDB loads."),
    )

    model_name: LocalPath = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face Hub name or a folder. The default reads English."""
    model_revision: str | None = None
    """A branch, tag or commit on the Hub."""
    output_embeddings_column_name: str = "embeddings"
    """The column for the vector. That for the windows has `_windows` after this name."""
    model_max_seq_length: int | None = Field(None, ge=8)
    """The most tokens in a window. By default the length that the model is meant for, up to 2,048."""
    truncate: bool = False
    """Read only the start of a long text, as Data Prep Kit does."""
    embedding_batch_size: PositiveInt | None = None
    """Windows in one pass of the model: by default 32 on a GPU, and 1 on a CPU."""

    def adds(self) -> Mapping[str, pa.DataType]:
        name = self.output_embeddings_column_name
        return {name: VECTOR, windows_column(name): WINDOWS}

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        for name in (name for name in self.adds() if name in schema.names):
            raise UsageError(
                f"the column '{name}' exists already. Set `output_embeddings_column_name` to another name."
            )

    def state(self) -> Mapping[str, str]:
        return {key: str(value) for key, value in asdict(self._pooling).items()} | self._model.state()

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        texts = {row: t for row, t in enumerate(batch[self.text_column].to_pylist()) if t and not t.isspace()}
        readings = [
            self._model.read(
                text.lower().strip() if self._pooling.lowers_case else text.strip(),
                self._limit,
                self.truncate,
            )
            for text in texts.values()
        ]
        inputs = [window for reading in readings for window in reading.windows]
        found = iter(self._model.run(inputs, self._limit, self.embedding_batch_size, self._pooling.of_tokens))
        vectors: list[Any] = [None] * len(batch)
        windows: list[Any] = [None] * len(batch)
        for (row, text), reading in zip(texts.items(), readings, strict=True):
            own = np.stack([*islice(found, len(reading.windows))])
            vectors[row] = (own[0] if len(own) == 1 else self._pooling.mean(own)).astype(np.float16)
            if not _is_fully_read(text, reading):
                windows[row] = []
                context.count("partly_read")
            elif len(own) > 1:
                windows[row] = [*own.astype(np.float16)]
        context.count("windows", len(inputs))
        name = self.output_embeddings_column_name
        return {name: pa.array(vectors, VECTOR), windows_column(name): pa.array(windows, WINDOWS)}

    @cached_property
    def _model(self) -> TransformerModel:
        return TransformerModel(self.model_name, self.model_revision, "AutoModel")

    @cached_property
    def _pooling(self) -> Pooling:
        return Pooling.of(self._model)

    @cached_property
    def _limit(self) -> int:
        usual = self._pooling.usual_tokens or self._model.tokenizer.model_max_length
        return self._model.limit(self.model_max_seq_length or min(usual, LONGEST_USUAL_WINDOW))


def _is_fully_read(text: str, reading: Reading) -> bool:
    characters = len(text) - sum(map(text.count, " \t\r\n"))
    return (
        not reading.is_cut
        and reading.unknown_characters <= MOST_UNKNOWN * characters
        and reading.spelt_characters <= MOST_SPELT * characters
    )
