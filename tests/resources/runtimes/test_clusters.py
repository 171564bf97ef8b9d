"""Joins a two-node Ray cluster and a Spark standalone master, whose workers reach a real S3 server."""

import json
import os
import shutil
import signal
from dataclasses import replace

import pytest

from dpk_assets import RayRuntime, SparkRuntime, UsageError
from dpk_assets.recipe.bound import bind
from resources.runtimes.base import Needs
from tests.pipeline_kit import build, dataset, dpk, rows, write_texts
from tests.resources.runtimes.clusters import QUICK_JVM, SPARK_ON_LOOPBACK, ray_cluster, spark_cluster
from tests.resources.runtimes.runtime_kit import PROBES, build_on, materialize, shared, write_prose

pytestmark = pytest.mark.slow


class OnACluster:
    def test_from_s3_to_s3_with_a_file_that_only_the_driver_had(self, runtime, bucket, tmp_path):
        own_file = shutil.copy(PROBES, tmp_path)
        recipe = {"steps": ["documents", "ededup", "fdedup", f"{own_file}:FirstOfItsLength", "profiler"]}
        build(recipe, write_prose(tmp_path / "in"), tmp_path / "expected")
        binding = bind(recipe, bucket.upload(tmp_path / "in", "in"), f"{bucket.url}/out")
        os.remove(own_file)
        materialize(replace(binding, runtime=runtime))
        assert dataset(bucket.download("out", tmp_path / "out")) == dataset(tmp_path / "expected")

    @pytest.mark.parametrize("role", ["input", "output"])
    def test_a_folder_that_workers_cannot_see_is_reported_first(self, runtime, role, tmp_path, monkeypatch):
        folders = {"input": write_prose(tmp_path / "input"), "output": tmp_path / "output"}
        # As on a machine's own disk, this path leads to another place for each process.
        monkeypatch.chdir(tmp_path)
        folders[role] = f"/proc/self/cwd/{role}"
        with pytest.raises(
            UsageError, match=f"The worker on .* cannot see the {role} folder {folders[role]}"
        ):
            build_on(runtime, "noop", **folders)
        assert not (tmp_path / "output/documents").exists()

    def test_a_worker_with_other_code_is_reported_first(self, runtime, tmp_path, monkeypatch):
        monkeypatch.setattr("resources.preflight.installation", lambda: "dpk-assets 99")
        with pytest.raises(UsageError, match=r"has dpk-assets \d.*, but the driver has dpk-assets 99"):
            build_on(runtime, "noop", write_prose(tmp_path / "in"), tmp_path / "out")
        assert not (tmp_path / "out/documents").exists()

    def lose_a_node(self, runtime, tmp_path):
        steps = ["documents", {f"{PROBES}:LosesItsNode": {"marker": str(tmp_path / "lost"), "as": "last"}}]
        build_on(runtime, {"steps": steps}, write_prose(tmp_path / "in"), tmp_path / "out")
        assert (tmp_path / "lost").exists()
        assert rows(tmp_path / "out", "last") == rows(tmp_path / "out", "documents")


