"""What can be tried of the image and the Kind set-up without a container engine."""

import json
import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.deploy.cluster_kit import outside_kubernetes, run
from tests.servers import free_ports, listening, server
from tests.transform_kit import ROOT

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
KIND = ROOT / "deploy/kind"
PROBE = """
import dagster_k8s, dagster_postgres, boto3, ray.dashboard.optional_deps, dpk_assets.kubeflow.compiler
from dagster._grpc.client import DagsterGrpcClient
import dpk_assets, sys
assert dpk_assets.__file__.startswith(sys.prefix)
client = DagsterGrpcClient(host="127.0.0.1", port=int(sys.argv[1]))
print(client.list_repositories())
"""


def instruction(start):
    return re.search(rf"^{start}(.*)$", DOCKERFILE, re.MULTILINE)[1]


@pytest.mark.slow
def test_the_install_command_gives_a_code_location(tmp_path):
    (source := tmp_path / "source").mkdir()
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    extras = instruction("ARG EXTRAS=")
    environment = outside_kubernetes() | {"PATH": f"{tmp_path}/venv/bin{os.pathsep}{os.defpath}"}
    environment.pop("PYTHONPATH", None)
    uv = Path(pytest.importorskip("uv").find_uv_bin())
    building = os.environ | {
        "EXTRAS": extras,
        "VIRTUAL_ENV": f"{tmp_path}/venv",
        "PATH": f"{uv.parent}:{os.defpath}",
    }

    installed = run("sh", "-c", instruction("RUN (?=uv pip install)"), cwd=source, env=building)

    assert "does not have an extra" not in installed.stderr
    shutil.rmtree(source)
    (port,) = free_ports(1)
    edits = {"0.0.0.0": "127.0.0.1", "4000": str(port)}
    command = [edits.get(word, word) for word in json.loads(instruction("CMD "))]
    with server(command, tmp_path / "log", lambda: listening(port), cwd=tmp_path, env=environment):
        answer = run("python", "-c", PROBE, port, cwd=tmp_path, env=environment).stdout
    assert json.loads(answer)["__class__"] == "ListRepositoriesResponse", answer
    shutil.rmtree(tmp_path / "venv")


def test_the_chart_and_the_image_have_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((ROOT / "deploy/helm/dpk-assets/Chart.yaml").read_text())["appVersion"] == version
    assert f"dpk-assets:{version}" in DOCKERFILE


@pytest.mark.slow
def test_kinds_store_is_valid_and_its_demo_data_arrives(cluster, bucket, tmp_path):
    for script in KIND.glob("*.sh"):
        run("bash", "-n", script)
    store = list(yaml.safe_load_all((KIND / "s3.yaml").read_text()))
    cluster.create(store)
    assert len(cluster.admit_pods(store)) == 1

    scripts = re.findall(r"python - /tmp/demo < (\S+)", (KIND / "up.sh").read_text())
    for script in [*scripts, scripts[-1]]:
        variables = os.environ | {"DPK_DATA": f"{bucket.url}-demo"}
        run(sys.executable, "-", tmp_path, input=(ROOT / script).read_text(), env=variables)

    uploaded = type(bucket)(f"{bucket.name}-demo", bucket.client).keys()
    assert "code/input/rich.zip" in uploaded and len(uploaded) == len(list(tmp_path.iterdir()))
