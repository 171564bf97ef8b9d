"""The answer of `dpk diff`. Its fields are the keys of `--json`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from dpk_assets.explain.diff.comparison import Comparison, Group
from dpk_assets.explain.diff.examples import Changed, Lone, changed_examples, lone_examples
from dpk_assets.explain.diff.schedule import compare_all, names_of
from dpk_assets.explain.diff.settings import Inputs, Setting, inputs, settings
from dpk_assets.explain.diff.sides import Side, all_inputs, sides, step_names
from dpk_assets.explain.memory import frugal_memory
from dpk_assets.explain.output import Output
from transforms.columns import LINEAGE
from transforms.errors import UsageError, did_you_mean


@dataclass
class StepDiff:
    step: str
    only_in: Literal["a", "b"] | None
    options: list[Setting]
    documents_a: int | None = None
    documents_b: int | None = None
    added: int | None = None
    removed: int | None = None
    changed: int | None = None
    """All five are None for a step that was not compared."""
    added_columns: list[str] = field(default_factory=list)
    removed_columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reason:
    """Why the other output lacks documents. Without a step, it never had them."""

    step: str | None
    reason: str
    measure: str | None
    documents: int


@dataclass(frozen=True)
class Lacking:
    by_reason: list[Reason]
    by_source: dict[str, int]
    examples: list[Lone]


@dataclass(frozen=True)
class Changes:
    by_column: dict[str, int]
    by_source: dict[str, int]
    examples: list[Changed]


@dataclass(frozen=True)
class Details:
    added: Lacking
    removed: Lacking
    changed: Changes


@dataclass(frozen=True)
class Diff:
    step_a: str
    step_b: str
    """The tables that the next three counts and the details are about."""
    added: int
    removed: int
    changed: int
    details: Details
    inputs: Inputs
    steps: list[StepDiff]
    warnings: list[str]


@frugal_memory()
def diff(a: Output, b: Output, step: str | None, examples: int) -> Diff:
    files, names = inputs(a, b), step_names(a, b)
    focus = _result(a, b) if step is None else _named(a, b, step, names)
    documents = (n for n in names if (a.steps.get(n) or b.steps[n]).gives_documents)
    pairs = {name: sides(a, b, name) for name in (documents if step is None else [step])}
    pairs = {name: pair for name, pair in pairs.items() if all(side.is_built for side in pair)}
    results = compare_all(pairs.values(), focus, files.changed, examples)
    steps = []
    for name in names:
        only_in: Any = "a" if name not in b.steps else "b" if name not in a.steps else None
        steps.append(StepDiff(name, only_in, settings(a, b, name)))
        if name in pairs:
            _fill_in(steps[-1], pairs[name], results[names_of(pairs[name])])
    found = results[names_of(focus)]
    counts = found.added.count, found.removed.count, found.changed.count
    warnings = [f"{letter}: {caveat}" for letter, output in (("A", a), ("B", b)) for caveat in output.caveats]
    return Diff(*names_of(focus), *counts, _details(*focus, found, all_inputs(a, b)), files, steps, warnings)


def _named(a: Output, b: Output, name: str, names: list[str]) -> tuple[Side, Side]:
    if name not in names:
        raise UsageError(f"Neither output has a step '{name}'. {did_you_mean(name, names, 'steps')}")
    pair = sides(a, b, name)
    for output, step in (side for side in pair if not side.is_built):
        raise UsageError(f"{step.name} is not up to date in {output.folder.url}. `dpk run` finishes it.")
    return pair


def _result(a: Output, b: Output) -> tuple[Side, Side]:
    """The ends of the longest branches or, if one is not built, the last step that both have built."""
    ends = Side(a, a.longest_line[-1]), Side(b, b.longest_line[-1])
    # A branch that only one has, or that is longer there, is no reason to compare unlike ends.
    for name in (end.step.name for end in ends):
        if all(name in (step.name for step in output.ends) for output in (a, b)):
            ends = sides(a, b, name)
    for pair in ends, *(sides(a, b, step.name) for step in reversed(b.longest_line)):
        if all(side.is_built for side in pair):
            return pair
    return _named(a, b, b.source.name, [b.source.name])


def _fill_in(step: StepDiff, pair: tuple[Side, Side], found: Comparison) -> None:
    step.documents_a, step.documents_b = (side.documents for side in pair)
    step.added, step.removed, step.changed = found.added.count, found.removed.count, found.changed.count
    old, new = ([name for name in side.schema.names if name not in LINEAGE] for side in pair)
    step.added_columns = [name for name in new if name not in old]
    step.removed_columns = [name for name in old if name not in new]


def _details(a: Side, b: Side, found: Comparison, sources: list[str]) -> Details:
    def by_source(group: Group) -> dict[str, int]:
        return {sources[rank]: n for rank, n in sorted(group.by_rank.items(), key=lambda x: (-x[1], x[0]))}

    def lacking(group: Group, holder: Side, other: Side) -> Lacking:
        reasons = [Reason(*cause, count) for cause, count in group.by_cause.items()]
        reasons.sort(key=lambda reason: (-reason.documents, str(reason)))
        return Lacking(reasons, by_source(group), lone_examples(holder, other, group.sample, sources))

    columns = sorted(found.changed.by_column.items(), key=lambda x: (-x[1], found.columns.index(x[0])))
    examples = changed_examples(a, b, found.changed.sample, sources, found.columns)
    changes = Changes(dict(columns), by_source(found.changed), examples)
    return Details(lacking(found.added, b, a), lacking(found.removed, a, b), changes)
