from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from transforms.base import Annotator, Context, LocalPath
from transforms.columns import Values, ratio
from transforms.lacking import lacking_options
from transforms.shared.tokenizer import Tokenizer

COLUMNS = {
    "doc_num_tokens": pa.int64(),
    "doc_size_kbs": pa.float64(),
    "doc_num_chars": pa.int64(),
    "tokens_per_doc_size": pa.float64(),
    "tokens_per_doc_num_chars": pa.float64(),
}


class ExtremeTokenized(Annotator):
    """Adds each text's tokens per byte and per character, for `filter` to decide on.

    Garbled text has far more than prose, and repeated filler far fewer. A null or empty text has ratios of 0.
    """

    aliases: ClassVar = {"contents_column_name": "text_column"}
    follows: ClassVar = {"tokenization": ("tokenizer", "revision", "hf_token")}
    operational = frozenset({"hf_token"})
    _lacking = lacking_options(arrow_path="Tokens are counted in this step: name the `tokenizer`.")

    tokenizer: LocalPath = Field("HuggingFaceTB/SmolLM2-135M", min_length=1)
    """A Hub name, a folder or a tokenizer.json. By default, that of the `tokenization` step below it."""
    revision: str | None = None
    """The tokenizer's branch, tag or commit on the Hub."""
    hf_token: str | None = Field(None, repr=False)
    """A token for a private or gated tokenizer."""

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.revision, self.hf_token)

    def state(self) -> Mapping[str, str]:
        return self._tokenizer.state()

    def adds(self) -> Mapping[str, pa.DataType]:
        return COLUMNS

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        texts = batch[self.text_column].fill_null("")
        tokens = self._tokenizer.count(texts)
        size, characters = pc.binary_length(texts).to_numpy(), pc.utf8_length(texts).to_numpy()
        values = tokens, size / 1024, characters, ratio(tokens, size), ratio(tokens, characters)
        return dict(zip(COLUMNS, values, strict=True))
