"""Reads a recipe and checks its steps and options. That needs no extra, model or input."""

import os
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_snake

from dpk_assets.recipe.data_juicer import is_data_juicer, translate
from dpk_assets.recipe.options import MOST_CHARACTERS, explain, parse_yaml, split_overrides
from resources.graph.graph import Graph
from resources.graph.step import Step
from resources.kinds import kind_of
from resources.kinds.source import SourceKind
from transforms import registry
from transforms.base import Transform
from transforms.errors import UsageError, did_you_mean, one_line

BUILT_IN_FOLDER = Path(__file__).parent / "built_in"
RESERVED_NAMES = ("export", "inputs", "report")

RecipeLike = str | PathLike[str] | Mapping[str, Any]


class RecipeFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    description: str = ""
    text_column: str | None = None
    steps: list[Any]


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    steps: list[Step]
    defaults: Mapping[str, Any]
    """What a Data-Juicer recipe says about the call: input, output, runtime, address and workers."""


def built_in_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN_FOLDER.glob("*.yaml"))}


def load_recipe(
    recipe: RecipeLike, options: Mapping[str, Any] | None = None, *, output_given: bool = True
) -> Recipe:
    document, folder, stem = _read(recipe)
    defaults = {}
    if is_data_juicer(document):
        document = translate(document, folder, output_given=output_given)
        call_keys = ("input", "output", "runtime", "address", "workers")
        defaults = {key: document.pop(key) for key in call_keys if key in document}
    top_level, by_step = split_overrides(options or {})
    try:
        file = RecipeFile.model_validate({"name": stem, **document, **top_level})
    except ValidationError as error:
        raise UsageError(f"Recipe '{stem}': {explain(error, RecipeFile.model_fields, 'key')}") from None
    if not file.steps:
        raise UsageError(f"Recipe '{stem}' has no steps.")
    steps: list[Step] = []
    for entry in file.steps:
        steps.append(_step(entry, steps, file.text_column, by_step, folder))
    for name in by_step.keys() - {step.name for step in steps}:
        raise UsageError(f"There is no step '{name}'. {did_you_mean(name, [s.name for s in steps], 'steps')}")
    return Recipe(file.name, file.description, steps, defaults)


def _read(recipe: RecipeLike) -> tuple[dict[str, Any], Path, str]:
    """The recipe's mapping, the folder that its paths are relative to, and its default name."""
    if isinstance(recipe, Mapping):
        return dict(recipe), Path(), "pipeline"
    text = fspath(recipe)
    path = built_in_recipes().get(text, Path(text).expanduser())
    if text not in built_in_recipes() and (
        ".py:" in text or text.endswith(".py") or text in registry.names()
    ):
        reference = registry.find(text)
        reader = [] if _is_source(reference.load()) else [{"documents": {"require_text": False}}]
        return {"steps": [*reader, text]}, Path(), _default_name(reference)
    if not path.is_file():
        hint = did_you_mean(text, [*built_in_recipes(), *registry.names()], "built-in names")
        raise UsageError(f"There is no recipe or transform '{text}'. {'' if path.suffix else hint}".strip())
    try:
        with path.open("rb") as file:
            document = parse_yaml(file.read(MOST_CHARACTERS + 1))
    except (OSError, yaml.YAMLError) as error:
        raise UsageError(f"Cannot read the recipe {path}: {one_line(error)}") from None
    if not isinstance(document, dict):
        raise UsageError(f"The recipe {path} must be a mapping with the key 'steps'.")
    return document, path.resolve().parent, path.stem


def _step(
    entry: Any,
    earlier: list[Step],
    text_column: str | None,
    overrides: Mapping[str, Mapping[str, Any]],
    folder: Path,
) -> Step:
    transform_name, options = _parse_entry(entry)
    reference = registry.find(transform_name, folder)
    kind = reference.load()
    name = _asset_name(options.pop("as", None), _default_name(reference), earlier)
    parent = _parent(name, options.pop("after", None), _is_source(kind), earlier)
    given = [("text_column", text_column)] if text_column else []
    given += [*options.items(), *overrides.get(name, {}).items()]
    try:
        values = {kind.aliases.get(key, key): value for key, value in given}
        transform = kind.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        raise UsageError(
            f"Step '{name}': {explain(error, [*kind.model_fields, *kind.aliases], 'option')}"
        ) from None
    shape = kind_of(kind).shape(name, [step.name for step in Graph(earlier).until(parent)] if parent else [])
    step = Step(
        name, parent, reference, Step.options_of(transform), shape, (str(folder.resolve()), os.getcwd())
    )
    if step.nodes[0].name.lower() in _taken(earlier):
        raise UsageError(
            f"Step '{name}' needs the name '{step.nodes[0].name}' for its index, but it is taken."
        )
    return step


def _is_source(transform: type[Transform]) -> bool:
    return isinstance(kind_of(transform), SourceKind)


def _parse_entry(entry: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(entry, str):
        return entry, {}
    if isinstance(entry, Mapping) and len(entry) == 1:
        ((name, options),) = entry.items()
        if isinstance(name, str) and isinstance(options, Mapping | None):
            return name, dict(options or {})
    raise UsageError(
        f"A step is a transform's name, or one name with its options indented below it, "
        f"not {reprlib.repr(entry)}."
    )


def _default_name(reference: registry.Reference) -> str:
    return to_snake(reference.load().__name__) if reference.code else re.sub(r"\W", "_", reference.name)


def _taken(earlier: list[Step]) -> set[str]:
    return {*RESERVED_NAMES, *(node.name.lower() for step in earlier for node in step.nodes)}


def _asset_name(chosen: Any, default: str, earlier: list[Step]) -> str:
    taken = _taken(earlier)
    numbered = [default, *(f"{default}_{number}" for number in range(2, len(taken) + 2))]
    name = next(name for name in numbered if name.lower() not in taken) if chosen is None else str(chosen)
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_]{0,99}", name):
        raise UsageError(f"A step's name holds letters, digits and inner underscores, unlike '{name}'.")
    if name.lower() in taken:
        raise UsageError(
            f"The step name '{name}' is {'reserved' if name.lower() in RESERVED_NAMES else 'used twice'}."
        )
    return name


def _parent(name: str, after: Any, is_source: bool, earlier: list[Step]) -> str | None:
    if is_source == bool(earlier):
        raise UsageError(
            f"Step '{name}': the first step, and no other, is a source such as documents or code2parquet."
        )
    if is_source and after is None:
        return None
    steps = {step.name: step for step in earlier}
    parent = earlier[-1].name if after is None else str(after)
    if parent not in steps:
        raise UsageError(
            f"Step '{name}': no step '{parent}' is above it. {did_you_mean(parent, steps, 'steps')}"
        )
    if not steps[parent].gives_documents:
        raise UsageError(
            f"Step '{name}' cannot follow '{parent}', which gives no documents. Name its parent with `after`."
        )
    return parent
