"""Reads lists of domains, URLs and words into sorted hashes, and looks candidates up in them."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import compress

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from transforms.columns import is_text
from transforms.errors import UsageError
from transforms.side_files import SideFile


def check_url_column(schema: pa.Schema, name: str, option: str) -> None:
    kind = schema.field(name).type
    if not is_text(kind.value_type if pa.types.is_dictionary(kind) else kind) and kind != pa.null():
        raise UsageError(f"the column '{name}' holds {kind}, not URLs. Set `{option}`.")


def entries_of(
    file: SideFile, option: str, read: Callable[[str], str | None], notes: list[str]
) -> Iterator[str]:
    usable, unusable, first = 0, 0, 0
    for number, line in enumerate(file.lines(), 1):
        if (line := line.strip()) and line[0] not in "#!":
            if entry := read(line):
                usable += 1
                yield entry
            else:
                unusable, first = unusable + 1, first or number
    if usable <= unusable:
        problem = f"has lines that are no entries, such as line {first}" if unusable else "is empty"
        raise UsageError(f"{file.name}, a list of `{option}`, {problem}. Put one entry on each line.")
    if unusable:
        notes.append(
            f"Lines that are no entries were left out of `{option}`: {unusable:,}, the first at {first:,}."
        )


def _hashes(entries: Iterable[str]) -> Iterator[int]:
    return map(xxh3_64_intdigest, map(str.encode, entries))


def sorted_hashes(entries: Iterable[str]) -> pa.Array:
    """Eight bytes an entry. Among ten million, one URL in 10^11 is taken for a listed one."""
    hashes = np.frombuffer(array("Q", _hashes(entries)), np.uint64)
    hashes.sort()
    return pa.array(hashes)


def among(listed: pa.Array, candidates: list[str]) -> list[str]:
    """The candidates that a result of `sorted_hashes` holds."""
    known, hashes = listed.to_numpy(), np.array([*_hashes(candidates)], np.uint64)
    return [*compress(candidates, known.take(known.searchsorted(hashes), mode="clip") == hashes)]
