"""Judges a column of licences, which came with the data, by a list of names."""

from collections.abc import Iterable, Set

import pyarrow as pa

from transforms.code import _spdx
from transforms.columns import is_list, is_text
from transforms.errors import UsageError
from transforms.side_files import SideFile


def read_names(files: Iterable[SideFile]) -> list[str]:
    names: list[str] = []
    for file in files:
        listed = list(file.records())
        if not listed or not all(isinstance(name, str) and name.strip() for name in listed):
            raise UsageError(f'{file.name} must be a JSON list of licences, such as ["MIT", "Apache-2.0"].')
        names += map(_folded, listed)
    return names


def check_type(column: pa.Field) -> None:
    kind = column.type
    inner = kind.value_type if is_list(kind) or pa.types.is_dictionary(kind) else kind
    if not is_text(inner) and inner != pa.null():
        raise UsageError(f"the column '{column.name}' holds {kind}, not licences. Set `license_column_name`.")


def approved(column: pa.ChunkedArray, listed: Set[str], *, deny: bool, allow_none: bool) -> list[bool]:
    def passes(written: str | None) -> bool:
        if not (name := _folded(written or "")):
            return allow_none
        # A denied licence must not slip through as a part of `MIT AND GPL-3.0-only`.
        return listed.isdisjoint([name, *_spdx.ids_in(name)]) if deny else name in listed

    rows = (row or [None] if isinstance(row, list) else [row] for row in column.to_pylist())
    return [all(map(passes, row)) for row in rows]


def _folded(name: str) -> str:
    return name.strip().casefold()
