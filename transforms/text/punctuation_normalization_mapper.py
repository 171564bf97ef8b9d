import re
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from transforms.base import Context
from transforms.columns import Values
from transforms.frames import pl
from transforms.shared.operators import TextMapper

if TYPE_CHECKING:
    from transforms.shared.scanning import Substitution

# Data-Juicer's table, less the full-width digit 1 that it has among the quotes.
REPLACED_BY = {
    ",": "，、",
    ".": "。",
    '"': "„“”«»《》「」",
    "'": "´’",
    ":": "∶：",
    ";": "；",
    "?": "？",
    "!": "！",
    "(": "（",
    ")": "）",
    "<": "\u3008",
    ">": "\u3009",
    "[": "【",
    "]": "】",
    "~": "～",
    "%": "％",
    "-": "–━►",
    " - ": "—",
    ". ": "．",
    "...": "…",
}
# By that table, a decimal point would cut its number, and the other marks would make one number of two.
IN_NUMBERS = {"．": ".", "、": ", ", "。": ". ", "►": "- ", "━": "- "}
MARK_BEFORE_DIGIT = r"[．、。►━]\d"
MARK_IN_NUMBER = re.compile(r"[．、。►━](?=\d)(?:(?<=\d.)|(?<=[►━]))")


class PunctuationNormalizationMapper(TextMapper):
    """Replaces Chinese, full-width and typographic punctuation with ASCII. Numbers keep their values."""

    version = 2

    @cached_property
    def _substitution(self) -> "Substitution":
        from transforms.shared.scanning import Substitution

        return Substitution({mark: plain for plain, marks in REPLACED_BY.items() for mark in marks})

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        texts = batch[self.text_column]
        chosen = pl.Series(texts).str.contains(MARK_BEFORE_DIGIT).fill_null(False).to_arrow()
        if chosen.true_count:
            numbered = texts.filter(chosen).to_pylist()
            mended = [MARK_IN_NUMBER.sub(lambda mark: IN_NUMBERS[mark[0]], text) for text in numbered]
            texts = pc.replace_with_mask(texts, chosen, pa.array(mended, texts.type))
        return self._substitution(texts)
