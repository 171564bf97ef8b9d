"""`dpk run --runtime ray|spark`, as a user starts and stops it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address
from tempfile import TemporaryDirectory

import psutil
import pytest

from dpk_assets import Pipeline, RayRuntime, UsageError
from tests.dagster_kit import PROGRAMS, dagster_dev
from tests.homeless import without_a_home
from tests.pipeline_kit import dpk, rows, write_texts
from tests.resources.runtimes.clusters import answers_without_a_token
from tests.resources.runtimes.runtime_kit import PROBES, TROUBLED, alive, write_troubled
from tests.servers import free_ports, wait_until

on_both = pytest.mark.parametrize("runtime", ["ray", "spark"])


def is_loopback(address):
    return ip_address(address.ip.removeprefix("::ffff:")).is_loopback


def assert_ray_is_closed(processes):
    (raylet,) = [process for process in processes if process.name() == "raylet"]
    (address,) = [word.partition("=")[2] for word in raylet.cmdline() if word.startswith("--gcs-address=")]
    assert not answers_without_a_token(address)


@pytest.mark.slow
@on_both
def test_a_first_run_prints_only_its_summary_and_needs_no_home_folder(runtime, tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["text"])
    (tmp_path / "recipe.yaml").write_text(json.dumps({"steps": ["documents", f"{TROUBLED}:Threads"]}))
    (tmp_path / "transforms.py").write_text("raise SystemExit('the working directory must not count')")
    call = ["run", "recipe.yaml", "-i", "in", "-o", "out", "--json", "--runtime", runtime, "--workers", 1]
    # Pytest's own folder is too long a path for Ray's sockets.
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        environment = without_a_home(temporary) | {"DPK_HISTORY": str(tmp_path / "history")}
        done = dpk(*call, cwd=tmp_path, env=environment)

    assert done.returncode == 0, done.stderr
    assert [step["rows_out"] for step in json.loads(done.stdout)["steps"]] == [1, 1]
    lines = [line.split()[0] for line in done.stderr.splitlines() if line.strip(" ─")]
    assert lines == ["step", "documents", "threads", "Result:", "What"], done.stderr


@pytest.mark.slow
@on_both
@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_it_stays_on_loopback_and_leaves_no_process_when_stopped(runtime, how, tmp_path):
    recipe = write_troubled(tmp_path)
    (tmp_path / "switch").write_text("hang")
    call = [PROGRAMS / "dpk", "run", recipe, "-i", "in", "-o", "out", "--runtime", runtime, "--workers", "1"]
    run = subprocess.Popen(call, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    family = [psutil.Process(run.pid)]
    try:
        wait_until(lambda: (tmp_path / "switch.reached").exists() or run.poll(), "the step to hang", 240)
        family += family[0].children(recursive=True)
        sockets = [socket for process in alive(family) for socket in process.net_connections()]
        assert sockets and all(is_loopback(end) for s in sockets for end in (s.laddr, s.raddr) if end)
        # Ray's API server is what asks the clouds' metadata addresses.
        assert not [process for process in alive(family) if "dashboard.py" in " ".join(process.cmdline())]

        if runtime == "ray":
            assert_ray_is_closed(alive(family))

        # After a kill, Ray's two idle agents spend a while trying to report it, and then end by themselves.
        lingering = {p for p in alive(family) if how == "kill" and p.cmdline()[0].endswith("Agent")}
        os.killpg(run.pid, signal.SIGINT) if how == "ctrl-c" else run.kill()
        stderr = run.communicate(timeout=60)[1]
        wait_until(lambda: not alive({*family} - lingering), "every process to end", 30)
        if how == "ctrl-c":
            assert (run.returncode, stderr.strip()) == (130, "dpk: Interrupted. Finished shards are kept.")
    finally:
        for process in alive(family):
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.slow
@pytest.mark.parametrize(("runtime", "launcher"), [("ray", "raylet"), ("spark", "java")])
def test_a_run_that_dagster_dev_launches_on_s3(runtime, launcher, bucket, tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["one", "one", "two"])
    recipe = tmp_path / "own.yaml"
    recipe.write_text(json.dumps({"name": "own", "steps": ["documents", "ededup", f"{PROBES}:Model"]}))
    folders = {"DPK_INPUT": bucket.upload(tmp_path / "in", "in"), "DPK_OUTPUT": f"{bucket.url}/out"}
    with dagster_dev(tmp_path, DPK_RECIPE=recipe, DPK_RUNTIME=runtime, DPK_WORKERS=1, **folders) as ui:
        ui.wait_for("own_build")
        assert ui.up_to_date("own/model")[0] == "SUCCEEDED"

    found = rows(bucket.download("out", tmp_path / "out"), "model").to_pydict()
    assert found["contents"] == ["one", "two"]
    assert launcher in found["launcher"][0].split()


@pytest.mark.slow
def test_a_private_ray_that_fails_half_way_is_tried_again_and_leaves_nothing(monkeypatch):
    monkeypatch.setattr("resources.runtimes.ray_session.START_TRIES", 2)
    before, half_started = psutil.Process().children(), []

    def fail(node):
        half_started.append({*psutil.Process().children()} - {*before})
        raise RuntimeError("no raylet")

    monkeypatch.setattr("ray._private.node.Node.start_ray_processes", fail)
    with pytest.raises(UsageError, match=r"Ray did not start .*: no raylet"):
        RayRuntime().executor().start()
    assert len(half_started) == 2 and all(half_started)
    wait_until(lambda: not alive(set.union(*half_started)), "its processes to end", 30)


def refusal(tmp_path, runtime):
    write_texts(tmp_path / "in/a.jsonl", ["text"])
    with pytest.raises(UsageError) as caught:
        Pipeline.from_recipe(
            "noop", input=tmp_path / "in", output=tmp_path / "out", runtime=runtime
        ).materialize()
    assert not (tmp_path / "out").exists() and "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("runtime", "module"), [("ray", "ray"), ("spark", "pyspark"), ("spark", "dagster_pyspark")]
)
def test_a_missing_extra_is_refused_before_any_work(runtime, module, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{runtime}]"' in refusal(tmp_path, runtime)


@pytest.mark.parametrize("variable", ["PATH", "JAVA_HOME"])
def test_a_missing_java_is_refused_before_any_work(variable, tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    assert "needs Java 17" in refusal(tmp_path, "spark")


@pytest.mark.slow
@pytest.mark.parametrize(("runtime", "scheme"), [("ray", ""), ("spark", "spark://")])
def test_a_cluster_that_is_not_there_is_one_line(runtime, scheme, tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["text"])
    address = f"{scheme}127.0.0.1:{free_ports(1)[0]}"
    done = dpk(
        "run", "noop", "-i", "in", "-o", "out", "--runtime", runtime, "--address", address, cwd=tmp_path
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "Cannot reach" in line and address in line
