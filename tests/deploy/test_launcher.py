"""The chart's pods as local processes, from a new input to its tokens."""

import json
import sys
import urllib.request
from contextlib import ExitStack

import pytest
import yaml

from tests.deploy.cluster_kit import local_pod, run, running_postgres
from tests.pipeline_kit import build, dataset, rows, write_zip
from tests.servers import free_ports, listening, server, wait_until
from tests.transform_kit import ROOT

pytestmark = pytest.mark.slow

PASSWORD = "p@ss/word: 100%"
FILES = {
    "repos.yaml": "steps: [code2parquet, ededup, ./capitals.py:Capitals, tokenization]",
    "capitals.py": (ROOT / "examples/own_transform/capitals.py").read_text(),
}
LAUNCH = """
mutation ($tags: [ExecutionTag!]) {
  launchRun(executionParams: {
    selector: {repositoryLocationName: "dpk_assets", repositoryName: "__repository__", jobName: "repos_build"}
    executionMetadata: {tags: $tags}
  }) { ... on LaunchRunSuccess { run { id } } }
}
"""
# What run monitoring and the UI ask of the launcher. Neither does so for a run whose pod has not started.
WATCH_AND_STOP = """
import sys, dagster
instance = dagster.DagsterInstance.get()
launcher, run = instance.run_launcher, instance.get_run_by_id(sys.argv[1])
assert "Debug information for job" in launcher.get_run_worker_debug_info(run)
print(launcher.check_run_worker_health(run).status.name, launcher.terminate(run.run_id))
"""


