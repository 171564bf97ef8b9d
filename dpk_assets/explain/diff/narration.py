"""Puts the answer of `dpk diff` into words, as styled lines for a terminal."""

import json
from collections.abc import Iterator
from typing import Any

from dpk_assets.explain.diff.answer import Changes, Diff, Lacking, Reason, StepDiff
from dpk_assets.explain.diff.comparison import MALFORMED, NO_CHUNK, NO_INPUT, NO_RECORD
from dpk_assets.explain.diff.examples import Changed, Example, Lone
from dpk_assets.explain.diff.settings import Setting
from dpk_assets.explain.styling import changed_lines, say
from dpk_assets.explain.wording import counted, number, shorten
from transforms.errors import name_some

MOST_NAMED = 5
MOST_REASONS_SHOWN = 10
LONGEST_OPTION = 200
_ABSENCES = {
    NO_INPUT: "{} lacks the input",
    NO_RECORD: "{}'s version of the input lacks them",
    NO_CHUNK: "their document has fewer chunks or copies in {}",
    MALFORMED: "{}'s version of the input is malformed",
}


def narrate(diff: Diff) -> Iterator[str]:
    causes = [*_inputs(diff), *(line for step in diff.steps for line in _settings(step))]
    yield from causes or [say("The inputs and the options are the same.")]
    yield ""
    yield from _table([step for step in diff.steps if step.added is not None])
    yield ""
    place = diff.step_a if diff.step_a == diff.step_b else f"A's {diff.step_a} and B's {diff.step_b}"
    if not (diff.added or diff.removed or diff.changed):
        yield say(f"After {place}, both have the same documents.", bold=True)
        return
    yield say(f"After {place}:", bold=True)
    yield from _lacking(diff.added, diff.details.added, "added", "A", "green")
    yield from _lacking(diff.removed, diff.details.removed, "removed", "B", "red")
    yield from _changes(diff.changed, diff.details.changed)


def _inputs(diff: Diff) -> Iterator[str]:
    for verb, names in vars(diff.inputs).items():
        if names:
            yield say(f"{counted(len(names), 'input')} {verb}: {name_some(names, MOST_NAMED)}")


def _settings(step: StepDiff) -> Iterator[str]:
    if step.only_in:
        given = (f"{s.name}={_option(s.a if step.only_in == 'a' else s.b)}" for s in step.options)
        yield say(step.step, bold=True) + say(
            f" is only in {step.only_in.upper()}  {'  '.join(given)}".rstrip()
        )
    for setting in () if step.only_in else step.options:
        dot = " " if setting.name.startswith("(") else "."
        yield say(f"{step.step}{dot}{setting.name}", bold=True) + say(f": {_change(setting)}")


def _change(setting: Setting) -> str:
    old, new = setting.a, setting.b
    if isinstance(old, list) and isinstance(new, list) and any(item in new for item in old):
        parts = {"without": [x for x in old if x not in new], "with": [x for x in new if x not in old]}
        return ", ".join(f"{word} {_option(items)}" for word, items in parts.items() if items) or "reordered"
    return f"{_option(old)} -> {_option(new)}"


def _option(value: Any) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return shorten(json.dumps(value, ensure_ascii=False), LONGEST_OPTION)


def _table(steps: list[StepDiff]) -> Iterator[str]:
    width = max(len(name) for name in ["step", *(step.step for step in steps)])
    heads = ("in A", "in B", "added", "removed", "changed")
    yield say(f"{'step':<{width}}" + "".join(f" {head:>11}" for head in heads), bold=True)
    seen: set[str] = set()
    for step in steps:
        counts = "".join(f" {f'{n:,}' if n else '':>11}" for n in (step.added, step.removed, step.changed))
        # A column is named where it first comes or goes.
        columns = [
            *(f"+{name}" for name in step.added_columns),
            *(f"-{name}" for name in step.removed_columns),
        ]
        new = [column for column in columns if column not in seen]
        seen.update(new)
        line = f"{step.step:<{width}} {step.documents_a:>11,} {step.documents_b:>11,}{counts}"
        yield say(f"{line}  {f'columns {name_some(new, 3)}' if new else ''}".rstrip())


def _lacking(count: int, group: Lacking, verb: str, other: str, colour: str) -> Iterator[str]:
    if not count:
        return
    yield ""
    yield say(f"{count:,} {verb}", colour, bold=True) + say(f", from {_some(group.by_source)}")
    for index, reason in enumerate(group.by_reason):
        yield say(f"  {reason.documents:,} {_reason(reason, other)}", colour)
        for example in group.examples if index < MOST_REASONS_SHOWN else ():
            if (example.step, example.reason, example.measure) == (
                reason.step,
                reason.reason,
                reason.measure,
            ):
                yield from _lone(example)


def _reason(reason: Reason, other: str) -> str:
    if reason.step is None:
        return f"because {_ABSENCES[reason.reason].format(other)}"
    measure = f" ({reason.measure})" if reason.measure not in (None, reason.reason) else ""
    return f"that {other}'s {reason.step} removes: {reason.reason}{measure}"


def _some(counts: dict[str, int]) -> str:
    named = [f"{name} ({count:,})" for name, count in [*counts.items()][:MOST_NAMED]]
    return ", ".join(named) + (f" and {len(counts) - len(named):,} more" if len(counts) > len(named) else "")


def _name(example: Example) -> str:
    address = example.address + ("" if example.chunk is None else f", chunk {example.chunk}")
    return f"{example.title} ({address})" if example.title else address


def _lone(example: Lone) -> Iterator[str]:
    measured = f"{example.measure} is {number(example.value)}" if example.measure else ""
    note = f"duplicate of {example.duplicate_of}" if example.duplicate_of else example.detail
    facts = f"{measured} ({note})" if measured and note else measured or note or ""
    yield say(f"      {_name(example)}  {facts}".rstrip())
    for line in filter(str.strip, (example.excerpt or "").replace("\r\n", "\n").split("\n")):
        yield say(f"      | {line}", dim=True)


def _changes(count: int, group: Changes) -> Iterator[str]:
    if count:
        yield ""
        yield say(f"{count:,} changed", "yellow", bold=True) + say(f", from {_some(group.by_source)}")
        yield say(f"  in {_some(group.by_column)}", "yellow")
        yield from (f"      {line}" for example in group.examples for line in _changed(example))


def _changed(example: Changed) -> Iterator[str]:
    yield say(_name(example))
    if example.redacted_line:
        yield say(f"  The texts differ only in what is redacted, first in line {example.redacted_line:,}:")
        yield say(f"  | {example.excerpt}", dim=True)
    elif example.difference:
        yield from changed_lines(example.difference)
    for name, (old, new) in example.values.items():
        change = "differs in a part that is not shown" if old == new else f"{number(old)} -> {number(new)}"
        yield say(f"  {name}: {change}", dim=True)
