"""Makes a KFP v2 pipeline with one task for each step."""

import json
from collections.abc import Callable
from typing import Any

import yaml
from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped]
from kfp import dsl, kubernetes

from dpk_assets.kubeflow import components
from dpk_assets.kubeflow.parcel import pack
from dpk_assets.kubeflow.pods import Pods
from dpk_assets.kubeflow.ray_cluster import TOKEN_VARIABLES, specification
from dpk_assets.kubeflow.secrets import refuse_secret_address
from dpk_assets.recipe.bound import BoundRecipe
from resources.runtimes.choice import RuntimeChoice
from transforms.errors import UsageError


def compile_pipeline(bound: BoundRecipe, runtime: RuntimeChoice, pods: Pods, ray_pods: int | None) -> str:
    """The pipeline's YAML. With `ray_pods`, it runs on a RayCluster of its own, of at most that many."""
    recipe = pack(bound)
    refuse_secret_address(runtime.address or "")
    for text in (*bound.inputs.values(), bound.output, runtime.address or "", *pods.volumes.values()):
        if _in_utf8(text) != text:
            raise UsageError(f"{_in_utf8(text)} is not UTF-8, so a pipeline cannot name it.")

    def task(function: Callable[..., Any], label: str, /, **arguments: Any) -> Any:
        component = dsl.component(function, base_image=pods.image, install_kfp_package=False)
        # The manifests decide what is stale. KFP's cache sees only arguments, and would miss new inputs.
        return component(**arguments).set_display_name(label).set_caching_options(False)

    def add_steps(input: str, output: str, address: str, workers: int, ray_secret: str | None = None) -> None:
        earlier: list[Any] = []
        for step in bound.steps:
            current = task(
                components.step,
                step.name,
                name=step.name,
                recipe=recipe,
                input=input,
                output=output,
                runtime=runtime.name,
                address=address,
                workers=workers,
                shard_size=str(bound.shard_size or "auto"),
            )
            _equip(current, pods, works=not (ray_pods or runtime.address))
            if ray_secret is not None:
                current.set_env_variable("RAY_AUTH_MODE", "token")
                kubernetes.use_secret_as_env(current, ray_secret, TOKEN_VARIABLES)
            # Branches wait for each other too, since an output has one writer.
            earlier = [current.after(*earlier)]

    def pipeline(input: str = bound.inputs.get("", ""), output: str = bound.output) -> None:
        if not ray_pods:
            return add_steps(input, output, runtime.address or "", runtime.workers or 0)
        run_id, spec = dsl.PIPELINE_JOB_ID_PLACEHOLDER, json.dumps(specification(pods, ray_pods))
        removal = task(components.remove_ray_cluster, "remove RayCluster", run_id=run_id)
        with dsl.ExitHandler(removal):
            cluster = task(components.create_ray_cluster, "create RayCluster", run_id=run_id, spec=spec)
            # The autoscaler adds pods only for workers that wait.
            workers = runtime.workers or ray_pods * pods.cpus
            return add_steps(input, output, cluster.outputs["address"], workers, cluster.outputs["secret"])

    name = bound.name.lower().replace("_", "-").strip("-")[:128] or "pipeline"
    graph = dsl.pipeline(pipeline, name=name, description=_in_utf8(bound.description))
    # KFP's own writer adds comments that repeat the description and the paths with nothing escaped.
    documents = map(MessageToDict, (graph.pipeline_spec, graph.platform_spec))
    return yaml.safe_dump_all(filter(None, documents))


def _in_utf8(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _equip(task: Any, pods: Pods, *, works: bool) -> None:
    """A task that only directs a cluster is small."""
    if works:
        task.set_cpu_request(str(pods.cpus)).set_cpu_limit(str(pods.cpus))
        task.set_memory_request(pods.memory).set_memory_limit(pods.memory)
    else:
        task.set_cpu_request("1").set_memory_request("2Gi")
    for name, key in pods.secrets:
        kubernetes.use_secret_as_env(task, name, {key: key})
    for claim, path in pods.volumes.items():
        kubernetes.mount_pvc(task, claim, path)