class Release:
    """The chart's three Deployments, running here with its service account's token."""

    def __init__(self, cluster, folder, stack):
        self.cluster, self.folder, self.seen = cluster, folder, set()
        location, self.port = free_ports(2)
        self.kubeconfig = cluster.account_kubeconfig(folder / "kubeconfig", "dpk-launcher")
        account = f"    load_incluster_config: false\n    kubeconfig_file: {self.kubeconfig}\n"
        self.edits = {
            "0.0.0.0": "127.0.0.1",
            "/tmp/dagster": f"{folder}/artifacts",
            "host: dpk-location, port: 4000": f"host: 127.0.0.1, port: {location}",
            "    job_namespace:": f"{account}    job_namespace:",
        }
        self.pods = {}
        for name, port in {"location": location, "webserver": self.port, "daemon": None}.items():
            pod = self.pods[name] = self.local(cluster.get("deployment", f"dpk-{name}"))
            command = [str(port) if word in ("3000", "4000") else word for word in pod.command]
            stack.enter_context(
                server(
                    command,
                    folder / f"{name}.log",
                    lambda port=port: port is None or listening(port),
                    env=pod.environment,
                    cwd=folder,
                )
            )

    def local(self, owner):
        # A Job's argument holds the daemon's settings, which have been edited already.
        edits = {} if owner["kind"] == "Job" else self.edits
        return local_pod(self.cluster, owner, self.folder / "root", edits)

    def graphql(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        url = f"http://127.0.0.1:{self.port}/graphql"
        with urllib.request.urlopen(
            urllib.request.Request(url, body, {"Content-Type": "application/json"})
        ) as answer:
            return json.load(answer)["data"]

    def statuses(self):
        runs = self.graphql("{ runsOrError { ... on Runs { results { id status } } } }")
        return {found["id"]: found["status"] for found in runs["runsOrError"]["results"]}

    def next_job(self):
        def new():
            return [
                job for job in self.cluster.get("jobs")["items"] if job["metadata"]["name"] not in self.seen
            ]

        job = wait_until(new, f"a Job (see {self.folder}/daemon.log)", seconds=240, pause=2)[0]
        self.seen.add(job["metadata"]["name"])
        return job

    def execute(self, job):
        self.cluster.admit_pods([job])
        pod = self.local(job)
        # A run pod has no token, and must not need one.
        hidden = self.kubeconfig.rename(self.folder / "hidden")
        run(*pod.command, env=pod.environment, cwd=self.folder)
        hidden.rename(self.kubeconfig)
        assert self.statuses()[job["metadata"]["labels"]["dagster/run-id"]] == "SUCCESS"


def test_a_new_input_becomes_jobs_whose_commands_give_the_tokens(cluster, bucket, s3_server, tmp_path):
    write_zip(tmp_path / "in/one.zip", {"a.py": "print('Hello')\n", "b.py": "X = 1\n"})
    write_zip(tmp_path / "in/two.zip", {"copy.py": "X = 1\n", "c.md": "# A Title\n"})
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    build(tmp_path / "repos.yaml", tmp_path / "in", tmp_path / "expected")
    bucket.upload(tmp_path / "in", "repos/input")
    cluster.create_secret("database", {"postgresql-password": PASSWORD})
    cluster.create_secret("s3", s3_server.environment)

    with ExitStack() as stack:
        port = stack.enter_context(running_postgres("dagster", PASSWORD))
        database = {"host": "127.0.0.1", "port": port, "database": "postgres", "passwordSecret": "database"}
        cluster.install(
            {
                "recipes": {"files": FILES},
                "storage": {"data": bucket.url},
                "secrets": ["s3"],
                "postgresql": database,
            }
        )
        release = Release(cluster, tmp_path, stack)

        job = release.next_job()
        release.execute(job)
        if not bucket.keys("repos/output/tokenization/"):  # On the hour, the schedule does it all at once.
            release.execute(release.next_job())

        built = bucket.download("repos/output", tmp_path / "built")
        assert len(rows(built, "tokenization")) == 3
        assert dataset(built) == dataset(tmp_path / "expected")
        pod = job["spec"]["template"]["spec"]
        assert (pod["serviceAccountName"], pod["automountServiceAccountToken"]) == ("dpk-worker", False)
        assert pod["containers"][0]["image"] == "dpk-assets:0.1.0"
        for secret in (PASSWORD, s3_server.environment["AWS_SECRET_ACCESS_KEY"]):
            assert secret not in json.dumps(cluster.get("jobs,configmaps,deployments"))
        check_probes(release)
        check_tags_and_termination(release)

    # ConfigMaps are mounted read-only.
    mounted = {path.name for path in (tmp_path / "root").rglob("*") if path.is_file()}
    assert mounted == {"dagster.yaml", "workspace.yaml", *FILES}
    assert "Forbidden" not in (tmp_path / "daemon.log").read_text()


def check_probes(release):
    import grpc
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    location, webserver, daemon = release.pods.values()
    workspace = yaml.safe_load((location.root / "etc/dagster/workspace.yaml").read_text())
    with grpc.insecure_channel("{host}:{port}".format(**workspace["load_from"][0]["grpc_server"])) as channel:
        request = health_pb2.HealthCheckRequest(
            service=location.container["livenessProbe"]["grpc"]["service"]
        )
        assert (
            health_pb2_grpc.HealthStub(channel).Check(request).status
            == health_pb2.HealthCheckResponse.SERVING
        )
    path = webserver.container["livenessProbe"]["httpGet"]["path"]
    with urllib.request.urlopen(f"http://127.0.0.1:{release.port}{path}") as answer:
        assert "dagster_version" in json.load(answer)
    run(*daemon.container["livenessProbe"]["exec"]["command"], env=daemon.environment)


def check_tags_and_termination(release):
    def launch(config):
        tags = [{"key": "dagster-k8s/config", "value": json.dumps(config)}]
        return release.graphql(LAUNCH, tags=tags)["launchRun"]["run"]["id"]

    def jobs(run_id):
        return release.cluster.get("jobs", "--selector", f"dagster/run-id={run_id}")["items"]

    refused = launch({"container_config": {"image": "another"}})
    larger = launch({"container_config": {"resources": {"limits": {"memory": "64Gi"}}}})
    (job,) = wait_until(lambda: jobs(larger), "the Job of a run from the UI", pause=1)
    assert job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"] == "64Gi"
    wait_until(
        lambda: release.statuses()[refused] == "FAILURE", "the run with another image to fail", pause=1
    )
    assert not jobs(refused)

    # As the Job controller would.
    started = json.dumps({"status": {"startTime": job["metadata"]["creationTimestamp"]}})
    release.cluster.kubectl(
        "patch", "job", job["metadata"]["name"], "--subresource=status", "--type=merge", "-p", started
    )
    stopped = run(sys.executable, "-c", WATCH_AND_STOP, larger, env=release.pods["webserver"].environment)
    assert stopped.stdout.split() == ["RUNNING", "True"]
    # No garbage collector is here to finish the deletion.
    assert all("deletionTimestamp" in job["metadata"] for job in jobs(larger))
