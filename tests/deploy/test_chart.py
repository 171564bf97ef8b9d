"""The chart, against a real API server."""

import json
import sys

import pytest
import yaml

from tests.deploy.cluster_kit import assert_ray_asks_for_a_token, outside_kubernetes, render, run
from tests.transform_kit import ROOT

S3 = {"storage": {"data": "s3://bucket/prefix"}}
KIND = yaml.safe_load((ROOT / "deploy/kind/values.yaml").read_text())
SETTINGS = {
    "python": (KIND, ["python", None, None]),
    "kuberay": (
        {
            "runtime": {"type": "kuberay"},
            "storage": {"volume": {"claim": "datasets"}},
            "kuberay": {"maxWorkers": 3, "worker": {"resources": {"limits": {"cpu": "4500m"}}}},
            "podSecurityContext": {"runAsUser": None, "fsGroup": None},
            "image": {"pullSecrets": ["registry"]},
        },
        ["ray", "ray://dpk-ray-head-svc:10001", 15],
    ),
    "ray": (
        {
            **S3,
            "runtime": {"type": "ray", "address": "ray://head:10001", "workers": 64},
            "postgresql": {"host": "db", "passwordSecret": "db", "params": {"sslmode": "require"}},
            "ingress": {"enabled": True, "host": "dpk.example.com", "className": "a", "tlsSecret": "tls"},
            "tolerations": [{"key": "batch", "operator": "Exists"}],
        },
        ["ray", "ray://head:10001", 64],
    ),
    "spark": (
        {
            **S3,
            "runtime": {"type": "spark", "address": "spark://master:7077"},
            "clamav": {"enabled": True, "step": ""},
        },
        ["spark", "spark://master:7077", None],
    ),
}
CHOSEN_RUNTIME = """
import dataclasses, json
from dpk_assets import location
print(json.dumps(dataclasses.astuple(location._bound("code", alone=True).runtime)))
"""


def objects(values):
    rendered = render(values)
    assert rendered.returncode == 0, rendered.stderr
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(rendered.stdout) if o}


@pytest.mark.slow
@pytest.mark.parametrize("runtime", SETTINGS)
def test_it_lints_and_installs_under_each_runtime(cluster, kuberay, runtime):
    values, choice = SETTINGS[runtime]
    linted = render(values, "lint")
    assert linted.returncode == 0 and "fail" not in linted.stderr, linted.stdout + linted.stderr
    rendered = objects(values)
    for found in rendered.values():
        del found["metadata"]["namespace"]
    cluster.create(rendered.values(), "--dry-run=server")

    cluster.install(values)

    for pod in cluster.admit_pods(rendered.values()):
        (container,) = pod["spec"]["containers"]
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
        assert container["name"] == "ray" or {"readinessProbe", "livenessProbe"} & container.keys()
    assert len(cluster.get("rayclusters")["items"]) == (runtime == "kuberay")
    settings = cluster.get("configmap", "dpk-settings")["data"]
    chosen = run(sys.executable, "-c", CHOSEN_RUNTIME, env=outside_kubernetes() | settings)
    assert json.loads(chosen.stdout) == choice


@pytest.mark.slow
def test_the_server_refuses_a_misspelt_field_and_a_privileged_pod(cluster, kuberay):
    ray = objects(SETTINGS["kuberay"][0])["RayCluster", "dpk-ray"]
    del ray["metadata"]["namespace"]
    del ray["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["securityContext"]
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        cluster.admit_pods([ray])
    ray["spec"]["workerGroupSpecs"][0]["maxReplica"] = 1
    with pytest.raises(AssertionError, match=r"unknown field.*maxReplica"):
        cluster.create([ray], "--dry-run=server")


@pytest.mark.slow
def test_an_upgrade_keeps_the_password_and_the_autoscalers_choice_and_restarts_pods(cluster, kuberay):
    def state():
        ray = cluster.get("raycluster", "dpk-ray")["spec"]
        assert ray["upgradeStrategy"] == {"type": "Recreate"}
        return (
            cluster.get("secret", "dpk-postgresql")["data"],
            ray["workerGroupSpecs"][0]["replicas"],
            ray["headGroupSpec"]["template"],
            cluster.get("deployment", "dpk-location")["spec"]["template"],
        )

    values = S3 | {"runtime": {"type": "kuberay"}}
    cluster.install(values | {"recipes": {"files": {"a.yaml": "steps: [documents]"}}})
    scale = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 7}]
    cluster.kubectl("patch", "raycluster", "dpk-ray", "--type=json", "--patch", json.dumps(scale))
    password, _, head, location = state()

    changed = values | {"recipes": {"files": {"a.yaml": "steps: [documents, ededup]"}}}
    cluster.install(changed, "--server-side=false")

    new_password, replicas, new_head, new_location = state()
    assert (new_password, replicas) == (password, 7)
    assert new_head != head and new_location != location


