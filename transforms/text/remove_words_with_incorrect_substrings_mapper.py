from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import StringConstraints

from transforms.base import Context
from transforms.columns import Values, text_buffers
from transforms.frames import pl
from transforms.shared.characters import UNICODE
from transforms.shared.operators import UNLIMITED, TextMapper


class RemoveWordsWithIncorrectSubstringsMapper(TextMapper):
    """Removes the words that hold one of some strings. Paragraphs and indentation stay.

    The punctuation and digits at a word's ends are not searched. In a script without spaces, a string that
    is found goes by itself.
    """

    substrings: list[Annotated[str, StringConstraints(pattern=r"^\S+$")]] = [
        "http",
        "www",
        ".com",
        "href",
        "//",
    ]
    """The strings. Case matters."""
    tokenization: bool = False
    """Has no effect, and the summary says so: scripts without spaces need no model here."""
    lang: str = "en"
    """Has no effect: it names the model for `tokenization`."""

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        from ahocorasick_rs import BytesAhoCorasick

        from transforms.text._cutting import UNSPACED, kinds, unwanted_words, without

        if self.tokenization:
            context.note(
                "`tokenization` has no effect: words are cut at spaces, and where the script changes."
            )
        texts = batch[self.text_column]
        unspaced = [each for each in self.substrings if (kinds()[[*map(ord, each)]] & UNSPACED).any()]
        if unspaced:
            texts = pl.Series(texts).str.replace_all("|".join(map(pl.escape_regex, unspaced)), "").to_arrow()
        data, offsets = text_buffers(texts)
        finder = BytesAhoCorasick([each.encode() for each in self.substrings])
        found = finder.find_matches_as_indexes(data[offsets[0] : offsets[-1]].tobytes(), overlapping=True)
        hits = np.array(sorted(hit[1:] for hit in found), np.int64).reshape(-1, 2) + offsets[0]
        return without(texts, unwanted_words(data, offsets, kinds(), 0, UNLIMITED, hits))
