"""What one file says about licences: of itself in a notice, or of its folder."""

import json
import posixpath
import re
import tomllib
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from transforms.code._comments import LEGAL, PROSE, comments_in, paragraphs
from transforms.code._license_phrases import license_of_name, license_of_notice
from transforms.code._license_texts import read_license
from transforms.code._spdx import PROPRIETARY_ID, UNKNOWN_ID, all_of
from transforms.shared.languages import language_of, linguist_table

SPEAKS_FOR_A_FOLDER = (
    r"(?i:licen[cs]e|copying|copyright|(^|/)(readme|notice)[^/]*$)|\.gemspec$|\.cabal$"
    r"|(^|/)(METADATA|PKG-INFO|(package|composer)\.json|(Cargo|pyproject)\.toml|pom\.xml|setup\.(py|cfg))$"
)
"""Paths that are worth a closer look."""
_LICENSE_NAME = re.compile(
    r"(?:(?:un|(?:mit|bsd|isc|apache|l?gpl)[-_.])?licen[cs]e|copying\d?|copyright)(?:[-_. ].*)?",
    re.IGNORECASE,
)
_NOT_SOURCE = PROSE | {"HTML", "Roff Manpage", "Rich Text Format"}
_WHEEL = re.compile(r"(.*?)[^/]+\.dist-info/")
_POINTS_TO_A_FILE = re.compile(r"(?:\.\./|\b(?i:see|in|include|file)\b.*?)(?:LICEN[CS]E|COPYING)", re.DOTALL)
_POINTER_WORDS = 60
_COPYRIGHT = re.compile(
    r"^[ \t#*/>-]*+((?:(?i:copyright)(?=\W{0,4}(?:[cC]\)|©"
    r"|\d)| [A-Z](?![A-Z]{3}|olders?\b))|©|\([cC]\) *\d).*)",
    re.MULTILINE,
)
_BARE_COPYRIGHT = re.compile(r"copyright(?: \(c\)| ©)?|all rights reserved")
_NO_HOLDER = re.compile(r"[\[{<](?:yyyy|year)|Free Software Foundation, Inc|Copyright (?:License|Notice)")
_MOST_COPYRIGHT_LINES = 20
_README_SECTION = re.compile(
    r"^(?:#+ *|=+ *|\*\*)?[^\w\n]{0,4}(?:copyright (?:and"
    r"|&) )?licen[cs](?:e|ing)\b(?::|[^\w\n]*$)(.{0,1500}?)(?=^#|\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_FIELD = {
    "pom.xml": r"<license>\s*<name>([^<]+)<",
    "setup.py": r"""\blicense\s*=\s*["']([^"'\n]+)["']""",
    "setup.cfg": r"(?m)^license *= *(.+)",
    ".gemspec": r"""\.licenses?\s*=\s*\[?\s*["']([^"'\n]+)["']""",
    ".cabal": r"(?mi)^license: *(.+)",
}


class Strength(IntEnum):
    """Of a folder's evidence, only the strongest counts."""

    COPYRIGHT_ONLY = 0
    VAGUE = 1
    """Named like a licence file, but with no terms of its own: it counts where nothing else does."""
    README = 2
    """It counts where no licence lies above."""
    MANIFEST = 3
    """It adds to the licence above, since tools write a default into it."""
    LICENSE_FILE = 4
    WHEEL_EXPRESSION = 5


class Evidence(NamedTuple):
    folder: str
    strength: Strength
    expression: str | None
    copyright: str | None = None


# Documentation forbids things too ("for internal use only", "whitespace is forbidden"), but without these.
_TERMS_OF_USE = re.compile(
    r"copyright|©|\(c\)|licen[cs]|rights|permission|consent|proprietary|confidential|secret|commercial"
    r"|unauthori[sz]ed|distribut|disclos|s(?:old|ale|ell)\b|\b(?:inc|ltd|corp|company|gmbh)\b|\btrain"
    r"|(?:personal|academic|research|educational|evaluation) (?:use|purpose)|(?-i:USE ONLY)"
    r"|this (?:software|source|code|file|program)",
    re.IGNORECASE,
)


def notice_in(head: str, path: str) -> str | None:
    """The licence that the comments at the top of a file give it."""
    found = []
    for comment in comments_in(head, language_of(posixpath.basename(path), linguist_table())):
        if legal := [text for text in paragraphs(comment) if _is_legal(text)]:
            expression = license_of_notice("\n\n".join(legal))
            if expression != PROPRIETARY_ID or _TERMS_OF_USE.search(comment):
                found.append(expression)
    named = [each for each in found if each and each != UNKNOWN_ID]
    return all_of(named or filter(None, found)) or None