class TestRay(OnACluster):
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, tmp_path_factory, s3_server):
        with ray_cluster(tmp_path_factory.mktemp("ray"), s3_server.environment) as started:
            yield started

    @pytest.fixture
    def runtime(self, cluster):
        with shared(RayRuntime(address=cluster.address)) as joined:
            yield joined

    def test_one_node_with_another_version_is_reported_first(self, cluster, runtime, tmp_path):
        (release := cluster.packages / "dpk_assets-0.0.1.dist-info").mkdir()
        (release / "METADATA").write_text("Name: dpk-assets\nVersion: 0.0.1\n")
        try:
            with pytest.raises(UsageError, match=r"has dpk-assets 0\.0\.1 "):
                build_on(runtime, "noop", write_prose(tmp_path / "in"), tmp_path / "out")
        finally:
            shutil.rmtree(release)

    def test_a_step_gets_what_it_asks_for_or_gives_up(self, runtime, tmp_path, monkeypatch):
        write_texts(tmp_path / "in/a.jsonl", ["text"])
        steps = ["documents", {f"{PROBES}:Reserved": {"num_cpus": 0.5, "num_gpus": 1, "memory": "100MB"}}]
        build_on(runtime, {"steps": steps}, tmp_path / "in", tmp_path / "out")
        (row,) = rows(tmp_path / "out", "reserved").to_pylist()
        assert (row["cpus"], row["gpus"]) == (0.5, "0")

        monkeypatch.setattr("resources.runtimes.remote.PATIENCE_SECONDS", 2)
        ((_, failure),) = runtime.map(str, ["task"], Needs(memory=9 * 10**12))
        assert "offered no node with 1 CPU and 9000 GB of memory free" in failure.message

    def join(self, cluster, address, folder):
        write_texts(folder / "in/a.jsonl", ["text"])
        steps = ["documents", {f"{PROBES}:Reserved": {"num_gpus": 1}}]
        (folder / "recipe.yaml").write_text(json.dumps({"steps": steps}))
        call = [
            "run",
            "recipe.yaml",
            "-i",
            "in",
            "-o",
            "out",
            "--json",
            "--runtime=ray",
            "--address",
            address,
        ]
        return dpk(*call, cwd=folder, env=os.environ | cluster.environment)

    def test_the_command_joins_the_cluster_of_its_machine(self, cluster, tmp_path):
        done = self.join(cluster, "auto", tmp_path)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["errors"] == []
        assert done.stderr.split()[0] == "step", done.stderr
        assert rows(tmp_path / "out", "reserved")["gpus"].to_pylist() == ["0"]

    def test_a_client_joins_although_its_first_server_dies(self, cluster, tmp_path):
        (cluster.doom / "first").touch()
        done = self.join(cluster, cluster.client_address, tmp_path)
        assert done.returncode == 0, done.stderr
        assert not any(cluster.doom.iterdir())
        assert json.loads(done.stdout)["errors"] == []
        assert rows(tmp_path / "out", "reserved")["gpus"].to_pylist() == ["0"]

    def test_the_run_outlives_a_node(self, runtime, tmp_path):
        """It comes last, as the node stays dead."""
        self.lose_a_node(runtime, tmp_path)


class TestSpark(OnACluster):
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, tmp_path_factory, s3_server):
        with spark_cluster(tmp_path_factory.mktemp("spark"), s3_server.environment) as started:
            yield started

    @pytest.fixture(scope="class")
    @classmethod
    def runtime(cls, cluster, tmp_path_factory):
        """With no address: Spark's own configuration names the master."""
        configuration = tmp_path_factory.mktemp("conf")
        (configuration / "spark-defaults.conf").write_text(f"spark.master {cluster[0]}\n")
        settings = {
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.executor.memory": "600m",
            "spark.executorEnv.USERS_OWN": "setting",
            **{f"spark.{role}.extraJavaOptions": QUICK_JVM for role in ("driver", "executor")},
        }
        with (
            pytest.MonkeyPatch.context() as patch,
            shared(SparkRuntime(spark_config=settings)) as joined,
        ):
            for name, value in SPARK_ON_LOOPBACK.items():
                patch.setenv(name, value)
            patch.setenv("SPARK_CONF_DIR", str(configuration))
            yield joined

    def test_users_settings_reach_the_workers(self, runtime):
        runtime.start()
        found = dict(runtime.map(os.getenv, ["USERS_OWN", "TEST_NODE"], Needs()))
        assert found == {0: "setting", 1: "second"}

    def test_the_run_outlives_an_executor(self, runtime, tmp_path):
        self.lose_a_node(runtime, tmp_path)

    def test_tasks_fail_rather_than_wait_for_ever_for_a_worker(self, cluster, runtime, monkeypatch):
        """It comes last, as the worker stays dead."""
        runtime.start()
        os.killpg(cluster[1].pid, signal.SIGKILL)
        monkeypatch.setattr("resources.runtimes.remote.PATIENCE_SECONDS", 2)
        ((_, failure),) = runtime.map(str, ["task"], Needs())
        assert "offered no free executor" in failure.message
