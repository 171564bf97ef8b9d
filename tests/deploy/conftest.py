from dataclasses import replace
from uuid import uuid4

import pytest

from tests.deploy.cluster_kit import running_cluster
from tests.servers import wait_until
from tests.transform_kit import conformance


@pytest.fixture(scope="package")
def api_server(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def kuberay(api_server):
    """The RayCluster definition, without the operator."""
    definition = conformance("kuberay/ray.io_rayclusters.yaml")
    api_server.kubectl("apply", "--server-side", "--filename", definition)
    wait_until(
        lambda: api_server.kubectl("get", "rayclusters", check=False).returncode == 0, "the definition"
    )


@pytest.fixture
def cluster(api_server):
    """A new namespace, which admits only pods that meet the `restricted` security standard."""
    name = f"test-{uuid4().hex[:8]}"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    api_server.create(
        [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}},
            {
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {"name": "default", "namespace": name},
            },
        ]
    )
    return replace(api_server, namespace=name)
