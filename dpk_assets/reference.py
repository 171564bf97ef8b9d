"""Describes transforms from their classes. `python -m dpk_assets.reference` prints docs/transforms.md."""

import ast
import inspect
import json
from dataclasses import dataclass
from itertools import pairwise
from textwrap import dedent
from typing import cast

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from resources.graph.step import HARDWARE_OPTIONS
from transforms import registry
from transforms.base import Transform

ROLES = (
    "Source",
    "Mapper",
    "Filter",
    "Annotator",
    "Splitter",
    "Corpus-wide step",
    "Merger",
    "Union",
    "Export",
)


@dataclass(frozen=True)
class Option:
    name: str
    default: str
    help: str


@dataclass(frozen=True)
class Description:
    name: str
    kind: str
    description: str
    options: list[Option]
    adds: dict[str, str]

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]


def describe(name: str) -> Description:
    cls = registry.find(name).load()
    description = inspect.getdoc(cls) or ""
    if extras := sorted(set(cls.requires.values())):
        description += f"\n\nNeeds the extra {' and '.join(f'`{extra}`' for extra in extras)}."
    try:
        adds = {column: str(data_type) for column, data_type in cls().adds().items()}
    except ValidationError:
        adds = {}  # They follow from options that have no default.
    docstrings = _field_docstrings(cls)
    options = [
        _option(cls, key, field, field.description or docstrings.get(key, ""))
        for key, field in cls.model_fields.items()
        if key not in HARDWARE_OPTIONS
    ]
    return Description(name, cls.role, description, options, adds)


def _field_docstrings(cls: type[Transform]) -> dict[str, str]:
    """Pydantic could find them, but every worker would then parse every class's source."""
    found = {}
    for base in reversed(cls.__mro__):
        if issubclass(base, Transform):
            (definition,) = ast.parse(dedent(inspect.getsource(base))).body
            for pair in pairwise(cast(ast.ClassDef, definition).body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    return found


def _option(cls: type[Transform], name: str, field: FieldInfo, help: str) -> Option:
    default = to_jsonable_python(
        field.get_default(call_default_factory=True, validated_data={}), serialize_unknown=True
    )
    text = " ".join(help.split())
    if aliases := [f"`{alias}`" for alias, target in cls.aliases.items() if target == name]:
        text += f" Also called {' or '.join(aliases)}."
    return Option(name, "required" if field.is_required() else json.dumps(default, ensure_ascii=False), text)


def describe_all(names: list[str] | None = None) -> list[Description]:
    return sorted(map(describe, names or registry.names()), key=lambda d: (ROLES.index(d.kind), d.name))


def markdown() -> str:
    transforms = describe_all(list(registry.built_in()))
    lines = [
        "# Transform reference",
        "",
        "Generated from the classes by `make docs`. `dpk show NAME` prints the same for one transform.",
        "Every step also takes `num_cpus`, `num_gpus` and `memory`, which Ray reserves for each task.",
        "",
        "| Transform | Kind | What it does |",
        "|---|---|---|",
        *(_row(f"[`{t.name}`](#{t.name})", t.kind, t.summary) for t in transforms),
    ]
    for transform in transforms:
        lines += ["", f"## {transform.name}", "", transform.description, ""]
        lines += ["| Option | Default | Meaning |", "|---|---|---|"]
        lines += [
            _row(f"`{option.name}`", f"`{option.default}`", option.help) for option in transform.options
        ]
        if transform.adds:
            lines += [
                "",
                "Adds " + ", ".join(f"`{name}` (`{kind}`)" for name, kind in transform.adds.items()) + ".",
            ]
    return "\n".join(lines) + "\n"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(markdown(), end="")
