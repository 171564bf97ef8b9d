"""A real `dagster dev`, with its daemon, on loopback."""

import json
import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

from tests.servers import free_ports, server, wait_until
from tests.transform_kit import ROOT

PROGRAMS = Path(sys.executable).parent


@dataclass(frozen=True)
class Ui:
    url: str

    def query(self, text):
        request = Request(
            f"{self.url}/graphql", json.dumps({"query": text}).encode(), {"Content-Type": "application/json"}
        )
        with urlopen(request, timeout=120) as response:
            return json.load(response)["data"]

    def assets(self):
        """Asset key -> group."""
        try:
            nodes = self.query("{ assetNodes { assetKey { path } groupName } }")["assetNodes"]
        except (URLError, ConnectionError):
            return {}
        return {"/".join(node["assetKey"]["path"]): node["groupName"] for node in nodes}

    def runs(self):
        """(job, status), the oldest first."""
        found = self.query("{ runsOrError { ... on Runs { results { jobName status } } } }")
        return [(run["jobName"], run["status"]) for run in reversed(found["runsOrError"]["results"])]

    def has_ticked(self, sensor):
        found = self.query(
            "{ repositoriesOrError { ... on RepositoryConnection { nodes { sensors "
            "{ name sensorState { ticks(limit: 5) { status } } } } } } }"
        )
        sensors = found["repositoriesOrError"]["nodes"][0]["sensors"]
        (ticks,) = (each["sensorState"]["ticks"] for each in sensors if each["name"] == sensor)
        return any(tick["status"] in ("SUCCESS", "SKIPPED") for tick in ticks)

    def wait_for(self, job, count=1, seconds=400):
        """Until that many runs of the job have succeeded. Any failed run fails the test."""

        def succeeded():
            runs = self.runs()
            assert all(status != "FAILURE" for _, status in runs), runs
            return runs.count((job, "SUCCESS")) >= count

        wait_until(succeeded, f"{count} run(s) of {job}", seconds, pause=1)


@contextmanager
def _serving(command, folder, environment, cwd):
    (port,) = free_ports(1)
    ui = Ui(f"http://127.0.0.1:{port}")
    with server(
        [*command, "--port", port], folder / "dagster.log", ui.assets, env=os.environ | environment, cwd=cwd
    ):
        yield ui


def dagster_dev(folder, **variables):
    """`dagster dev` in the repository's root, with these DPK_* variables and its history in `folder`."""
    (home := folder / "dagster-home").mkdir(parents=True)
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    environment = {"DAGSTER_HOME": str(home), **{name: str(value) for name, value in variables.items()}}
    return _serving([PROGRAMS / "dagster", "dev", "--host", "127.0.0.1"], folder, environment, ROOT)


def dpk_dev(folder, *arguments):
    return _serving([PROGRAMS / "dpk", "dev", *arguments], folder, {}, folder)
