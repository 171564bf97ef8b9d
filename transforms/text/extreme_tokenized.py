from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from transforms.base import Annotator, Context
from transforms.columns import Values, ratio
from transforms.lacking import lacking_options
from transforms.shared.following_tokenizer import FollowsTokenizer

COLUMNS = {
    "doc_num_tokens": pa.int64(),
    "doc_size_kbs": pa.float64(),
    "doc_num_chars": pa.int64(),
    "tokens_per_doc_size": pa.float64(),
    "tokens_per_doc_num_chars": pa.float64(),
}


class ExtremeTokenized(Annotator, FollowsTokenizer):
    """Adds each text's tokens per byte and per character, for `filter` to decide on.

    Garbled text has far more than prose, and repeated filler far fewer. A null or empty text has ratios of 0.
    """

    aliases: ClassVar = {"contents_column_name": "text_column"}
    _lacking = lacking_options(arrow_path="Tokens are counted in this step: name the `tokenizer`.")

    def state(self) -> Mapping[str, str]:
        return self.encoder.state()

    def adds(self) -> Mapping[str, pa.DataType]:
        return COLUMNS

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        texts = batch[self.text_column].fill_null("")
        tokens = self.encoder.count(texts)
        size, characters = pc.binary_length(texts).to_numpy(), pc.utf8_length(texts).to_numpy()
        values = tokens, size / 1024, characters, ratio(tokens, size), ratio(tokens, characters)
        return dict(zip(COLUMNS, values, strict=True))
