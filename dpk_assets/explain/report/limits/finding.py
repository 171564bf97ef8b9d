"""Finds where in a step's options each of its limits is written.

A transform tells only its `thresholds`. Each number in its options is nudged, to see which of them follows.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from resources.digests import digest
from resources.graph.record import StepRecord
from transforms.base import Threshold, Transform
from transforms.errors import UsageError
from transforms.registry import Reference, built_in

_NUMBER = re.compile(r"(?<![\w.])-?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FARTHEST = 1e15
_LANDMARKS = [sign * size for sign in (-1, 1) for size in (0, 1e-6, 0.1, 0.5, 1, 100, _FARTHEST)]

Side = tuple[str, bool]
"""A measure, and whether the limit is its maximum."""


@dataclass(frozen=True)
class Limit:
    measures: tuple[str, ...]
    """Several if one option bounds them all."""
    is_maximum: bool
    value: float
    option: str | None = None
    """None if it cannot be moved."""
    before: str = ""
    after: str = ""
    """The option's value as JSON, on either side of the number."""
    is_whole: bool = False
    lowest: float = -_FARTHEST
    highest: float = _FARTHEST
    """What the option accepts."""

    @property
    def sign(self) -> int:
        """Times this, every limit is a maximum."""
        return 1 if self.is_maximum else -1

    def at(self, value: float) -> dict[str, Any]:
        is_integer = float(value).is_integer() and abs(value) <= _FARTHEST
        return {
            str(self.option): json.loads(f"{self.before}{int(value) if is_integer else value}{self.after}")
        }


def rebuilt(step: StepRecord) -> Transform | None:
    """None for a user's transform, since an output must not make us run code, and for an older version."""
    if step.transform not in built_in():
        return None
    kind = Reference(step.transform).load()
    try:
        return _made(kind, step.options) if kind.version == step.version else None
    except (ValidationError, UsageError):
        return None


def _made(kind: type[Transform], options: dict[str, Any]) -> Transform:
    """Some options must not be named at all, even as null."""
    unset = {name for name, field in kind.model_fields.items() if field.default is None}
    return kind.model_validate({k: v for k, v in options.items() if v is not None or k not in unset})


def is_recorded_whole(step: StepRecord) -> bool:
    """Whether no path or secret was cut from its options."""
    return digest(step.options) == step.identity.get("options")


def limits_of(step: StepRecord, transform: Transform | None) -> list[Limit]:
    """In the order in which the step applies them."""
    fixed = _sides(transform.thresholds() if transform else step.thresholds)
    movable: dict[int, Limit] = {}
    for spot in _spots(step, {value for _, value in fixed}):
        # Where the options may have been cut, a command must not repeat more of them than the number.
        if spot.before and not is_recorded_whole(step):
            continue
        moved = _moved_with(spot, step, transform, fixed) if transform else _named_by(spot, step, fixed)
        # `x = 3` moves both sides, and so is no limit.
        if len({fixed[at][0][1] for at in moved}) == 1:
            measures = tuple(fixed[at][0][0] for at in moved)
            limit = replace(spot, measures=measures, is_maximum=fixed[moved[0]][0][1])
            movable |= dict.fromkeys(
                moved, _with_range(limit, step, transform, fixed) if transform else limit
            )
    every = (movable.get(at, Limit((side[0],), side[1], value)) for at, (side, value) in enumerate(fixed))
    return list(dict.fromkeys(every))


def _sides(thresholds: list[Threshold]) -> list[tuple[Side, float]]:
    return [
        ((each.measure, is_maximum), value)
        for each in thresholds
        for is_maximum, value in ((False, each.minimum), (True, each.maximum))
        if value is not None and abs(value) <= _FARTHEST
    ]


def _spots(step: StepRecord, values: set[float]) -> Iterator[Limit]:
    for option, value in step.options.items():
        text = json.dumps(value, ensure_ascii=False)
        for number in _NUMBER.finditer(text):
            if float(number[0]) in values:
                around = text[: number.start()], text[number.end() :]
                yield Limit((), True, float(number[0]), option, *around, is_whole=isinstance(value, int))


def _sides_at(limit: Limit, value: float, step: StepRecord, transform: Transform) -> list[tuple[Side, float]]:
    """None at all if the option refuses the value."""
    try:
        return _sides(_made(type(transform), step.options | limit.at(value)).thresholds())
    except (ValueError, UsageError):
        return []


def _moved_with(
    spot: Limit, step: StepRecord, transform: Transform, fixed: list[tuple[Side, float]]
) -> list[int]:
    for probe in spot.value + 1, spot.value - 1, spot.value * 1.001 + 1e-6, spot.value * 0.999:
        if len(found := _sides_at(spot, probe, step, transform)) == len(fixed):
            moved = [
                at for at, (side, value) in enumerate(fixed) if found[at] == (side, probe) != (side, value)
            ]
            if moved:
                return moved
    return []


def _named_by(spot: Limit, step: StepRecord, fixed: list[tuple[Side, float]]) -> list[int]:
    """Without the transform, the number must be the only one of its size among limits and among options."""
    equal = [at for at, (_, value) in enumerate(fixed) if value == spot.value]
    return equal if len(equal) == len([*_spots(step, {spot.value})]) == 1 else []


def _with_range(
    limit: Limit, step: StepRecord, transform: Transform, fixed: list[tuple[Side, float]]
) -> Limit:
    def takes(value: float) -> bool:
        """0 may be accepted, and yet switch the limit off."""
        return ((limit.measures[0], limit.is_maximum), value) in _sides_at(limit, value, step, transform)

    marks = sorted({*_LANDMARKS, *(value for _, value in fixed)})
    return replace(
        limit,
        is_whole=not any(takes(limit.value + nudge) for nudge in (1e-4, -1e-4)),
        lowest=next(filter(takes, marks), limit.value),
        highest=next(filter(takes, reversed(marks)), limit.value),
    )
