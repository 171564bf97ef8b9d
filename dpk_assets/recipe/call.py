"""How a run was called, so that the report can show a command that repeats it. It is never published."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Self

from pydantic import BaseModel

from dpk_assets.recipe.options import split_overrides
from resources.build import Build
from resources.digests import canonical_json, digest
from resources.discretion import HIDDEN
from resources.graph.record import StepRecord
from resources.graph.step import Step

CALL_FILE = "_meta/call.json"


class Call(BaseModel):
    folder: str
    """The working directory."""
    recipe: str
    settings: dict[str, Any]
    withheld: list[str]
    """Settings whose values are never stored."""
    names_output: bool
    """A Data-Juicer recipe exports elsewhere if it is given `-o`."""
    runtime: str | None
    trial: int | None = None
    """`--limit`."""
    steps: str = ""
    """Tells whether the output was last built by this call."""

    @classmethod
    def of(
        cls,
        recipe: object,
        options: Mapping[str, Any],
        steps: Sequence[Step],
        *,
        names_output: bool,
        runtime: object,
    ) -> Self | None:
        """None for a recipe that has no name or file."""
        if not isinstance(recipe, str | PathLike):
            return None
        settings, by_step = split_overrides(options)
        withheld = []
        for step in steps:
            for key, value in by_step.get(step.name, {}).items():
                name = step.transform.aliases.get(key, key)
                if HIDDEN in canonical_json(step.stored_options.get(name, HIDDEN)):
                    withheld.append(f"{step.name}.{name}")
                else:
                    settings[f"{step.name}.{name}"] = json.loads(canonical_json(value))
        # That a step is named at all may be what adds it to the recipe.
        named = {key.partition(".")[0] for key in settings}
        settings |= {name: {} for name in by_step if name not in {*named, "inputs"}}
        return cls(
            folder=os.getcwd(),
            recipe=os.fspath(recipe),
            settings=settings,
            withheld=withheld,
            names_output=names_output,
            runtime=runtime if isinstance(runtime, str) else None,
        )


def steps_digest(steps: Iterable[Step | StepRecord]) -> str:
    return digest([[step.name, step.identity] for step in steps])


def remember(call: Call | None, trial: int | None, build: Build) -> None:
    if call:
        content = call.model_dump() | {"trial": trial, "steps": steps_digest(build.graph.steps.values())}
        if build.store.load_json(CALL_FILE) != content:
            build.store.save_json(CALL_FILE, content)
