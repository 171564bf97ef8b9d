"""Turns a run into a trial on a small sample, which has an output and a name of its own."""

import json
from dataclasses import replace

from dpk_assets.recipe.bound import BoundRecipe
from resources.graph.step import Step
from resources.inputs.listing import TRIAL_SUFFIX
from transforms.errors import UsageError


def as_trial(bound: BoundRecipe, limit: int) -> BoundRecipe:
    """An output belongs to one pipeline's name, so neither run can write to the other's folder."""
    for step in (step for step in bound.steps if step.transform.destination()):
        raise UsageError(
            f"A trial would overwrite what '{step.name}' exports to {step.transform.destination()}. "
            "Pass -o, and give that step a path within the output."
        )
    if "://" in bound.output and "/" not in bound.output.partition("://")[2]:
        raise UsageError("A trial lies beside the output, so the output cannot be a whole bucket.")
    return replace(
        bound,
        name=f"{bound.name}_trial",
        output=bound.output + TRIAL_SUFFIX,
        steps=[*map(_for_trial, bound.steps)],
        limit=limit,
        allow_deletion=True,
    )


def _for_trial(step: Step) -> Step:
    options = json.loads(step.options_json) | dict(step.transform.in_trial())
    return replace(step, options_json=json.dumps(options))
