"""`dpk dev`."""

import json
import os
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from dpk_assets.cli.flags import PipelineFlags, pipeline_flags


@click.command()
@pipeline_flags
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True, help="The UI's port.")
def dev(port: int, **flags: Any) -> None:
    """Open Dagster's UI on a pipeline, with the history of `dpk run`.

    Opening an output changes nothing in it. From then on, sensors take in the inputs that change.
    """
    from dpk_assets.display import say
    from dpk_assets.orchestration.history import sound_history
    from dpk_assets.orchestration.holds import other_recipe, pending_work

    chosen = PipelineFlags(**flags)
    if not chosen.settings and (as_built := _as_built(chosen)):
        chosen, words = as_built, (word for setting in as_built.settings for word in ("--set", setting))
        say(f"Showing the output as it was built, with {shlex.join(words)}")
        say("For other options, pass --set here and materialize in the UI, or use `dpk run`.")
    bound = chosen.bind()
    with bound.open(writer=False) as build:
        as_opened = pending_work(build) if build.tidier.record else None
        if difference := other_recipe(build):
            say(difference, "yellow")
    settings = {
        "DPK_RECIPE": chosen.recipe,
        "DPK_DATA": "-",
        "DPK_INPUT": chosen.inputs.get(""),
        "DPK_INPUTS": json.dumps({name: bound.inputs[name] for name in chosen.inputs if name}),
        "DPK_OUTPUT": chosen.output,
        "DPK_OPTIONS": json.dumps(chosen.options, ensure_ascii=False),
        "DPK_RUNTIME": chosen.runtime,
        "DPK_ADDRESS": chosen.address,
        "DPK_WORKERS": chosen.workers,
        "DPK_SHARD_SIZE": chosen.shard_size,
        "DPK_AS_OPENED": as_opened,
        "DAGSTER_HOME": sound_history(bound.output),
    }
    environment = os.environ | {name: str(value or "") for name, value in settings.items()}
    # PYTHONSAFEPATH and this working directory keep a user's transforms.py from hiding our package.
    location = ["-m", "dpk_assets.location", "-a", "defs", "-d", environment["DAGSTER_HOME"]]
    command = [sys.executable, "-m", "dagster", "dev", *location, "--host", "127.0.0.1", "--port", str(port)]
    os.execve(sys.executable, command, environment | {"PYTHONSAFEPATH": "1"})


def _as_built(chosen: PipelineFlags) -> PipelineFlags | None:
    """With the `--set`s of the last run, if the recipe needs them to be the one that built the output."""
    from dpk_assets.recipe.call import CALL_FILE, Call, steps_digest
    from transforms.errors import UsageError

    with suppress(UsageError), (plain := chosen.bind()).open(writer=False) as build:
        call, record = build.store.load(CALL_FILE, Call), build.tidier.record
        if call and record and steps_digest(plain.steps) != (built := steps_digest(record.steps)):
            settings = [
                f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in call.settings.items()
            ]
            if steps_digest((as_built := replace(chosen, settings=settings)).bind().steps) == built:
                return as_built
    return None
