"""Tables with an entry for each code point, made from this Python's own Unicode rules."""

import sys
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import chain

import numpy as np
from numpy.typing import NDArray

UNICODE = {"unicode": unicodedata.unidata_version}
"""For the `state` of a transform whose result depends on which characters are letters."""


def every_character() -> NDArray[np.str_]:
    return np.arange(sys.maxunicode + 1, dtype=np.uint32).view("U1")


def table_of(characters: Iterable[str]) -> NDArray[np.bool_]:
    table = np.zeros(sys.maxunicode + 1, np.bool_)
    table[[ord(character) for character in characters]] = True
    return table


@cache
def special_characters() -> str:
    lines = files(__package__).joinpath("_special_characters.txt").read_text("ascii").splitlines()
    ranges = [item.split("-") for line in lines if not line.startswith("#") for item in line.split()]
    return "".join(chr(point) for ends in ranges for point in range(int(ends[0], 16), int(ends[-1], 16) + 1))


@cache
def whitespace() -> str:
    """What `str.strip` removes."""
    return "".join(map(chr, np.flatnonzero(np.strings.isspace(every_character()))))


@cache
def is_special() -> NDArray[np.bool_]:
    return table_of(special_characters())


@cache
def is_alphanumeric() -> NDArray[np.bool_]:
    return np.strings.isalnum(every_character())


@cache
def is_letter() -> NDArray[np.bool_]:
    return np.strings.isalpha(every_character())


@cache
def is_script_mark() -> NDArray[np.bool_]:
    """The vowel signs and other marks with which Hindi, Thai and their like are spelt."""
    # Loose accents, marks for symbols and variation selectors belong to no script.
    points = chain(
        range(0x370, 0x1AB0), range(0x1B00, 0x1DC0), range(0x2100, 0xFE00), range(0x10000, 0x1F000)
    )
    return table_of(each for each in map(chr, points) if unicodedata.category(each) in ("Mn", "Mc"))


def lower_case() -> NDArray[np.uint32]:
    """`str.lower` of each character on its own. U+0130, which becomes two, gives the first."""
    characters = every_character()
    table = characters.view(np.uint32).copy()
    cased = np.flatnonzero(np.strings.isupper(characters) | np.strings.istitle(characters))
    table[cased] = [ord(chr(point).lower()[0]) for point in cased]
    return table
