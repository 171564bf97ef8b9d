"""The `dpk` command. Commands import what they need when they run, so that `--help` is quick."""

import gc
import os
import sys

import click

from dpk_assets.cli.browse import list_, show
from dpk_assets.cli.dev import dev
from dpk_assets.cli.diff import diff
from dpk_assets.cli.kfp import kfp
from dpk_assets.cli.report import report
from dpk_assets.cli.run import run
from dpk_assets.cli.why import why
from dpk_assets.shadowing import refuse_shadowed_packages
from dpk_assets.terminal import printable


@click.group(
    commands=[run, dev, why, diff, report, list_, show, kfp],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="dpk-assets")
def dpk() -> None:
    """Build LLM training data: deduplicate, annotate, filter and tokenize, redoing only what changed."""


def main() -> None:
    # Most objects come from imports and stay, so frequent collections only cost time.
    gc.set_threshold(100_000)
    # The driver computes nothing, and NumPy's idle threads would spin on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        refuse_shadowed_packages()
    except ImportError as error:
        _exit(error, 2)

    from transforms.errors import UsageError

    try:
        sys.exit(dpk(standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        _exit("Interrupted. Finished shards are kept.", 130)
    except UsageError as error:
        _exit(error, 2)
    except OSError as error:
        _exit(error, 1)
    finally:
        gc.freeze()  # Spares the collections at exit, which take half a second with Dagster loaded.


def _exit(message: object, status: int) -> None:
    lines = getattr(message, "lines", [str(message)])
    click.echo("dpk: " + "\n".join(map(printable, lines)), err=True)
    sys.exit(status)
