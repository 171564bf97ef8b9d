"""When the sensors and the schedule keep their hands off, so that opening an output never changes it."""

import json
from collections.abc import Iterator

from dpk_assets.orchestration.survey import Survey
from resources.build import Build
from resources.digests import digest
from resources.graph.graph import nodes_of
from resources.graph.record import StepRecord
from resources.graph.step import Step
from transforms.errors import name_some

AS_OPENED = (
    "The output is left as it was when `dpk dev` opened it. Materialize it to do what is pending, "
    "or change an input."
)


def other_recipe(build: Build) -> str | None:
    """Says how the recipe differs from the one that built the output, and what the user can do."""
    if differences := list(_differences(build)):
        return (
            f"The output was built by another recipe: {name_some(differences, 5)}. It stays as it is. "
            "Materialize it to rebuild it with this one, or load the recipe that built it."
        )
    return None


def _differences(build: Build) -> Iterator[str]:
    if not (record := build.tidier.record):
        return
    steps, built = build.graph.steps, {step.name: step for step in record.steps}
    yield from (f"it had the step {name}" for name in built if name not in steps)
    for name, step in steps.items():
        yield from _of_step(step, built[name]) if name in built else [f"it had no step {name}"]
    for origin, inputs in build.inputs.items():
        if (location := build.catalog.origin(origin).location) not in ("", inputs.location):
            yield f"it read {location}, not {inputs.location}"


def _of_step(step: Step, built: StepRecord) -> Iterator[str]:
    if built.identity.get("options") != step.identity["options"]:
        now, then = step.stored_options, built.options
        changed = [option for option in now if option in then and now[option] != then[option]]
        for option in changed:
            yield f"{step.name}.{option} was {_short(then[option])}, not {_short(now[option])}"
        if not changed:
            yield f"{step.name} had other options"
    if built.identity.get("code") != step.identity["code"]:
        yield f"{step.name} had other code"
    if built.shape.readers != step.shape.readers:
        yield f"{step.name} came after another step"


def _short(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) < 80 else f"{text[:76]}..."


def pending_work(build: Build) -> str:
    """A digest of all that is left to do. While it stays the same, nothing has happened."""
    survey = Survey(build)
    to_do = [survey.to_do(node) for node in nodes_of(build.graph.steps.values())]
    return digest([build.catalog.revision, to_do])
