"""`dpk dev`."""

import json
import os
import sys
from typing import Any

import click

from dpk_assets.cli.flags import PipelineFlags, pipeline_flags


@click.command()
@pipeline_flags
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True, help="The UI's port.")
def dev(port: int, **flags: Any) -> None:
    """Open Dagster's UI on a pipeline, with the history of `dpk run` and its sensors running."""
    from dpk_assets.orchestration.history import sound_history

    chosen = PipelineFlags(**flags)
    bound = chosen.bind()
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
        "DAGSTER_HOME": sound_history(bound.output),
    }
    environment = os.environ | {name: str(value or "") for name, value in settings.items()}
    # PYTHONSAFEPATH and this working directory keep a user's transforms.py from hiding our package.
    location = ["-m", "dpk_assets.location", "-a", "defs", "-d", environment["DAGSTER_HOME"]]
    command = [sys.executable, "-m", "dagster", "dev", *location, "--host", "127.0.0.1", "--port", str(port)]
    os.execve(sys.executable, command, environment | {"PYTHONSAFEPATH": "1"})
