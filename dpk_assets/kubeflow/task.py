"""What the task of one step runs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from dpk_assets import display, run
from dpk_assets.kubeflow.parcel import unpack
from dpk_assets.recipe.bound import bind
from dpk_assets.recipe.options import parse_yaml
from dpk_assets.summary import BuildFailed
from dpk_assets.terminal import printable
from transforms.errors import UsageError


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except (UsageError, OSError) as error:
        print(f"dpk: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)


@errors_in_one_line()
def materialize(
    step: str, recipe: str, input: str, output: str, runtime: str, address: str, workers: int, shard_size: str
) -> str:
    """Returns the step's summary as JSON."""
    with TemporaryDirectory() as folder:
        bound = bind(
            unpack(recipe, Path(folder)),
            input,
            output,
            options=_secret_options(),
            runtime=runtime,
            address=address or None,
            workers=workers or None,
            shard_size=shard_size,
        )
    failure = None
    try:
        summary = run.materialize(bound, step, None)
    except BuildFailed as error:
        summary, failure = error.summary, error
    display.show_run(bound, summary, failure)
    # As in `dpk run`, a malformed input stops no step, but the run as a whole fails.
    if failure or (summary.errors and step == bound.steps[-1].name):
        sys.exit(1)
    return summary[step].model_dump_json()


def _secret_options() -> dict[str, object]:
    # YAML's own message would quote the text.
    with suppress(yaml.YAMLError):
        if isinstance(options := parse_yaml(os.environ.get("DPK_OPTIONS") or "{}"), dict):
            return options
    raise UsageError("DPK_OPTIONS must be a YAML mapping, such as {STEP.OPTION: VALUE}.")
