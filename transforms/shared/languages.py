"""Tells a file's programming language from its name, or else its shebang."""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
from pydantic import TypeAdapter

from transforms.errors import UsageError

UNKNOWN = "unknown"
_NAMES, _BUILT_IN = b"languages", b"linguist"
_DOCKERFILE = re.compile(rb"^(?:FROM|RUN|from \S+:)", re.MULTILINE)
# The program's base name, past `env` with its options and assignments.
_SHEBANG = re.compile(
    rb"(?:\xef\xbb\xbf)?#![ \t]*(?:\S*/)?"
    rb"(?:env[ \t]+(?:(?:-[uC][ \t]+\S+|-\S*|\S+=\S*)[ \t]+)*(?:\S*/)?)?([\w.+-]+)"
)


@cache
def linguist_table() -> dict[str, str]:
    """Lower-case `*.extension`, file name or `#!program` -> language, from GitHub Linguist's data."""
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


def language_of(filename: str, table: Mapping[str, str], text: bytes = b"") -> str:
    """The whole name decides, or else its longest known extension, or else the shebang."""
    # `Dockerfile.cuda12.1` is no manual page, but `Dockerfile.java` may be Java.
    is_variant = filename.startswith(("Dockerfile.", "Containerfile.")) and not filename.endswith(".md")
    if is_variant and "dockerfile" in table and _DOCKERFILE.search(text):
        return table["dockerfile"]
    return (
        _by_name(filename, table)
        or (filename.endswith(".in") and _by_name(filename.removesuffix(".in"), table))
        or _by_shebang(text, table)
        or UNKNOWN
    )


def _by_name(filename: str, table: Mapping[str, str]) -> str | None:
    pattern, dot = filename, -1
    while not (language := table.get(pattern) or table.get(pattern.lower())):
        if (dot := filename.find(".", dot + 1)) < 0:
            return None
        pattern = "*" + filename[dot:]
    return language


def _by_shebang(text: bytes, table: Mapping[str, str]) -> str | None:
    if not (shebang := _SHEBANG.match(text[:256])):
        return None
    program = shebang[1].decode().lower()
    return table.get(f"#!{program}") or table.get(f"#!{program.rstrip('.0123456789')}")
