"""How the recipes and the inputs differ."""

from dataclasses import dataclass
from typing import Any

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord


@dataclass(frozen=True)
class Setting:
    """An option, or in brackets something else that a step's result follows from."""

    name: str
    a: Any
    b: Any


@dataclass(frozen=True)
class Inputs:
    added: list[str]
    removed: list[str]
    changed: list[str]


def inputs(a: Output, b: Output) -> Inputs:
    old, new = a.catalog.inputs, b.catalog.inputs
    changed = [name for name in a.sources if name in new and old[name].sha256 != new[name].sha256]
    return Inputs(sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys()), changed)


def settings(a: Output, b: Output, name: str) -> list[Setting]:
    if name not in a.steps or name not in b.steps:
        step = a.steps.get(name) or b.steps[name]
        given = {option: step.options[option] for option in step.given if option != "text_column"}
        return _differing(given, {}) if name in a.steps else _differing({}, given)
    old, new = a.steps[name], b.steps[name]
    if old.transform != new.transform:
        options = ({name: s.options.get(name) for name in [*old.given, *new.given]} for s in (old, new))
        return [Setting("(transform)", old.transform, new.transform), *_differing(*options)]
    found = _differing(old.options, new.options)
    if not found and (digests := _digests(old, new, "options")):
        found.append(Setting("(a hidden option)", *digests))
    shared = [{s.name for s in o.ancestors(o.steps[name])} & a.steps.keys() & b.steps.keys() for o in (a, b)]
    if old.parents != new.parents and shared[0] != shared[1]:
        found.append(Setting("after", ", ".join(old.parents), ", ".join(new.parents)))
    if old.version != new.version:
        found.append(Setting("(version)", old.version, new.version))
    elif digests := _digests(old, new, "code"):
        found.append(Setting("(code)", *digests))
    if a.results[name] and b.results[name]:
        states = ({f"({fact})": value for fact, value in o.state(o.steps[name]).items()} for o in (a, b))
        found += _differing(*states)
    return found


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[Setting]:
    return [
        Setting(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)
    ]


def _digests(old: StepRecord, new: StepRecord, cause: str) -> tuple[str, str] | None:
    one, other = old.identity.get(cause), new.identity.get(cause)
    return (one[:12], other[:12]) if one and other and one != other else None
