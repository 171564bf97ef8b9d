"""Reads a recipe and checks its steps and options. That needs no extra, model or input."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from dpk_assets.recipe.branches import BranchOptions, as_branch
from dpk_assets.recipe.data_juicer import is_data_juicer, translate
from dpk_assets.recipe.entries import (
    Entry,
    add_entries,
    default_name,
    drop_entries,
    set_options,
    settle_conditions,
)
from dpk_assets.recipe.options import MOST_CHARACTERS, explain, parse_yaml, split_overrides
from dpk_assets.recipe.wiring import Locations, beside, check_inputs, make_step, read_reference
from resources.graph.graph import Graph
from resources.graph.step import Step
from transforms import registry
from transforms.base import Transform
from transforms.columns import LINEAGE
from transforms.errors import UsageError, did_you_mean, one_line
from transforms.source import Source

BUILT_IN_FOLDER = Path(__file__).parent / "built_in"

_READER = {"documents": {"require_text": False}}
"""For a transform that runs alone. It asks for text, and so takes `text` for `contents`, if that one does."""

RecipeLike = str | PathLike[str] | Mapping[str, Any]


class RecipeFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    description: str = ""
    text_column: str | None = None
    extends: str | None = None
    inputs: dict[str, str | None] = {}
    without: list[str] = []
    set: dict[str, Any] = {}
    steps: list[Any] = []


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    steps: list[Step]
    inputs: Locations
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
    file, entries = _entries({"name": stem, **document, **top_level}, folder, stem, [])
    _set_inputs(file, by_step.pop("inputs", {}), Path())
    set_options(entries, by_step, folder)
    settle_conditions(entries)
    if not entries:
        raise UsageError(f"Recipe '{stem}' has no steps.")
    transforms = {entry.name: _transform(entry, file.text_column) for entry in entries}
    if any(step is _READER for step in file.steps):
        reader, step = transforms.values()
        if step.text_column == reader.text_column and step.text_column in step.needs():
            transforms["documents"] = reader.model_copy(update={"require_text": True})
    for entry in list(entries):
        for changed in read_reference(entry, transforms[entry.name], entries, file.inputs):
            transforms[changed.name] = _transform(changed, file.text_column)
    check_inputs(entries, file.inputs)
    steps: list[Step] = []
    for entry in entries:
        steps.append(make_step(entry, transforms[entry.name], steps))
    inputs = {step.origin: file.inputs.get(step.origin) for step in steps if not step.parents}
    return Recipe(
        file.name,
        file.description,
        [_carrying(_following(step, steps), steps) for step in steps],
        inputs,
        defaults,
    )


def _set_inputs(file: RecipeFile, locations: Mapping[str, Any], folder: Path) -> None:
    for name, location in locations.items():
        if name not in file.inputs:
            raise UsageError(f"There is no input '{name}'. {did_you_mean(name, file.inputs, 'inputs')}")
        file.inputs[name] = location and beside(folder, str(location))


def _entries(
    document: Mapping[str, Any], folder: Path, stem: str, extended: Sequence[Path]
) -> tuple[RecipeFile, list[Entry]]:
    """`extended` are the files that led here."""
    try:
        file = RecipeFile.model_validate(document)
    except ValidationError as error:
        raise UsageError(f"Recipe '{stem}': {explain(error, RecipeFile.model_fields, 'key')}") from None
    entries: list[Entry] = []
    _set_inputs(file, file.inputs, folder)
    if file.extends is not None:
        path = built_in_recipes().get(file.extends, folder / Path(file.extends).expanduser()).resolve()
        if not path.is_file():
            hint = did_you_mean(file.extends, built_in_recipes(), "built-in recipes")
            raise UsageError(f"Recipe '{stem}' extends '{file.extends}', but there is no such recipe. {hint}")
        if path in extended:
            raise UsageError(f"The recipe {path} extends itself.")
        base, base_folder, name = _read(path)
        if is_data_juicer(base):
            raise UsageError(f"Recipe '{stem}' cannot extend {path}, which is Data-Juicer's.")
        base_file, entries = _entries({"name": name, **base}, base_folder, name, [*extended, path])
        file.text_column = file.text_column or base_file.text_column
        file.inputs = base_file.inputs | file.inputs
    drop_entries(entries, file.without)
    add_entries(entries, file.steps, folder, partial(_branch, folder, extended))
    top_level, by_step = split_overrides(file.set)
    for key in top_level:
        raise UsageError(f"Recipe '{stem}': `{key}` is a key of the recipe itself, not one under `set`.")
    _set_inputs(file, by_step.pop("inputs", {}), folder)
    set_options(entries, by_step, folder)
    return file, entries


def _branch(
    folder: Path, extended: Sequence[Path], name: str, options: dict[str, Any], earlier: Sequence[Entry]
) -> list[Entry] | None:
    """A step that names a recipe stands for that recipe's steps. A transform of the same name wins."""
    if not name.endswith((".yaml", ".yml")) and (name not in built_in_recipes() or name in registry.names()):
        return None
    try:
        chosen = BranchOptions.model_validate(options)
    except ValidationError as error:
        raise UsageError(
            f"Step '{name}': {explain(error, ['input', 'as', 'without', 'set'], 'option')}"
        ) from None
    stem = chosen.name or Path(name).stem
    document = {"name": stem, "extends": name, "without": chosen.without, "set": chosen.set}
    file, entries = _entries(document, folder, stem, extended)
    return as_branch(entries, stem, chosen.input, file.text_column, earlier)


