"""Which side a row says that it is on, and the hashes that tell when two rows are the same."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import xxhash

from transforms.chat._conversations import Messages
from transforms.chat._options import SplitOptions
from transforms.chat._rewards import INSTRUCTIONS
from transforms.chat._values import as_text

_HELD_OUT = re.compile(r"(test|val|valid|validation|dev|eval|evaluation|holdout|heldout)(s|ing|set|mini)?")
_TRAIN = re.compile(r"train(ing|set)?")
_to_json = json.JSONEncoder(default=str).encode
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@lru_cache(maxsize=1024)
def side_named(name: str) -> str | None:
    """`test` or `train`, for a split's name or a path. The file's name goes before its folders'."""
    for part in reversed(name.split("/")):
        words = [word.lower() for word in _WORD.findall(part)]
        if any(map(_HELD_OUT.fullmatch, words)):
            return "test"
        if any(map(_TRAIN.fullmatch, words)):
            return "train"
    return None


def marked_side(*names: Any) -> str | None:
    """One mark is enough to hold a row out."""
    sides = [side_named(name) for name in names if isinstance(name, str)]
    return "test" if "test" in sides else "train" if "train" in sides else None


def placed(options: SplitOptions, number: int, *names: Any) -> tuple[str | None, float | None, str]:
    """Given a row's `draw` and the names that may mark it: its mark, rank and side, knowing no other."""
    marked = marked_side(*names) if options.own_splits else None
    if options.test_fraction == 1:
        marked = marked or "test"
    rank = number / (options.test_fraction * 2**53) if options.test_fraction else None
    return marked, rank, "test" if marked == "test" or (rank is not None and rank < 1) else "train"


def draw(asked: Messages, pictures: Sequence[str]) -> int:
    """53 bits, so that the number survives JSON and floats. Another rule would move prompts across splits."""
    turns = [{"role": message["role"], "content": message["content"]} for message in asked]
    spelled = _to_json(turns) + "".join(pictures)
    return int.from_bytes(hashlib.sha256(spelled.encode()).digest()[:8]) >> 11


def question_key(asked: Messages, *further: Any) -> bytes:
    """The same whatever the case, the spacing or the instruction on how to answer."""
    text = " ".join([_words(message["content"]) for message in asked])
    for instruction in INSTRUCTIONS:
        text = text.replace(instruction, "")
    return key(" ".join(text.casefold().split()), *further)


def key(*values: Any) -> bytes:
    spelled = "\0".join([value if type(value) is str else repr(value) for value in values])
    return xxhash.xxh3_128_digest(unicodedata.normalize("NFC", spelled).encode())


def _words(content: Any) -> str:
    if isinstance(content, list):
        return " ".join(
            as_text(part.get("text") or part if isinstance(part, dict) else part) for part in content
        )
    return as_text(content)