@lru_cache(4096)
def _is_legal(paragraph: str) -> bool:
    """Bare copyright lines do not count: they differ from file to file, and what remains is read once."""
    return bool(LEGAL.search(_BARE_COPYRIGHT.sub("", paragraph.lower())))


def is_license_file(path: str) -> bool:
    folder, name = posixpath.split(path)
    is_named = _LICENSE_NAME.fullmatch(name) or posixpath.basename(folder) == "LICENSES"
    if not is_named or name.isupper():  # `COPYING.M4` is no source file.
        return bool(is_named)
    language = language_of(name, linguist_table())
    return language in _NOT_SOURCE or (language == "unknown" and not ("." in name and name.islower()))


def evidence_in(path: str, text: str) -> Evidence | None:
    folder, name = posixpath.split(path)
    if wheel := _WHEEL.match(path):
        folder = wheel[1].rstrip("/")
    elif posixpath.basename(folder) == "LICENSES":
        folder = posixpath.dirname(folder)
    if is_license_file(path):
        return _of_license_file(folder, name, text)
    if name.partition(".")[0] == "NOTICE":
        return Evidence(folder, Strength.COPYRIGHT_ONLY, None, _copyright(text))
    if name in ("METADATA", "PKG-INFO"):
        return (
            _of_python_metadata(folder, text, bool(wheel)) if text.startswith("Metadata-Version:") else None
        )
    if name.lower().partition(".")[0] == "readme":
        expression = (section := _README_SECTION.search(text)) and license_of_notice(f"License {section[1]}")
        return Evidence(folder, Strength.README, expression, _copyright(text)) if expression else None
    names = [each for each in _declared(name, text) if each and not each.upper().startswith("SEE ")]
    return Evidence(folder, Strength.MANIFEST, all_of(map(license_of_name, names))) if names else None


def _of_license_file(folder: str, name: str, text: str) -> Evidence:
    expression, words = read_license(text[:1_000_000])
    # A page about licences, a list of holders, or a pointer to the real file.
    stem = name.partition(".")[0]
    is_vague = expression in (None, UNKNOWN_ID) and (
        (bool(folder) and not stem[:4].isupper() and stem.lower() not in ("license", "licence"))
        or stem.lower() == "copyright"
        or (words <= _POINTER_WORDS and bool(_POINTS_TO_A_FILE.search(text)))
    )
    strength = Strength.VAGUE if is_vague else Strength.LICENSE_FILE
    return Evidence(folder, strength, expression or UNKNOWN_ID, _copyright(text))


def _of_python_metadata(folder: str, text: str, is_wheel: bool) -> Evidence | None:
    fields = re.split(r"\n\r?\n", text, maxsplit=1)[0]
    if expression := re.search(r"(?m)^License-Expression: *(.+)", fields):
        strength = Strength.WHEEL_EXPRESSION if is_wheel else Strength.MANIFEST
        return Evidence(folder, strength, license_of_name(expression[1]))
    names = re.findall(r"(?m)^Classifier: License ::(?: OSI Approved ::| (?!OSI))(.+)", fields)
    names = names or re.findall(r"(?m)^License: *(?!UNKNOWN)(\S.*)", fields)
    return Evidence(folder, Strength.MANIFEST, all_of(map(license_of_name, names))) if names else None


def _declared(name: str, text: str) -> list[str]:
    """The licences that a package's manifest names."""
    if pattern := _FIELD.get(name) or _FIELD.get(posixpath.splitext(name)[1]):
        return re.findall(pattern, text)[:10]
    try:
        if name in ("package.json", "composer.json"):
            declared = json.loads(text.removeprefix("\ufeff"))["license"]
        elif name in ("Cargo.toml", "pyproject.toml"):
            declared = tomllib.loads(text)["package" if name == "Cargo.toml" else "project"]["license"]
        else:
            return []
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
    if isinstance(declared, dict):
        declared = declared.get("text") or declared.get("type")
    if isinstance(declared, list):
        declared = " OR ".join(map(str, declared))
    return [declared[:2000]] if isinstance(declared, str) else []


def _copyright(text: str) -> str | None:
    lines = (line.strip()[:300] for line in _COPYRIGHT.findall(text) if not _NO_HOLDER.search(line))
    return "\n".join(list(dict.fromkeys(lines))[:_MOST_COPYRIGHT_LINES]) or None
