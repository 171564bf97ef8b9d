"""A recipe's steps as they are written, with those of the recipe that it extends."""

import re
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_snake

from resources.kinds import kind_of
from resources.planning.dependencies import Place, Product
from transforms import registry
from transforms.errors import UsageError, did_you_mean
from transforms.source import Source

RESERVED_NAMES = ("export", "inputs", "report")


@dataclass
class Entry:
    name: str
    parents: list[str]
    reference: registry.Reference
    options: list[tuple[Path, Mapping[str, Any]]] = field(default_factory=list)
    """Its own and then those set later, each with the folder that its paths are relative to."""
    input: str = ""
    """For a source, the name of what it reads."""
    when: list[str] = field(default_factory=list)
    """If there are any: it runs only once an option of one of these steps is set."""
    unless: list[str] = field(default_factory=list)
    """It is left out once an option of one of these steps is set."""
    is_set: bool = False
    branch_end: str | None = None
    """For the last step of a recipe that was used as a branch: the step that the next one follows."""

    @property
    def is_source(self) -> bool:
        return issubclass(self.reference.load(), Source)

    @property
    def gives_documents(self) -> bool:
        return kind_of(self.reference.load()).shape(Place("", [""], [""])).gives is Product.DOCUMENTS


Branches = Callable[[str, dict[str, Any], Sequence[Entry]], list[Entry] | None]
"""Given a step's name and options and the entries so far: the steps of the recipe that it names, if any."""


def add_entries(entries: list[Entry], listed: Sequence[Any], folder: Path, branches: Branches) -> None:
    """A step comes last, unless it is put `before` another. Earlier steps keep their names."""
    inherited = {id(entry): entry for entry in entries}
    for item in listed:
        transform_name, options = _parse(item)
        if branch := branches(transform_name, options, entries):
            entries += branch
            continue
        reference = registry.find(transform_name, folder)
        chosen = options.pop("as", None)
        waiting = [
            e for e in entries if e.when and not e.is_set and e.name == (chosen or default_name(reference))
        ]
        if waiting and waiting[0].reference == reference and not {"after", "before"} & options.keys():
            set_options(entries, {waiting[0].name: options}, folder)
            own = [e for e in entries if e.name in _last(entries) and id(e) not in inherited]
            if own and own[0].gives_documents and not waiting[0].gives_documents:
                _move_below(entries, _followers(waiting[:1], own[0]), [own[0].name])
            continue
        # A step of the user's own displaces one that only waits to be asked for.
        for displaced in waiting:
            drop_entries(entries, [displaced.name])
            if displaced.reference != reference:
                _forget_condition(entries, displaced.name)
        name = asset_name(chosen, default_name(reference), entries)
        after, before = options.pop("after", None), options.pop("before", None)
        entry = Entry(
            name, [], reference, [(folder, options)], is_set=any(e.reference == reference for e in waiting)
        )
        for key in {"when", "unless"} - reference.load().model_fields.keys():
            setattr(entry, key, _names(options.pop(key, [])))
        if not entry.is_source:
            entry.parents = _last(entries)
        elif "input" not in reference.load().model_fields:
            entry.input = str(options.pop("input", None) or "")
        if before is None:
            if after is not None:
                entry.parents = _names(after)
            passed = [] if after is not None else _waiting_exports(entries, entry.parents)
            entries.append(entry)
            if passed and entry.gives_documents:
                _move_below(entries, _followers(passed, entry), [name])
        elif after is None:
            _insert(entries, entry, find_entry(entries, str(before), f"Step '{name}': there is no step"))
        else:
            raise UsageError(f"Step '{name}': give `before` or `after`, not both.")
    for entry in (entry for entry in entries if id(entry) not in inherited):
        for name in (*entry.when, *entry.unless):
            find_entry(entries, name, f"Step '{entry.name}': `when` or `unless` names no step, but")


def _forget_condition(entries: list[Entry], name: str) -> None:
    """Another transform has taken the name, and setting its options asks for nothing."""
    drop_entries(entries, [entry.name for entry in entries if entry.when == [name]])
    for entry in entries:
        entry.when, entry.unless = ([n for n in names if n != name] for names in (entry.when, entry.unless))


