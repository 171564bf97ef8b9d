from typing import ClassVar, Self

from pydantic import Field, model_validator

from transforms.dedup.substring_dedup import SubstringDedup
from transforms.lacking import lacking_options

_BYTES_PER_WORD = 3
"""Data Prep Kit stores a GPT-2 token in two bytes, and a word of prose has about one and a half."""
_ONLY = {
    "frequency_threshold": (1, "one earlier copy is enough to cut a run"),
    "retain_first_copy": (True, "the first copy always stays"),
    "tokenize": (True, "runs are measured in words; `min_words` sets their length"),
}


class RepRemoval(SubstringDedup):
    """`substring_dedup` with Data Prep Kit's options, and its shorter runs.

    It cuts each run of words that an earlier document has too, in any input file. The first copy stays, and
    so does what only repeats within one document. A document with nothing left goes as `emptied`.
    """

    aliases: ClassVar = {"contents_column_name": "text_column"}
    _lacking = lacking_options(
        dedup_level_name="Repeats are found in the whole corpus.",
        num_threads="`--workers` sets the processes of every step.",
    )

    length_thresh: int = Field(50, ge=15, le=1500)
    """The shortest run as Data Prep Kit counts it, in bytes of two for each token. A third of it is words."""
    min_words: int = Field(17, ge=5, le=500)
    """The shortest run in words, in place of `length_thresh`."""
    frequency_threshold: int = 1
    """It can only be 1."""
    retain_first_copy: bool = True
    """It can only be true."""
    tokenize: bool = True
    """It can only be true."""

    @model_validator(mode="after")
    def _is_what_we_do(self) -> Self:
        if {"length_thresh", "min_words"} <= self.model_fields_set:
            raise ValueError("give `length_thresh` or `min_words`, not both")
        for name, (value, why) in _ONLY.items():
            if getattr(self, name) != value:
                raise ValueError(f"`{name}` can only be {str(value).lower()} here: {why}")
        return self

    @property
    def shortest_run(self) -> int:
        is_given = "length_thresh" in self.model_fields_set
        return round(self.length_thresh / _BYTES_PER_WORD) if is_given else self.min_words
