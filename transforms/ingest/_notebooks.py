"""Turns a Jupyter notebook into a script: its code, and its other cells as comments. Outputs go."""

import json
import re
import textwrap
from typing import Any

from transforms.shared.comments import as_comment
from transforms.shared.languages import language_of, linguist_table

_EXTENSIONS = {
    "python": ".py",
    "r": ".r",
    "julia": ".jl",
    "scala": ".scala",
    "c#": ".cs",
    "csharp": ".cs",
    "f#": ".fs",
    "c++": ".cpp",
    "java": ".java",
    "javascript": ".js",
    "typescript": ".ts",
    "go": ".go",
    "rust": ".rs",
    "ruby": ".rb",
    "bash": ".sh",
    "powershell": ".ps1",
    "sql": ".sql",
    "kotlin": ".kt",
}
_WIDTH = 96
_LINE_END = re.compile(r"\r\n?")
_PICTURE = re.compile(r"data:[\w/.+-]+;base64,[A-Za-z0-9+/=]+")
# IPython's commands, which are no Python: `%time`, `!pip install`, `files = !ls` and `len?`.
_MAGIC = re.compile(r"(\s*)(%{1,2}[A-Za-z]\w+(\s|\Z)|![^=]|\w+ *= *(![^=]|%[A-Za-z])|[\w.]+\?{1,2}\Z)")
_CELL_OF_ANOTHER_LANGUAGE = re.compile(r"\s*%%(?!(time|timeit|capture|prun)\b)")


def as_script(notebook: bytes) -> tuple[bytes, str]:
    """The script, and the extension of its language. Raises ValueError for what is no notebook."""
    try:
        document = json.loads(notebook)
        extension = _extension(document.get("metadata") or {})
        language = language_of(f"notebook{extension}", linguist_table())
        # Before version 4, cells lay in worksheets.
        sheets = [document] if "cells" in document else document["worksheets"]
        cells = (_cell(cell, language) for sheet in sheets for cell in sheet["cells"])
        script = "\n\n".join(filter(None, cells))
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise ValueError("it has no list of cells") from error
    return f"{script}\n".encode(errors="replace") if script else b"", extension


def _extension(metadata: dict[str, Any]) -> str:
    info, kernel = metadata.get("language_info") or {}, metadata.get("kernelspec") or {}
    name = info.get("name") or kernel.get("language") or metadata.get("language") or "python"
    return _EXTENSIONS.get(name.lower().rstrip("0123456789")) or str(info.get("file_extension") or "")


def _cell(cell: dict[str, Any], language: str) -> str:
    source = _LINE_END.sub("\n", "".join(cell.get("source") or cell.get("input") or "")).rstrip().lstrip("\n")
    if not source:
        return ""
    if cell["cell_type"] != "code":
        lines = (part for line in _PICTURE.sub("", source).split("\n") for part in _wrapped(line))
        return "\n".join(as_comment(line, language) for line in lines)
    if language == "Python" and _CELL_OF_ANOTHER_LANGUAGE.match(source):
        return "\n".join(as_comment(line, language) for line in source.split("\n"))
    return _without_magics(source) if language == "Python" else source


def _wrapped(line: str) -> list[str]:
    """A paragraph is one line in Markdown, which the rules for code would take for generated text."""
    if len(line) <= _WIDTH or line.startswith((" ", "\t", "|")):
        return [line]
    return textwrap.wrap(line, _WIDTH, break_long_words=False, break_on_hyphens=False)


def _without_magics(source: str) -> str:
    lines, is_continued = [], False
    for line in source.split("\n"):
        if is_continued:
            line = f"# {line}"
        elif magic := _MAGIC.match(line):
            # It may be all that a block holds.
            line = f"{magic[1]}{'pass  ' if magic[1] else ''}# {line.lstrip()}"
        else:
            lines.append(line)
            continue
        lines.append(line)
        is_continued = line.endswith("\\")
    return "\n".join(lines)
