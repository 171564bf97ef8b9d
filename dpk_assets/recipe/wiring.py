"""Connects a recipe's steps to their parents, inputs and references, and checks that they fit."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from glob import iglob
from pathlib import Path

from dpk_assets.recipe.entries import Entry, asset_name
from resources.graph.graph import Graph
from resources.graph.step import Step
from resources.kinds import kind_of
from resources.planning.dependencies import Place
from resources.store.layout import shard_prefix
from transforms import registry
from transforms.base import Transform
from transforms.corpus import CorpusFilter
from transforms.errors import UsageError, did_you_mean

Locations = dict[str, str | None]
"""By the input's name. None where the call is to say it."""


def beside(folder: Path, location: str) -> str:
    """Relative to the recipe or else, as for any option, to the working directory."""
    if "://" in location:
        return location
    places = [str(above / Path(location).expanduser()) for above in (folder, Path())]
    return next(filter(_is_there, places), places[0])


def _is_there(location: str) -> bool:
    return "://" in location or os.path.exists(location) or any(iglob(location, recursive=True))


def check_inputs(entries: Collection[Entry], inputs: Mapping[str, object]) -> None:
    readers: dict[str, str] = {}
    for entry in (entry for entry in entries if entry.is_source):
        if entry.input and entry.input not in inputs:
            hint = did_you_mean(entry.input, inputs, "inputs") if inputs else "List it under `inputs`."
            raise UsageError(f"Step '{entry.name}': there is no input '{entry.input}'. {hint}")
        if (other := readers.setdefault(entry.input, entry.name)) != entry.name:
            raise UsageError(
                f"Steps '{other}' and '{entry.name}' are sources of the same input. List one for each under "
                "`inputs`, and name it with the option `input`."
            )
    prefixes: dict[str, str] = {}
    for name in inputs:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_]{0,39}", name):
            raise UsageError(
                f"An input's name holds up to 40 letters, digits and underscores, unlike '{name}'."
            )
        if (other := prefixes.setdefault(shard_prefix(name).lower(), name)) != name:
            raise UsageError(f"The inputs '{other}' and '{name}' have names that are too alike.")
        if name not in readers:
            raise UsageError(f"No step reads the input '{name}'. Give a source the option `input: {name}`.")


def read_reference(
    entry: Entry, transform: Transform, entries: list[Entry], inputs: Locations
) -> list[Entry]:
    """A reference that is no step's name is a path. Returns the entries that this adds or changes."""
    wanted = _reference_of(transform)
    if wanted is None or wanted in (other.name for other in entries):
        return []
    folder, option = next((f, k) for f, given in reversed(entry.options) for k in given if given[k] == wanted)
    location, changed = beside(folder, wanted), [entry]
    if not _is_there(location):
        hint = did_you_mean(wanted, (other.name for other in entries), "steps")
        raise UsageError(f"Step '{entry.name}': `{option}` names no step and no path, but '{wanted}'. {hint}")
    name = next(
        (other.name for other in entries if inputs.get(other.input) == location and other.is_source), None
    )
    if name is None:
        name = asset_name(None, "reference", [*entries, *(replace(entry, name=taken) for taken in inputs)])
        source = Entry(
            name, [], registry.find("documents"), [(folder, {"text_column": transform.text_column})], name
        )
        inputs[name] = location
        entries.insert(entries.index(entry), source)
        changed.insert(0, source)
    entry.options.append((folder, {option: name}))
    return changed


def _reference_of(transform: Transform) -> str | None:
    return transform.reference() if isinstance(transform, CorpusFilter) else None


def make_step(entry: Entry, transform: Transform, earlier: list[Step]) -> Step:
    steps, against = {step.name: step for step in earlier}, [*filter(None, [_reference_of(transform)])]
    _check_parents(entry, transform, against, steps)
    origins = _origins(entry.name, [*entry.parents, *against], steps)
    graph = Graph(earlier)
    above = {step.name for name in (*entry.parents, *against) for step in graph.lineage(steps[name])}
    ancestors = {step.name for name in entry.parents for step in graph.lineage(steps[name])}
    place = Place(entry.name, entry.parents, [name for name in steps if name in ancestors], against)
    shape = replace(
        kind_of(type(transform)).shape(place),
        origins={o: step for o, step in origins.items() if step not in against} or {entry.input: None},
        reference={o: step for o, step in origins.items() if step in against},
        reads_chunks=any(steps[name].transform.splits for name in above),
    )
    folders = (*dict.fromkeys(str(folder.resolve()) for folder, _ in entry.options), os.getcwd())
    step = Step(entry.name, entry.reference, Step.options_of(transform), shape, folders)
    _check_names(step, earlier)
    try:
        transform.check_inputs(list(shape.origins))
    except UsageError as error:
        raise UsageError(f"Step '{step.name}': {error}") from None
    return step


def _check_parents(entry: Entry, transform: Transform, against: list[str], steps: Mapping[str, Step]) -> None:
    name = entry.name
    if entry.is_source == bool(entry.parents):
        raise UsageError(
            f"Step '{name}': in each branch the first step, and no other, is a source such as documents."
        )
    if len(entry.parents) > 1 and not transform.unites:
        raise UsageError(f"Step '{name}' can follow only one step. Join the branches with `union` first.")
    if transform.unites and len(set(entry.parents)) < 2:
        raise UsageError(f"Step '{name}': name the branches to join, as in `after: [a, b]`.")
    for parent in (*entry.parents, *against):
        if parent not in steps:
            raise UsageError(
                f"Step '{name}': no step '{parent}' is above it. {did_you_mean(parent, steps, 'steps')}"
            )
        if not steps[parent].gives_documents:
            raise UsageError(
                f"Step '{name}' cannot follow '{parent}', which gives no documents. "
                "Name its parent with `after`, or put it `before` a step."
            )


def _origins(name: str, read: list[str], steps: Mapping[str, Step]) -> dict[str, str]:
    found: dict[str, str] = {}
    for parent in read:
        for origin in steps[parent].shape.origins:
            if origin in found:
                shared = f"the input '{origin}'" if origin else "the same input"
                raise UsageError(
                    f"Step '{name}': '{found[origin]}' and '{parent}' both come from {shared}, so their "
                    "documents could not be told apart. List an input for each, even of the same folder."
                )
            found[origin] = parent
    return found


def _check_names(step: Step, earlier: list[Step]) -> None:
    taken = {node.name.lower() for other in earlier for node in other.nodes}
    if step.name.lower() in taken:
        raise UsageError(f"The step name '{step.name}' is used twice.")
    if step.nodes[0].name.lower() in taken:
        raise UsageError(
            f"Step '{step.name}' needs the name '{step.nodes[0].name}' for its index, but it is taken."
        )
