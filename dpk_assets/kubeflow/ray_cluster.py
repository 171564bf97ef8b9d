"""The RayCluster that one run of a pipeline creates and removes."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from kubernetes import client, config

from dpk_assets.kubeflow.pods import Pods
from dpk_assets.kubeflow.task import errors_in_one_line
from transforms.errors import UsageError

START_SECONDS = 900
RAY_VERSION = "2.61.0"
TOKEN_VARIABLES = {"auth_token": "RAY_AUTH_TOKEN"}
"""The key of the operator's Secret -> the variable in which a client needs it."""
OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
UNPRIVILEGED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def specification(pods: Pods, most_workers: int) -> dict[str, Any]:
    container = {"name": "ray", "image": pods.image, "securityContext": UNPRIVILEGED}
    size = {"cpu": str(pods.cpus), "memory": pods.memory}
    volumes = {f"volume-{index}": volume for index, volume in enumerate(pods.volumes.items())}
    ports = {"gcs-server": 6379, "dashboard": 8265, "client": 10001}
    head = container | {
        # gRPC's fork handlers crash some of the servers that the head starts for its clients.
        "env": [{"name": "GRPC_ENABLE_FORK_SUPPORT", "value": "0"}],
        "ports": [{"name": name, "containerPort": port} for name, port in ports.items()],
        "resources": {"requests": {"cpu": "1", "memory": "4Gi"}, "limits": {"memory": "4Gi"}},
    }
    worker = container | {
        "resources": {"requests": size, "limits": size},
        "env": [
            {"name": key, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}}
            for name, key in pods.secrets
        ],
        "volumeMounts": [{"name": name, "mountPath": path} for name, (_, path) in volumes.items()],
    }
    worker_pod = {
        "containers": [worker],
        "automountServiceAccountToken": False,
        "volumes": [
            {"name": name, "persistentVolumeClaim": {"claimName": claim}}
            for name, (claim, _) in volumes.items()
        ],
    }
    # Kubeflow's namespaces give each pod an Istio sidecar, which Ray's traffic does not get through.
    metadata = {"labels": {"sidecar.istio.io/inject": "false"}}
    return {
        # The operator puts a random token in a Secret of the cluster's name, for the head, the autoscaler
        # and workers, and deletes it with the cluster. It does so only for one that states its version.
        "authOptions": {"mode": "token"},
        "rayVersion": RAY_VERSION,
        "enableInTreeAutoscaling": True,
        "autoscalerOptions": {"idleTimeoutSeconds": 300, "securityContext": UNPRIVILEGED},
        # The head has the autoscaler's rights, so it takes no tasks.
        "headGroupSpec": {
            "rayStartParams": {"num-cpus": "0"},
            "template": {"metadata": metadata, "spec": {"containers": [head]}},
        },
        "workerGroupSpecs": [
            {
                "groupName": "workers",
                "replicas": 1,
                "minReplicas": 0,
                "maxReplicas": most_workers,
                "rayStartParams": {},
                "template": {"metadata": metadata, "spec": worker_pod},
            }
        ],
    }


@errors_in_one_line()
def create(run_id: str, spec: dict[str, Any], patience: float = START_SECONDS) -> tuple[str, str]:
    """Once the cluster is ready, returns its address and the name of the Secret that holds its token."""
    name = _name(run_id)
    metadata = {"name": name, "labels": {"app.kubernetes.io/managed-by": "dpk-kfp"}}
    body = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}
    api, place = _connect()
    with _explained("create", name, harmless=HTTPStatus.CONFLICT):  # A retry finds it there.
        api.create_namespaced_custom_object(*place, body, field_validation="Strict")
    deadline = time.monotonic() + patience
    while True:
        with _explained("read", name):
            status = api.get_namespaced_custom_object(*place, name).get("status", {})
        conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
        if conditions.get("RayClusterProvisioned", {}).get("status") == "True":
            return f"ray://{status['head']['serviceName']}:{status['endpoints']['client']}", name
        if time.monotonic() > deadline:
            reasons = [c["message"] for c in conditions.values() if c.get("message")]
            cause = "; ".join(reasons) or "it has no status. Is the KubeRay operator running?"
            raise TimeoutError(f"The RayCluster {name} was not ready after {patience:g} s: {cause}")
        time.sleep(1)


@errors_in_one_line()
def remove(run_id: str) -> None:
    api, place = _connect()
    with _explained("delete", _name(run_id), harmless=HTTPStatus.NOT_FOUND):
        api.delete_namespaced_custom_object(*place, _name(run_id))


def _name(run_id: str) -> str:
    return f"dpk-{hashlib.sha256(run_id.encode()).hexdigest()[:16]}"


def _connect() -> tuple[Any, tuple[str, ...]]:
    """The pod's own cluster and namespace; under the local runner, those of KUBECONFIG."""
    if path := os.environ.get("KUBECONFIG"):
        config.load_kube_config(path)
        namespace = config.list_kube_config_contexts(path)[1]["context"].get("namespace", "default")
    elif OWN_NAMESPACE.exists():
        config.load_incluster_config()
        namespace = OWN_NAMESPACE.read_text().strip()
    else:
        raise UsageError("Outside a pod, set KUBECONFIG to say where the RayCluster goes.")
    return client.CustomObjectsApi(), ("ray.io", "v1", namespace, "rayclusters")


@contextmanager
def _explained(verb: str, name: str, harmless: int | None = None) -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        if error.status != harmless:
            hint = {
                HTTPStatus.FORBIDDEN: "Apply deploy/kubeflow/rbac.yaml in the run's namespace.",
                HTTPStatus.NOT_FOUND: "Is the KubeRay operator installed?",
            }.get(error.status, str(error.body))
            if "unknown field" in hint and "authOptions" in hint:
                hint = "Ray's token needs KubeRay 1.6 or later."
            raise UsageError(f"Cannot {verb} the RayCluster {name} ({error.reason}). {hint}") from None
