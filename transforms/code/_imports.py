"""Finds what a source file imports, and which files of its repository those are.

An import is first turned into a guess at a path without its extension. One that starts with `./` is
relative to the importing file; any other may be the end of a path.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

_INDEX_FILES = ("__init__", "index", "mod", "init")
# A name that many files share, such as `utils`, is compared with this many of them at most.
_MOST_CANDIDATES = 64


class Syntax(NamedTuple):
    family: str
    pattern: re.Pattern[str]
    guesses: Callable[[re.Match[str]], list[str]]


def _python(match: re.Match[str]) -> list[str]:
    dots, module, names, modules = match.groups()
    if modules:
        return [name.split()[0].replace(".", "/") for name in modules.split(",") if name.strip()]
    base = ("./" + "../" * (len(dots) - 1) if dots else "") + module.replace(".", "/")
    listed = [name.split()[0] for name in re.sub(r"#.*|[()]", "", names).split(",") if name.strip()]
    return [base, *(posixpath.join(base, name) for name in listed)]


def _file(match: re.Match[str]) -> list[str]:
    return [posixpath.splitext(match[1])[0]]


def _script(match: re.Match[str]) -> list[str]:
    name = re.sub(r"\.([cm]?[jt]sx?|vue|svelte)\Z", "", match[1])
    return [f"./{name}" if name.startswith(".") else name[2:]]


def _dotted(match: re.Match[str]) -> list[str]:
    return [re.sub(r"[.\\]", "/", match[1])]


def _class(match: re.Match[str]) -> list[str]:
    """Its last name may be a member of the class."""
    (path,) = _dotted(match)
    return [path, posixpath.dirname(path)] if re.search(r"/[A-Z]\w*/\w+\Z", path) else [path]


def _go(match: re.Match[str]) -> list[str]:
    return [f"{path}/" for path in re.findall(r'"([^"\n/]*\.[^"\n]*)"', match[1])]


def _rust(match: re.Match[str]) -> list[str]:
    if match[1]:
        return [match[1]]
    names = [name for name in match[2].split("::") if name and name not in ("super", "crate", "self")]
    inner = re.findall(r"[{,]\s*([a-z_]\w*)", match[3] or "")
    return ["/".join(path) for path in (names, names[:-1], *([*names, name] for name in inner)) if path]


def _syntax(family: str, pattern: str, guesses: Callable[[re.Match[str]], list[str]]) -> Syntax:
    return Syntax(family, re.compile(pattern), guesses)


# Patterns start with a line feed, not `^`, since `re` skips to a fixed character many times faster.
_BY_LANGUAGES = {
    "Python|Cython": _syntax(
        "python",
        r"\n[ \t]*(?:from +(\.*)([\w.]*) +c?import +(\([^()]*\)|.*)|c?import +([\w., ]+))",
        _python,
    ),
    "C|C++|Cuda|Objective-C|Objective-C++": _syntax(
        "c", r"#[ \t]*(?:include|import)[ \t]*[\"<]([^\">\n]+)[\">]", _file
    ),
    "JavaScript|TypeScript|TSX|JSX|Vue|Svelte": _syntax(
        "script", r"(?:from|import|require)[ (]{0,3}[\"'](\.[^\"'\n]*|[@~]/[^\"'\n]+)[\"']", _script
    ),
    "Java|Kotlin|Scala|Groovy": _syntax("jvm", r"\nimport +(?:static +)?(\w+(?:\.\w+)+)", _class),
    "Go": _syntax("go", r"\nimport *(\([^()]*\)|.*)", _go),
    "Rust": _syntax(
        "rust",
        r"\n[ \t]*(?:pub(?:\(\w+\))? +)?(?:mod +(\w+);|use +((?:crate|super|self)::[\w:]*)(\{[^;]{0,2000})?)",
        _rust,
    ),
    "Ruby": _syntax("ruby", r"require(?:_relative)?[ (][\"']([^\"'\n]+)", _file),
    "PHP": _syntax("php", r"\nuse +(?:\w+\\)*?(\w+\\\w+)[; ]", _dotted),
    "Perl": _syntax("perl", r"\n(?:use|require) +([A-Z][\w:]*)", lambda match: [match[1].replace("::", "/")]),
    "Lua": _syntax("lua", r"require[ (]{0,3}[\"']([\w./-]+)", _dotted),
    "Haskell|Elm": _syntax("haskell", r"\nimport +(?:qualified +)?([\w.]+)", _dotted),
    "Dart": _syntax("dart", r"\n(?:import|export) +[\"'](?:package:\w+/)?([\w./]+)[\"']", _file),
    "Zig": _syntax("zig", r"@import\(\"([^\"\n]+\.zig)\"", _file),
    "Solidity|Protocol Buffer": _syntax("schema", r"\nimport [^\"'\n]*[\"']([^\"'\n]+)", _file),
}
SYNTAX = {name: syntax for names, syntax in _BY_LANGUAGES.items() for name in names.split("|")}


def imports_of(text: str | None, language: str | None) -> list[str]:
    if not text or not (syntax := SYNTAX.get(language or "")):
        return []
    matches = syntax.pattern.finditer(f"\n{text}")
    return list(dict.fromkeys(guess for match in matches for guess in syntax.guesses(match)))


def dependencies(
    paths: Sequence[str], languages: Sequence[str | None], imports: Sequence[Sequence[str]]
) -> list[set[int]]:
    """For each file, the numbers of those that it imports."""
    families: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for number, language in enumerate(languages):
        if syntax := SYNTAX.get(language or ""):
            families[syntax.family][number] = paths[number]
    found: list[set[int]] = [set() for _ in paths]
    for family, files in families.items():
        index = _Index(family, files)
        for number, path in files.items():
            folder = posixpath.dirname(path)
            found[number] = {each for guess in imports[number] for each in index.find(guess, folder)} - {
                number
            }
    return found


class _Index:
    def __init__(self, family: str, files: dict[int, str]) -> None:
        self.family = family
        self.by_stem: defaultdict[str, list[int]] = defaultdict(list)
        for number, path in files.items():
            for stem in self._stems(path):
                self.by_stem[stem].append(number)
        self.by_ending: defaultdict[str, list[str]] = defaultdict(list)
        for stem in sorted(self.by_stem):
            for ending in _endings(stem):
                self.by_ending[ending].append(stem)

    def _stems(self, path: str) -> list[str]:
        (folder, name), (stem, extension) = posixpath.split(path), posixpath.splitext(path)
        if self.family == "go":
            return [] if name.endswith("_test.go") else [folder]
        if self.family == "c":
            return [] if extension in (".c", ".cc", ".cpp", ".cxx", ".cu", ".m", ".mm") else [stem]
        return [stem, folder] if name.partition(".")[0] in _INDEX_FILES else [stem]

    def find(self, guess: str, folder: str) -> Sequence[int]:
        if self.family == "go":
            # The module's own name comes first, and is not known here.
            return next((self.by_stem[e] for e in _endings(guess.rstrip("/")) if e in self.by_stem), ())
        beside = posixpath.normpath(posixpath.join(folder, guess))
        beside = "" if beside == "." else beside
        if guess.startswith(".") or (beside in self.by_stem and self._can_import_from(folder)):
            return self.by_stem.get(beside, ())
        roots = (stem.removesuffix(guess) for stem in self.by_ending.get(guess, [])[:_MOST_CANDIDATES])
        likeliest = max(
            filter(self._can_import_from, roots), key=partial(self._fit, f"{folder}/"), default=None
        )
        return () if likeliest is None else self.by_stem[likeliest + guess]

    def _fit(self, folder: str, root: str) -> tuple[int, int]:
        """The root nearest to the importing file wins, and then the one nearest to the top."""
        shared = posixpath.commonprefix([root, folder])
        # Python does not search the folders beside a file's own.
        return 0 if self.family == "python" and shared != root else shared.count("/"), -root.count("/")

    def _can_import_from(self, folder: str) -> bool:
        """In a Python package, `import json` does not mean the `json.py` beside it."""
        return self.family != "python" or posixpath.join(folder, "__init__") not in self.by_stem


def _endings(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.partition("/")[2]