def _read(recipe: RecipeLike) -> tuple[dict[str, Any], Path, str]:
    """The recipe's mapping, the folder that its paths are relative to, and its default name."""
    if isinstance(recipe, Mapping):
        return dict(recipe), Path(), "pipeline"
    text = fspath(recipe)
    path = built_in_recipes().get(text, Path(text).expanduser())
    if text not in built_in_recipes() and (".py:" in text or text.endswith(".py") or registry.is_known(text)):
        reference = registry.find(text)
        reader = [] if issubclass(reference.load(), Source) else [_READER]
        return {"steps": [*reader, text]}, Path(), default_name(reference)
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


def _transform(entry: Entry, text_column: str | None) -> Transform:
    kind, own_folder = entry.reference.load(), entry.options[0][0]
    values: dict[str, Any] = {"text_column": text_column} if text_column else {}
    for folder, options in entry.options:
        for key, value in options.items():
            name = kind.aliases.get(key, key)
            values[name] = value if folder == own_folder else _located(kind, name, value, folder)
    try:
        return kind.model_validate(values, context={"folder": own_folder})
    except ValidationError as error:
        raise UsageError(
            f"Step '{entry.name}': {explain(error, [*kind.model_fields, *kind.aliases], 'option')}"
        ) from None


def _located(kind: type[Transform], option: str, value: Any, folder: Path) -> Any:
    """A path is relative to the recipe that gives it. Whatever is wrong is reported with the whole step."""
    if (field := kind.model_fields.get(option)) and isinstance(value, str | list):
        with suppress(ValidationError):
            adapter: TypeAdapter[Any] = TypeAdapter(field.rebuild_annotation())
            if type(found := adapter.validate_python(value, context={"folder": folder})) is type(value):
                return found
    return value


def _following(step: Step, steps: list[Step]) -> Step:
    """A transform's `follows` names options that it takes from a step below it, unless the first is set."""
    own, folders = json.loads(step.options_json), step.folders
    for transform, options in getattr(step.reference.load(), "follows", {}).items():
        below = [s for s in steps if s.reference.name == transform and step in Graph(steps).until(s.name)]
        given = [{k: v for k, v in json.loads(s.options_json).items() if k in options} for s in below]
        if options[0] in own or not given:
            continue
        if any(other != given[0] for other in given):
            raise UsageError(f"Step '{step.name}': the steps below it differ in `{options[0]}`. Set its own.")
        own, folders = given[0] | own, tuple(dict.fromkeys([*folders, *below[0].folders]))
        step = replace(step, options_json=json.dumps(own), folders=folders)
    return step


def _carrying(step: Step, steps: list[Step]) -> Step:
    """A step that has `keep_columns` drops the others, so it is told which of them later steps want."""
    if not isinstance(own := getattr(step.transform, "keep_columns", None), list):
        return step
    below = [later for later in steps if step in Graph(steps).lineage(later)]
    made = {*LINEAGE, *(name for later in below for name in later.transform.adds())}
    wanted = [name for later in below for name in later.transform.carries() if name not in (*made, *own)]
    options = json.loads(step.options_json) | {"keep_columns": [*dict.fromkeys([*own, *wanted])]}
    return replace(step, options_json=json.dumps(options)) if wanted else step
