"""Carries what a user wrote into the dataset card over to the next one."""

import re
from difflib import SequenceMatcher
from typing import Any

import yaml

_FRONT_MATTER = re.compile(r"\A\s*---\n(.*?)^---\n", re.DOTALL | re.MULTILINE)


def with_edits(new: str, old: str, edited: str) -> str:
    """`new`, changed as `old` was changed to give `edited`. Raises YAMLError for broken front matter."""
    (new_keys, new_lines), (old_keys, old_lines), (keys, lines) = map(_parts, (new, old, edited))
    own = {key: value for key, value in keys.items() if key not in old_keys or old_keys[key] != value}
    header = yaml.safe_dump(new_keys | own, sort_keys=False, allow_unicode=True)
    return f"---\n{header}---\n" + "".join(_merged(new_lines, old_lines, lines))


def _parts(card: str) -> tuple[dict[str, Any], list[str]]:
    card = card.replace("\r\n", "\n").rstrip("\n") + "\n"
    header = _FRONT_MATTER.match(card)
    keys = yaml.safe_load(header[1]) if header else None
    if not header or not isinstance(keys, dict):
        return {}, card.splitlines(keepends=True)
    return keys, card[header.end() :].splitlines(keepends=True)


def _merged(new: list[str], old: list[str], edited: list[str]) -> list[str]:
    place = {len(old): len(new)}
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        place |= {at: min(new_start + at - start, new_end) for at in range(start, end)}
    merged = list(new)
    for kind, start, end, first, last in SequenceMatcher(None, old, edited, autojunk=False).get_opcodes()[
        ::-1
    ]:
        if kind != "equal":
            merged[place[start] : place[end]] = edited[first:last]
    return merged
