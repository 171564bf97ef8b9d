"""`dpk kfp`, and what it compiles under KFP's local runner."""

import base64
import gzip
import json
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from click.testing import CliRunner

from dpk_assets.cli.kfp import kfp
from dpk_assets.kubeflow.parcel import pack, unpack
from dpk_assets.recipe.bound import bind
from dpk_assets.recipe.loading import built_in_recipes
from tests.deploy.cluster_kit import assert_ray_asks_for_a_token, outside_kubernetes, run
from tests.pipeline_kit import dataset, dpk, rows, write_texts
from tests.resources.runtimes.clusters import ray_cluster
from tests.servers import free_ports, wait_until
from tests.transform_kit import ROOT
from transforms.errors import UsageError

pytest.importorskip("kfp.kubernetes", reason="needs the extra kfp")

CAPITALS = ROOT / "examples/own_transform/capitals.py"
ON_S3 = ["-i", "s3://bucket/in", "-o", "s3://bucket/out"]
LOCAL_RUNNER = """
import json, sys
from kfp import components, local

local.init(local.SubprocessRunner(use_venv=False))
components.load_component_from_text(sys.stdin.read())(**json.loads(sys.argv[1]))
"""


def compiled(*arguments):
    result = CliRunner().invoke(
        kfp, ["--image=dpk:1", *map(str, arguments)], standalone_mode=False, catch_exceptions=False
    )
    return result.stdout, result.stderr


def run_locally(pipeline, folder, variables=(), **parameters):
    environment = outside_kubernetes() | dict(variables)
    command = [sys.executable, "-c", LOCAL_RUNNER, json.dumps(parameters, default=str)]
    return run(*command, input=pipeline, cwd=folder, env=environment, check=False)


def constant(task, name):
    return task["inputs"]["parameters"][name]["runtimeValue"]["constant"]


@pytest.mark.parametrize("recipe", [*built_in_recipes(), "ededup"])
def test_a_recipe_becomes_one_chain_of_uncached_tasks(recipe):
    text, warnings = compiled(recipe, *ON_S3, "--runtime=ray", "--address=ray://head:10001")
    tasks = next(yaml.safe_load_all(text))["root"]["dag"]["tasks"]
    chain, last = [], None
    for _ in tasks:
        (last,) = [key for key, task in tasks.items() if task.get("dependentTasks", [None]) == [last]]
        chain.append(tasks[last])
    assert [constant(task, "name") for task in chain] == [step.name for step in bind(recipe, "i", "o").steps]
    assert {constant(task, "address") for task in chain} == {"ray://head:10001"}
    assert not any(task["cachingOptions"].get("enableCache") for task in chain)
    assert "pip install" not in text and not warnings


@pytest.mark.parametrize("recipe", [*built_in_recipes(), "own", "data_juicer"])
def test_a_parcel_gives_the_same_steps_elsewhere(recipe, tmp_path):
    if recipe == "own":
        recipe = ROOT / "examples/own_transform/recipe.yaml"
    elif recipe == "data_juicer":
        recipe = {"process": [{"text_length_filter": {"min_len": 3}}], "export_path": "a/b.jsonl"}
    here = bind(recipe, "i", "o")
    there = bind(unpack(pack(here), tmp_path), here.inputs.get(""), "o")
    assert (there.name, there.inputs) == (here.name, here.inputs)
    assert [(s.name, s.parent, s.identity) for s in there.steps] == [
        (s.name, s.parent, s.identity) for s in here.steps
    ]


def test_secrets_and_volumes_are_references_and_other_local_paths_get_a_warning(tmp_path):
    (tmp_path / "words").mkdir()
    text, warnings = compiled(
        *("flagged_words_filter", "-i", "/data/in", "-o", "/database", "--volume=datasets:/data"),
        *("--secret=s3:KEY,OTHER", f"--set=flagged_words_filter.flagged_words_dir={tmp_path}/words"),
    )
    _, platform = yaml.safe_load_all(text)
    executors = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values()
    assert len(executors) == 2
    for executor in executors:
        assert [(m["constant"], m["mountPath"]) for m in executor["pvcMount"]] == [("datasets", "/data")]
        assert [(s["secretName"], s["keyToEnv"][0]["envVar"]) for s in executor["secretAsEnv"]] == [
            ("s3", "KEY"),
            ("s3", "OTHER"),
        ]
    assert [line.split(" is ")[0] for line in warnings.splitlines()] == [
        "The output",
        "flagged_words_filter.flagged_words_dir",
    ]


