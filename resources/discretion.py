"""Keeps secrets and local paths out of all that is stored or shown about a recipe."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from pydantic.alias_generators import to_snake

HIDDEN = "<hidden>"
_SECRET_NAME = re.compile(
    r"(^|[^a-z])(\w*(key|token|secret)s?|pass(word|wd|phrase)?|pwd|credentials?|auth|authorization|cookie|dsn)"
    r"([^a-z]|$)"
)
_RANDOM_WORD = re.compile(r"(?<![\w/-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]*[A-Za-z0-9]{20}[\w-]*", re.ASCII)
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/\s]*(?=@)|(?<=\?)\w[\w.-]*=\S*")
_PATH = re.compile(r"(?<![^\s'\"=(,])(?:file://)?(/[\w.-]+)/[^\s'\"),]+")


def discreet(value: Any, *, foreign: bool, folders: Sequence[str] = (), name: str = "") -> Any:
    """An option's value, fit to be published. A path is cut down to its part below one of `folders`.

    Our transforms declare their secrets. In a `foreign` one, whatever looks like a secret is taken for one.
    """
    if isinstance(value, dict):
        return {
            key: discreet(item, foreign=foreign, folders=folders, name=f"{name} {key}")
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [discreet(item, foreign=foreign, folders=folders, name=name) for item in value]
    if not isinstance(value, str):
        return value
    for secret in secrets(value, name) if foreign else ():
        value = value.replace(secret, HIDDEN)
    if _is_local(value):
        return _short_path(value, folders)
    return _PATH.sub(lambda path: _short_path(path[0], folders) if _is_local(path[1]) else path[0], value)


def secrets(value: Any, name: str = "") -> Iterator[str]:
    """The parts of an option's value that look like secrets."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from secrets(item, f"{name} {key}")
    elif isinstance(value, str) and value:
        if _SECRET_NAME.search(to_snake(name)):
            yield value
        else:
            yield from filter(None, _CREDENTIALS_IN_URL.findall(value) if "://" in value else ())
            yield from _RANDOM_WORD.findall(value)


def discreet_transform(name: str, folders: Sequence[str] = ()) -> str:
    return f"./{_short_path(name, folders)}" if name.startswith("/") else name


def _is_local(text: str) -> bool:
    """A pattern may start with a slash too."""
    parts = PurePosixPath(text).parts
    return len(parts) > 1 and parts[0] == "/" and os.path.isdir(f"/{parts[1]}")


def _short_path(text: str, folders: Sequence[str]) -> str:
    path = PurePosixPath(text)
    above = (folder for folder in folders if folder != "/" and path.is_relative_to(folder))
    return str(path.relative_to(next(above, path.parent)))