@pytest.mark.slow
def test_only_the_launcher_has_rights_and_they_are_few(cluster):
    def may(account, *action):
        user = f"--as=system:serviceaccount:{cluster.namespace}:dpk-{account}"
        return cluster.kubectl("auth", "can-i", *action, user, check=False).stdout.strip()

    cluster.install(S3)

    assert may("launcher", "create", "jobs") == "yes"
    assert may("launcher", "create", "jobs", "--namespace=default") == "no"
    assert may("launcher", "get", "secrets") == "no"
    assert may("launcher", "create", "pods") == "no"
    assert may("worker", "create", "jobs") == "no"


def test_nothing_is_public_by_default():
    rendered = objects(S3)
    assert "Ingress" not in {kind for kind, _ in rendered}
    assert [o["spec"].get("type") for (kind, _), o in rendered.items() if kind == "Service"] == [None] * 3
    (private,) = rendered["NetworkPolicy", "dpk-private"]["spec"]["podSelector"]["matchExpressions"]
    assert {"webserver", "location", "postgresql", "ray"} == set(private["values"])


def test_ray_asks_for_a_token_and_run_pods_get_it_from_its_secret():
    launcher = pytest.importorskip("dagster_k8s.job", reason="needs the extra k8s")
    rendered = objects(S3 | {"runtime": {"type": "kuberay"}})
    assert_ray_asks_for_a_token(rendered["RayCluster", "dpk-ray"]["spec"])
    instance = yaml.safe_load(rendered["ConfigMap", "dpk-dagster"]["data"]["dagster.yaml"])
    run_pod = launcher.UserDefinedDagsterK8sConfig.from_dict(
        instance["run_launcher"]["config"]["run_k8s_config"]
    )
    variables = {variable.pop("name"): variable for variable in run_pod.container_config["env"]}
    secret = {"name": "dpk-ray", "key": "auth_token"}
    assert variables["RAY_AUTH_TOKEN"] == {"value_from": {"secret_key_ref": secret}}
    assert instance["telemetry"] == {"enabled": False}


def test_users_text_arrives_as_it_was_written():
    text = 'steps:\n\t- {{ .Values }} $(HOME) <数据> "😀"\r\n\n'
    options = {"filter.criteria_list": ["a <= 1 AND b != '{{ x }}'"], "pack.length": 2_000_000}
    recipes = {"files": {"my.recipe.yml": text}, "options": options}
    rendered = objects(S3 | {"recipes": recipes, "env": {"LIMIT": 10_000_000}, "clamav": {"enabled": True}})
    assert rendered["ConfigMap", "dpk-recipes"]["data"] == {"my.recipe.yml": text}
    settings = rendered["ConfigMap", "dpk-settings"]["data"]
    assert json.loads(settings["DPK_OPTIONS"]) == options | {"malware.host": "dpk-clamav.default.svc"}
    assert (settings["DPK_RECIPE"], settings["LIMIT"]) == ("/etc/dpk/recipes", "10000000")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "Say where the data is"),
        ({"storage": {"input": "s3://bucket/in"}}, "Say where the data is"),
        ({"storage": {"data": "/data"}}, "neither on S3 nor on storage.volume"),
        ({"storage": {"output": "/database", "volume": {"claim": "a"}}}, "/database is neither"),
        (S3 | {"runtime": {"type": "ray"}}, "need runtime.address"),
        (S3 | {"runtime": {"address": "ray://head:10001"}}, "the others take none"),
        (S3 | {"runtime": {"type": "dask"}}, "must be one of"),
        (S3 | {"runtime": {"type": "kuberay"}, "kuberay": {"minWorkers": 11}}, "above kuberay.maxWorkers"),
        (S3 | {"postgresql": {"host": "db"}}, "set postgresql.passwordSecret"),
        (S3 | {"postgresql": {"password": "plain"}}, "'password' not allowed"),
        (S3 | {"env": {"AWS_SECRET_ACCESS_KEY": "plain"}}, "Put it in a Secret"),
        (S3 | {"recipes": {"options": {"tokenization.hf_token": "plain"}}}, "Put it in a Secret"),
        (S3 | {"recipes": {"options": {"lang_id": {"model_credential": "plain"}}}}, "Put it in a Secret"),
        (S3 | {"ingress": {"enabled": True}}, "set ingress.host"),
    ],
)
def test_wrong_values_are_refused(values, message):
    rendered = render(values)
    assert rendered.returncode and message in rendered.stderr
    assert "plain" not in rendered.stderr