def test_no_secret_option_is_compiled_but_an_address_is(tmp_path):
    (tmp_path / "own.py").write_text(
        "from pydantic import SecretStr\nfrom dpk_assets import Mapper\n"
        "class Own(Mapper):\n    operational = frozenset({'key'})\n    key: str = ''\n"
        "    other: SecretStr | None = None\n    def rewrite(self, batch, context): ...\n"
    )
    own = f"{tmp_path}/own.py:Own"
    for recipe, option in [
        ("code", "tokenization.hf_token"),
        ("noop", "noop.pwd"),
        (own, "own.key"),
        (own, "own.other"),
    ]:
        with pytest.raises(UsageError, match=f"{option} may be a secret") as refusal:
            compiled(recipe, *ON_S3, f"--set={option}=hunter2")
        assert "hunter2" not in str(refusal.value)
    parcel = pack(bind("malware", "i", "o", options={"malware.host": "clamav"}))
    assert b"clamav" in gzip.decompress(base64.b64decode(parcel))


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("api_key", "hunter2"),
        ("settings", {"headers": [{"Authorization": "Bearer hunter2"}]}),
        ("settings", {"clientSecret": "hunter2"}),
        ("settings", {"rating_key": "hunter2" * 3}),
        ("url", "postgresql://me:hunter2@db/table"),
        ("url", "https://store.example.com/model?X-Amz-Signature=hunter2"),
    ],
)
def test_a_secret_that_is_not_declared_is_not_compiled_either(option, value, tmp_path):
    (tmp_path / "own.py").write_text(
        "from dpk_assets import Mapper\n"
        "class Own(Mapper):\n    api_key: str = ''\n    url: str = ''\n    settings: dict = {}\n"
        "    def rewrite(self, batch, context): ...\n"
    )
    call = [f"{tmp_path}/own.py:Own", *ON_S3]
    with pytest.raises(UsageError, match=f"own.{option} may be a secret") as refusal:
        compiled(*call, f"--set=own.{option}={json.dumps(value)}")
    assert "hunter2" not in str(refusal.value)
    harmless = {"eos_token": "</s>", "text_key": "text", "url": "https://example.com/a@b?page=1"}
    assert compiled(*call, f"--set=own.settings={json.dumps(harmless)}")[0]


@pytest.mark.parametrize(
    "text", ["a\nb: [", "\x1b]0;title\x07", "\r\x85\u2028\ufffe\x7f", "\n---\n'\"#数据😀"]
)
def test_any_description_and_path_stay_text(text, tmp_path):
    (tmp_path / "recipe.yaml").write_text(
        yaml.safe_dump({"description": f"<{text}>", "steps": ["documents"]})
    )
    printed, _ = compiled(tmp_path / "recipe.yaml", "-i", f"/data/i{text}", "-o", "s3://bucket/o")
    (pipeline,) = yaml.safe_load_all(printed)
    parameters = pipeline["root"]["inputDefinitions"]["parameters"]
    assert [p["defaultValue"] for p in parameters.values()] == [f"/data/i{text}", "s3://bucket/o"]
    assert pipeline["pipelineInfo"]["description"] == f"<{text}>"
    assert all(line.isprintable() for line in printed.split("\n"))


@pytest.mark.parametrize("name", ["_", "_Private_", "9"])
def test_any_name_and_half_a_character_in_the_description_compile(name, tmp_path):
    recipe = {"name": name, "description": "\ud83d", "steps": ["documents"]}
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    (pipeline,) = yaml.safe_load_all(compiled(tmp_path / "recipe.yaml", *ON_S3)[0])
    assert re.fullmatch("[a-z0-9][a-z0-9-]*", pipeline["pipelineInfo"]["name"])


