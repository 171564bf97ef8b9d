"""A text's language and script, and what follows from them for the rules."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from transforms.web._punctuation import CLOSING, OTHER_TERMINAL, TERMINAL


class Script(IntEnum):
    LATIN = 0
    OTHER = 1
    """Any other with spaces between words."""
    KOREAN = 2
    CHINESE = 3
    """And Japanese."""
    THAI = 4
    """And Lao. They mark the ends of neither words nor sentences."""
    UNSPACED = 5
    """Khmer, Burmese, Tibetan and their like."""


LETTERS_PER_CHARACTER = {Script.CHINESE: 2.5, Script.KOREAN: 2.0}
"""About how many English letters it takes to say as much."""
_ENDINGS = frozenset(TERMINAL + OTHER_TERMINAL)
_TYPED_ENDINGS = {"el": ";", "hy": ":"}


@dataclass(frozen=True)
class Writing:
    language: str | None
    script: Script

    @property
    def is_english(self) -> bool:
        """Whether datatrove's rules hold as they are."""
        return self.language == "en" or (self.language is None and self.script == Script.LATIN)

    @property
    def has_spaces(self) -> bool:
        return self.is_english or self.script not in (Script.CHINESE, Script.THAI, Script.UNSPACED)

    @property
    def marks_sentences(self) -> bool:
        return self.is_english or self.script != Script.THAI

    @property
    def letters_per_character(self) -> float:
        return 1 if self.is_english else LETTERS_PER_CHARACTER.get(self.script, 1)

    def ends_sentence(self, line: str) -> bool:
        """For other languages than English."""
        last = line.rstrip(CLOSING + " \u00a0\u202f\r")[-1:]
        return last in _ENDINGS or last == _TYPED_ENDINGS.get(self.language or "")


@cache
def language_code(name: str | None) -> str | None:
    """`de` for `de-AT`, `deu` or `deu_Latn`. None for what names no language."""
    if not name:
        return None
    import langcodes

    return langcodes.Language.get(name).language if langcodes.tag_is_valid(name) else None
