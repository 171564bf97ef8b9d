"""Tells a file's programming language from its name."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
from pydantic import TypeAdapter

from transforms.errors import UsageError

UNKNOWN = "unknown"
_NAMES, _BUILT_IN = b"languages", b"linguist"


@cache
def linguist_table() -> dict[str, str]:
    """Lower-case `*.extension` or file name -> language, from GitHub Linguist's data."""
    lines = files(__package__).joinpath("_languages.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {pattern: language for language, *patterns in rows for pattern in patterns}


def read_table(path: str) -> dict[str, str]:
    """The same from a user's JSON of language -> extensions with their dot, and file names."""
    try:
        languages = TypeAdapter(dict[str, list[str]]).validate_python(json.loads(Path(path).read_bytes()))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} is not JSON, at line {error.lineno}: {error.msg}.") from error
    except ValueError as error:
        raise UsageError(f'{path} must be JSON such as {{"Python": [".py", "SConstruct"]}}.') from error
    exact = {
        f"*{entry}" if entry.startswith(".") else entry: language
        for language, entries in languages.items()
        for entry in entries
    }
    return {pattern.lower(): language for pattern, language in exact.items()} | exact


def language_field(own_table: Mapping[str, str] | None) -> pa.Field:
    """The column says which names it can hold, so that a later step can tell a misspelt one."""
    names = _BUILT_IN if own_table is None else json.dumps(sorted(set(own_table.values()))).encode()
    return pa.field("programming_language", pa.string(), metadata={_NAMES: names})


def names_in(field: pa.Field) -> set[str] | None:
    """The names that a column can hold, or None if `language_field` did not make it."""
    if (names := (field.metadata or {}).get(_NAMES)) is None:
        return None
    return {*(linguist_table().values() if names == _BUILT_IN else json.loads(names)), UNKNOWN}


def language_of(filename: str, table: Mapping[str, str]) -> str:
    """The whole name decides, or else its longest known extension."""
    pattern, dot = filename, -1
    while not (language := table.get(pattern) or table.get(pattern.lower())):
        if (dot := filename.find(".", dot + 1)) < 0:
            return UNKNOWN
        pattern = "*" + filename[dot:]
    return language