def test_each_step_gets_the_token_of_the_runs_raycluster_from_its_secret():
    pipeline, platform = yaml.safe_load_all(compiled("ededup", *ON_S3, "--ray-cluster=2")[0])
    tasks = pipeline["components"]["comp-exit-handler-1"]["dag"]["tasks"]
    assert_ray_asks_for_a_token(json.loads(constant(tasks.pop("create-ray-cluster"), "spec")))
    executors = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    assert len(tasks) == 2
    for name, task in tasks.items():
        (secret,) = executors[f"exec-{name}"]["secretAsEnv"]
        assert secret["keyToEnv"] == [{"secretKey": "auth_token", "envVar": "RAY_AUTH_TOKEN"}]
        source = {"producerTask": "create-ray-cluster", "outputParameterKey": "secret"}
        assert secret["secretNameParameter"] == {"taskOutputParameter": source}
        assert "create-ray-cluster" in task["dependentTasks"]


def test_a_recipe_too_large_for_an_argument_is_refused(tmp_path):
    (tmp_path / "large.py").write_text(f"{CAPITALS.read_text()}\n# {os.urandom(100_000).hex()}\n")
    with pytest.raises(UsageError, match="Install the transforms in the image"):
        compiled(f"{tmp_path}/large.py:Capitals", *ON_S3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ray-cluster=2", "--runtime=spark"], "no --address or other runtime"),
        (["--ray-cluster=2", "--address=ray://head"], "no --address or other runtime"),
        (["--secret=KEY=hunter2"], "must look like s3:AWS"),
        (["--volume=/data"], "must look like datasets:/data"),
        (["--volume=a:/data", "--volume=b:/data"], "a claim and a path of its own"),
        (["--runtime=ray", "--address=ray://me:hunter2@head"], "--address may hold a secret"),
        (["--runtime=ray", "--address=ray://head?token=hunter2"], "--address may hold a secret"),
        (["-o", "/data/\udcff"], "is not UTF-8"),
        (["--volume=a:/data/\udcff"], "is not UTF-8"),
        (["--memory=8GB"], "must look like 8Gi"),
    ],
)
def test_wrong_flags_are_refused(flags, message):
    with pytest.raises(Exception, match=message) as refusal:
        compiled("code", *ON_S3[: 2 if "-o" in flags else None], *flags)
    assert refusal.typename in ("UsageError", "BadParameter") and "hunter2" not in str(refusal.value)


@pytest.mark.slow
def test_the_local_runner_gives_the_rows_of_dpk_run(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["Some text", "{{$.x}} python3", "Some text"])
    write_texts(tmp_path / "in/b.jsonl", ["SHOUTING", "More words"])
    (tmp_path / "in/cut.parquet").write_bytes(b"PAR1")
    (project := tmp_path / "project").mkdir()
    shutil.copy(CAPITALS, project)
    criteria = ["capitals < 0.5", "contents != '{{$.x}} python3'"]
    steps = ["documents", "./capitals.py:Capitals", {"filter": {"criteria_list": criteria}}, "ededup"]
    (project / "recipe.yaml").write_text(json.dumps({"steps": steps}))
    call = [project / "recipe.yaml", "-i", tmp_path / "in", "-o", tmp_path / "expected", "--workers=1"]
    assert dpk("run", *call).returncode == 1
    pipeline = dpk("kfp", *call, "--image=dpk:1").stdout
    shutil.rmtree(project)

    done = run_locally(pipeline, tmp_path, output=tmp_path / "out")

    # The malformed input stops no step, and fails the last task as it does `dpk run`.
    assert done.returncode and "step-4" in done.stderr.splitlines()[-1], done.stdout + done.stderr
    assert "cut.parquet" in done.stdout
    assert rows(tmp_path / "out", "ededup")["contents"].to_pylist() == ["Some text", "More words"]
    assert dataset(tmp_path / "out") == dataset(tmp_path / "expected")


@pytest.fixture
def runner_account(cluster, kuberay, tmp_path):
    """The kubeconfig of KFP's service account, with the rights that deploy/kubeflow gives it."""
    cluster.kubectl("create", "serviceaccount", "pipeline-runner")
    cluster.kubectl("apply", "--filename", ROOT / "deploy/kubeflow/rbac.yaml")
    return cluster.account_kubeconfig(tmp_path / "kubeconfig", "pipeline-runner")