def _waiting_exports(entries: Sequence[Entry], parents: list[str]) -> list[Entry]:
    """Those that hold the finished documents, if they are asked for. They must not miss a later step."""
    return [e for e in entries if e.when and e.parents == parents and not e.gives_documents]


def _followers(exports: Sequence[Entry], step: Entry) -> list[Entry]:
    """`publish` wants the text, which `tokenization` drops."""
    return [e for e in exports if (step.reference.name, e.reference.name) != ("tokenization", "publish")]


def _move_below(entries: list[Entry], exports: Sequence[Entry], parents: list[str]) -> None:
    for export in exports:
        entries.remove(export)
        entries.append(export)
        export.parents = [*parents]


def _names(given: Any) -> list[str]:
    return [*map(str, given if isinstance(given, list) else [given])]


def _last(entries: Sequence[Entry]) -> list[str]:
    """An export that may or may not run is never followed."""
    followed = [entry for entry in entries if entry.gives_documents or not entry.when]
    return [last.branch_end or last.name for last in followed[-1:]]


def settle_conditions(entries: list[Entry]) -> None:
    """Leave out the steps whose `when` or `unless` says so."""
    asked = {entry.name for entry in entries if entry.is_set}
    idle = [e.name for e in entries if asked.intersection(e.unless) or (e.when and asked.isdisjoint(e.when))]
    drop_entries(entries, idle)


def _insert(entries: list[Entry], entry: Entry, child: Entry) -> None:
    if len(child.parents) > 1:
        raise UsageError(
            f"Step '{entry.name}': '{child.name}' joins several branches. Put it before a step of one."
        )
    entry.parents = child.parents
    if child.gives_documents:
        beside = _waiting_exports(entries[entries.index(child) :], child.parents)
    else:
        beside = [e for e in entries if e.parents == child.parents and _are_alternatives(e, child)]
    entries.insert(min(map(entries.index, [child, *beside])), entry)
    for each in [child, *beside]:
        each.parents = [entry.name]


def _are_alternatives(one: Entry, other: Entry) -> bool:
    """Whether one runs in place of the other, as `shuffle` does for `megatron`."""
    return bool({*one.when} & {*other.unless} or {*other.when} & {*one.unless})


def drop_entries(entries: list[Entry], names: Collection[str]) -> None:
    """The children of a dropped step follow its parent."""
    for name in names:
        entries.remove(dropped := find_entry(entries, name, "`without`: there is no step"))
        for entry in entries:
            entry.parents = [p for old in entry.parents for p in (dropped.parents if old == name else [old])]


def set_options(entries: list[Entry], by_step: Mapping[str, Mapping[str, Any]], folder: Path) -> None:
    for name, options in by_step.items():
        entry = find_entry(entries, name, "There is no step")
        entry.options.append((folder, options))
        entry.is_set = True


def find_entry(entries: Sequence[Entry], name: str, complaint: str) -> Entry:
    by_name = {entry.name: entry for entry in entries}
    if name not in by_name:
        raise UsageError(f"{complaint} '{name}'. {did_you_mean(name, by_name, 'steps')}")
    return by_name[name]


def default_name(reference: registry.Reference) -> str:
    return to_snake(reference.load().__name__) if reference.code else re.sub(r"\W", "_", reference.name)


def _parse(item: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(item, str):
        return item, {}
    if isinstance(item, Mapping) and len(item) == 1:
        ((name, options),) = item.items()
        if isinstance(name, str) and isinstance(options, Mapping | None):
            return name, dict(options or {})
    raise UsageError(
        f"A step is a transform's name, or one name with its options indented below it, "
        f"not {reprlib.repr(item)}."
    )


def asset_name(chosen: Any, default: str, entries: Sequence[Entry]) -> str:
    taken = {*RESERVED_NAMES, *(entry.name.lower() for entry in entries)}
    numbered = [default, *(f"{default}_{number}" for number in range(2, len(taken) + 2))]
    name = next(name for name in numbered if name.lower() not in taken) if chosen is None else str(chosen)
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_]{0,99}", name):
        raise UsageError(f"A step's name holds letters, digits and inner underscores, unlike '{name}'.")
    if name.lower() in taken:
        raise UsageError(
            f"The step name '{name}' is {'reserved' if name.lower() in RESERVED_NAMES else 'used twice'}."
        )
    return name
