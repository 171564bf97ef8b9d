"""Finds a transform's class by the name that a recipe uses, on the driver and on workers."""

import hashlib
import inspect
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import decode_source
from linecache import cache as source_lines
from pathlib import Path
from types import ModuleType

from transforms import lacking
from transforms.base import Transform
from transforms.errors import UsageError, did_you_mean

ENTRY_POINT_GROUP = "dpk_assets.transforms"


@dataclass(frozen=True)
class Reference:
    """Where a class is. A user's file travels in it as text, and so reaches remote workers."""

    name: str
    code: str | None = field(default=None, repr=False)

    def load(self) -> type[Transform]:
        return _load(self)

    def code_digest(self) -> str:
        """Notices an edit to a transform that is not ours. Ours raise their `version` instead."""
        if self.name in built_in():
            return ""
        code = self.code or inspect.getsource(sys.modules[self.load().__module__])
        return hashlib.sha256(code.encode()).hexdigest()


@cache
def built_in() -> dict[str, str]:
    """Name -> module: every public module of a subfolder, found without importing it."""
    paths = Path(__file__).parent.glob("*/[!_]*.py")
    return {
        path.stem: f"transforms.{path.parent.name}.{path.stem}"
        for path in sorted(paths)
        if path.parent.name != "shared"
    }


def names() -> list[str]:
    return [*built_in(), *(entry.name for entry in entry_points(group=ENTRY_POINT_GROUP))]


def is_known(name: str) -> bool:
    """Whether `find` has the transform, or can say what to use in its place."""
    return name in lacking.TRANSFORMS or name in names()


def find(name: str, folder: Path = Path()) -> Reference:
    """`name` is built in, an installed entry point, or `file.py:Class` relative to `folder`."""
    file, _, class_name = name.rpartition(":")
    if file.endswith(".py"):
        path = (folder / Path(file).expanduser()).resolve()
        try:
            return Reference(f"{path}:{class_name}", decode_source(path.read_bytes()))
        except (OSError, SyntaxError, UnicodeError) as error:
            raise UsageError(f"Cannot read the transform file {path}: {error}") from None
    if name.endswith(".py"):
        raise UsageError(f"Name the class too, as in '{name}:MyFilter'.")
    if name not in built_in() and name not in names():
        if name in lacking.TRANSFORMS:
            raise UsageError(f"Data Prep Kit's '{name}' is lacking here. {lacking.TRANSFORMS[name]}")
        raise UsageError(f"There is no transform '{name}'. {did_you_mean(name, names(), 'transforms')}")
    return Reference(name)


@cache
def _load(reference: Reference) -> type[Transform]:
    if reference.code is not None:
        path, _, class_name = reference.name.rpartition(":")
        classes = _transforms_in(_run_file(path, reference.code))
        if class_name not in classes:
            hint = did_you_mean(class_name, classes, "transforms in it")
            raise UsageError(f"{path} has no transform '{class_name}'. {hint}")
        found = classes[class_name]
    elif reference.name in built_in():
        (found,) = _transforms_in(import_module(built_in()[reference.name])).values()
    else:
        found = entry_points(group=ENTRY_POINT_GROUP)[reference.name].load()
    if inspect.isabstract(found):
        raise UsageError(f"{found.__name__} must define {', '.join(sorted(found.__abstractmethods__))}.")
    return found


@cache
def _run_file(path: str, code: str) -> ModuleType:
    module = ModuleType(f"dpk_user_{hashlib.sha256((path + code).encode()).hexdigest()[:16]}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    # Tracebacks and option docstrings need the text, also on a machine that lacks the file.
    source_lines[path] = (len(code), None, code.splitlines(keepends=True), path)
    try:
        exec(compile(code, path, "exec"), module.__dict__)
    except Exception as error:
        raise UsageError(f"Cannot load {path}: {type(error).__name__}: {error}") from error
    return module


def _transforms_in(module: ModuleType) -> dict[str, type[Transform]]:
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__ and issubclass(value, Transform)
    }
