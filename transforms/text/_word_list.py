"""Reads the user's word lists, and finds their entries in texts."""

import json
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import TypeAdapter

from transforms.errors import UsageError, first_line
from transforms.frames import pl

WordLists = list[tuple[str | None, list[str]]]


def read_lists(path: Path) -> WordLists:
    """Each language in lower case, or None where the file names none, and its entries in one spelling."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError as error:
        raise UsageError(f"{path} is not Unicode text. Save it as UTF-8.") from error
    if not text.strip():
        raise UsageError(f"{path} is empty, so no word would be found.")
    is_json = path.suffix.lower() != ".txt" or text.lstrip().startswith(("{", "["))
    lists = _parse(text, path) if is_json else [(None, text.splitlines())]
    return [(lang and lang.strip().lower(), [*filter(None, map(_spelling, words))]) for lang, words in lists]


def _parse(text: str, path: Path) -> WordLists:
    try:
        # As pairs, so that a language that is named twice keeps both its lists.
        found: Any = json.loads(text, object_pairs_hook=tuple)
        return TypeAdapter(WordLists).validate_python(found if isinstance(found, tuple) else [(None, found)])
    except (ValueError, RecursionError) as error:
        cause = f" ({first_line(error)})" if isinstance(error, json.JSONDecodeError) else ""
        raise UsageError(
            f"{path} must be JSON that maps each language to a list of words{cause}, "
            "or a .txt file with one entry on each line."
        ) from error


def _spelling(entry: str) -> str:
    return " ".join(unicodedata.normalize("NFC", entry).lower().split())


def count_as_written(texts: pa.Array | pa.ChunkedArray, entries: Collection[str]) -> NDArray[np.int64]:
    """How often each text holds entries such as `c++` or `18+`, whose ends a word would be trimmed of."""
    counts = np.zeros(len(texts), np.int64)
    if entries:
        lowered = pl.Series(texts).str.to_lowercase()
        candidates = lowered.str.extract_many([*entries], overlapping=True).list.unique()
        for row in (candidates.list.len() > 0).arg_true():
            found = "|".join(map(_as_whole_word, sorted(candidates[row], key=len, reverse=True)))
            counts[row] = len(re.findall(found, lowered[row], re.ASCII))
    return counts


def _as_whole_word(entry: str) -> str:
    before, after = (r"\b" if end.isascii() and end.isalnum() else "" for end in (entry[0], entry[-1]))
    return before + re.escape(entry) + after
