from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from transforms.base import Context
from transforms.columns import Values
from transforms.text._operator import TextMapper

if TYPE_CHECKING:
    from transforms.text._scan import Substitution

# Data-Juicer's table. Its full-width 1 among the quotes stays, since published thresholds rest on it.
REPLACED_BY = {
    ",": "，、",
    ".": "。",
    '"': "„“”«»《》「」１",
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


class PunctuationNormalizationMapper(TextMapper):
    """Replaces Chinese, full-width and typographic punctuation with ASCII."""

    @cached_property
    def _substitution(self) -> "Substitution":
        from transforms.text._scan import Substitution

        return Substitution({mark: plain for plain, marks in REPLACED_BY.items() for mark in marks})

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        return self._substitution(batch[self.text_column])
