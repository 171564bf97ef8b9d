"""`dpk kfp`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import PurePosixPath
from typing import Any

import click

from dpk_assets.cli.flags import PipelineFlags, pipeline_flags
from dpk_assets.terminal import printable

_NAME = r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?"


def _shaped(pattern: str, example: str) -> Any:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            # The value is not repeated: someone may have typed a credential for a key.
            raise click.BadParameter(f"it must look like {example}.")
        return value

    return check


@click.command()
@pipeline_flags
@click.option(
    "--image",
    required=True,
    type=_shaped(r"[\w./:@-]+", "registry.example.com/dpk-assets:0.1.0"),
    metavar="IMAGE",
    help="The image of every pod, built from deploy/Dockerfile.",
)
@click.option(
    "--ray-cluster",
    type=click.IntRange(min=1),
    metavar="PODS",
    help="Run on a RayCluster of at most this many worker pods, which each run creates and removes.",
)
@click.option(
    "--cpus",
    type=click.IntRange(min=1),
    default=4,
    show_default=True,
    metavar="N",
    help="CPUs of each pod that does the work.",
)
@click.option(
    "--memory",
    type=_shaped(r"[1-9]\d*[MGT]i?", "8Gi"),
    default="8Gi",
    show_default=True,
    metavar="SIZE",
    help="Memory of each pod that does the work.",
)
@click.option(
    "--secret",
    "secrets",
    multiple=True,
    type=_shaped(rf"{_NAME}:\w+(,\w+)*", "s3:AWS_ACCESS_KEY_ID,AWS_SECRET_ACCESS_KEY"),
    metavar="NAME:KEY,...",
    help="Make these keys of a Kubernetes Secret environment variables.",
)
@click.option(
    "--volume",
    "volumes",
    multiple=True,
    type=_shaped(rf"{_NAME}:/.+", "datasets:/data"),
    metavar="CLAIM:PATH",
    help="Mount a PersistentVolumeClaim.",
)
def kfp(
    image: str,
    ray_cluster: int | None,
    cpus: int,
    memory: str,
    secrets: Sequence[str],
    volumes: Sequence[str],
    **flags: Any,
) -> None:
    """Print a Kubeflow pipeline (KFP v2 YAML) with one task for each step of a recipe.

    The input and output are its parameters. It carries the recipe and your transform files.
    """
    from transforms.errors import UsageError, install_hint

    if not (find_spec("kfp") and find_spec("kfp.kubernetes")):
        raise UsageError(f"`dpk kfp` needs the KFP SDK. {install_hint('kfp')}")

    from dpk_assets.kubeflow.compiler import compile_pipeline
    from dpk_assets.kubeflow.parcel import local_paths
    from dpk_assets.kubeflow.pods import Pods
    from resources.runtimes.choice import RuntimeChoice

    chosen = PipelineFlags(**flags)
    if ray_cluster and (chosen.address or chosen.runtime not in (None, "ray")):
        raise UsageError("--ray-cluster makes a Ray of its own, so it takes no --address or other runtime.")
    bound = (replace(chosen, runtime="ray") if ray_cluster else chosen).bind()
    mounts = dict(volume.split(":", 1) for volume in volumes)
    if len(set(mounts.values())) < len(volumes):
        raise UsageError("Each --volume needs a claim and a path of its own.")
    keys = [(name, key) for name, listed in (s.split(":") for s in secrets) for key in listed.split(",")]
    assert isinstance(bound.runtime, RuntimeChoice)
    text = compile_pipeline(bound, bound.runtime, Pods(image, cpus, memory, keys, mounts), ray_cluster)
    for role, path in local_paths(bound):
        if not any(PurePosixPath(path).is_relative_to(mount) for mount in mounts.values()):
            warning = f"{role} is {path}, which is on no --volume. Pods see only S3, volumes and the image."
            click.echo(printable(warning), err=True)
    click.echo(text, nl=False)
