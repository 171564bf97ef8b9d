from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa

from transforms.base import Annotator, Context
from transforms.columns import Values
from transforms.lacking import lacking_options
from transforms.shared.characters import UNICODE

# In the order in which `_gopher.measure` gives them.
COLUMNS = {
    "docq_total_words": pa.int64(),
    "docq_total_chars": pa.int64(),
    "docq_stop_word_count": pa.int64(),
    "docq_mean_word_len": pa.float64(),
    "docq_symbol_to_word_ratio": pa.float64(),
    "docq_alphabet_word_ratio": pa.float64(),
    "docq_bullet_point_ratio": pa.float64(),
    "docq_ellipsis_line_ratio": pa.float64(),
    "docq_dup_line_ratio": pa.float64(),
    "docq_dup_line_char_ratio": pa.float64(),
    "docq_dup_paragraph_ratio": pa.float64(),
    "docq_dup_paragraph_char_ratio": pa.float64(),
    **{f"docq_top_{n}gram_char_ratio": pa.float64() for n in range(2, 5)},
    **{f"docq_dup_{n}gram_char_ratio": pa.float64() for n in range(5, 11)},
}


class DocQuality(Annotator):
    """Adds the Gopher quality and repetition measures of prose, for `filter` to decide on.

    Words are parted by whitespace. In scripts without spaces, two Chinese characters or three other syllables
    count as one. Characters are those of words, and blank lines do not count. A duplicate is what repeats
    something earlier. A null text measures like an empty one: 0 throughout.
    """

    version = 2
    aliases: ClassVar = {"doc_content_column": "text_column"}
    _lacking = lacking_options(
        text_lang="Words are found in every script without it.",
        bad_word_filepath="`flagged_words_filter` removes documents by a list of words.",
    )

    def adds(self) -> Mapping[str, pa.DataType]:
        return COLUMNS

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        from transforms.shared.syllables import by_word
        from transforms.text._gopher import measure

        measures = measure(by_word(batch[self.text_column]), len(COLUMNS))
        return {name: pa.array(values) for name, values in zip(COLUMNS, measures.T, strict=True)}
