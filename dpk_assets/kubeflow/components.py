"""KFP copies each function's text into the pipeline, so each imports what it calls."""

from typing import NamedTuple

from kfp import dsl


def step(
    name: str, recipe: str, input: str, output: str, runtime: str, address: str, workers: int, shard_size: str
) -> str:
    from dpk_assets.kubeflow.task import materialize

    return materialize(name, recipe, input, output, runtime, address, workers, shard_size)


# KFP reads the names of several outputs from this form alone.
def create_ray_cluster(run_id: str, spec: str) -> NamedTuple("Cluster", [("address", str), ("secret", str)]):  # type: ignore[valid-type]
    import json

    from dpk_assets.kubeflow.ray_cluster import create

    return create(run_id, json.loads(spec))


# The local runner knows an exit task by its `status`.
def remove_ray_cluster(run_id: str, status: dsl.PipelineTaskFinalStatus) -> None:
    from dpk_assets.kubeflow.ray_cluster import remove

    remove(run_id)