def run_as_operator(cluster, port, *arguments):
    """Runs a pipeline. In the operator's place, it says that its RayCluster is at this port."""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_locally, *arguments)
        found = wait_until(
            lambda: cluster.get("rayclusters")["items"] or running.done(), "a RayCluster", pause=1
        )
        assert found is not True, running.result().stdout + running.result().stderr
        ready = {"type": "RayClusterProvisioned", "status": "True", "reason": "Ready", "message": ""}
        status = {
            "conditions": [ready | {"lastTransitionTime": found[0]["metadata"]["creationTimestamp"]}],
            "head": {"serviceName": "127.0.0.1"},
            "endpoints": {"client": str(port)},
        }
        patch = ["--subresource=status", "--type=merge", "--patch", json.dumps({"status": status})]
        cluster.kubectl("patch", "raycluster", found[0]["metadata"]["name"], *patch)
        return found[0], running.result()


@pytest.mark.slow
def test_its_raycluster_does_the_work_and_is_removed(cluster, runner_account, tmp_path, tmp_path_factory):
    pytest.importorskip("ray", reason="needs the extra ray")
    write_texts(tmp_path / "in/a.jsonl", ["one"])
    (tmp_path / "node.py").write_text(
        "import os\nfrom dpk_assets import Mapper\n"
        "class Node(Mapper):\n    operational = frozenset({'key'})\n    key: str = ''\n"
        "    def rewrite(self, batch, context):\n"
        "        return [f\"{os.environ['TEST_NODE']} {self.key}\"] * len(batch)\n"
    )
    call = [f"{tmp_path}/node.py:Node", "-i", tmp_path / "in", "-o", tmp_path / "out"]
    pipeline, _ = compiled(*call, "--ray-cluster=2", "--cpus=1", "--secret=keys:DPK_OPTIONS")
    variables = {"KUBECONFIG": str(runner_account), "DPK_OPTIONS": "{node.key: secret}"}

    with ray_cluster(tmp_path_factory.mktemp("ray"), {}) as ray:
        port = ray.client_address.rpartition(":")[2]
        _, done = run_as_operator(cluster, port, pipeline, tmp_path, ray.environment | variables)

    assert done.returncode == 0, done.stdout + done.stderr
    assert rows(tmp_path / "out", "node")["contents"].to_pylist() in (["head secret"], ["second secret"])
    assert cluster.get("rayclusters")["items"] == []


@pytest.mark.slow
def test_its_raycluster_is_valid_and_is_removed_after_a_failed_step(cluster, runner_account, tmp_path):
    call = ["ededup", "-i", tmp_path / "missing", "-o", tmp_path / "out", "--ray-cluster=2"]
    pipeline, _ = compiled(*call, "--secret=s3:KEY", "--volume=datasets:/data")
    (port,) = free_ports(1)

    created, done = run_as_operator(cluster, port, pipeline, tmp_path, {"KUBECONFIG": str(runner_account)})

    assert done.returncode and re.search(r"dpk: .*/missing", done.stdout), done.stdout + done.stderr
    assert cluster.get("rayclusters")["items"] == []
    assert created["spec"]["workerGroupSpecs"][0]["maxReplicas"] == 2
    # The operator names the token's Secret after the cluster.
    assert f"secret: '{created['metadata']['name']}'" in done.stdout
    _, worker = cluster.admit_pods([created])
    (container,) = worker["spec"]["containers"]
    assert container["volumeMounts"][0]["mountPath"] == "/data"
    assert container["env"][0]["valueFrom"] == {"secretKeyRef": {"name": "s3", "key": "KEY"}}


@pytest.mark.slow
def test_a_missing_operator_or_right_is_named(cluster, runner_account, tmp_path, monkeypatch, capsys):
    from dpk_assets.kubeflow import ray_cluster as tasks
    from dpk_assets.kubeflow.pods import Pods

    spec = tasks.specification(Pods("dpk:1", 1, "1Gi", [], {}), 1)
    monkeypatch.setenv("KUBECONFIG", str(runner_account))
    for _ in range(2):  # The second is a retry, which finds the cluster there.
        with pytest.raises(SystemExit):
            tasks.create("run", spec, patience=0)
        assert "Is the KubeRay operator running?" in capsys.readouterr().err
    assert len(cluster.get("rayclusters")["items"]) == 1
    tasks.remove("run")
    tasks.remove("run")
    assert cluster.get("rayclusters")["items"] == []

    monkeypatch.setenv("KUBECONFIG", str(cluster.account_kubeconfig(tmp_path / "powerless", "default")))
    with pytest.raises(SystemExit):
        tasks.create("run", spec, patience=0)
    assert "Apply deploy/kubeflow/rbac.yaml" in capsys.readouterr().err
