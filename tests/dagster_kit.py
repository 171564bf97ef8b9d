"""A real `dagster dev`, with its daemon, on loopback."""

import json
import os
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

from tests.servers import free_ports, server, wait_until
from tests.transform_kit import ROOT

PROGRAMS = Path(sys.executable).parent
# The daemon pauses for 30 s between the runs of a backfill, and has no setting for that.
IMPATIENT = """import sys
if "dagster._daemon" in sys.orig_argv:
    from dagster._daemon import controller
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 2
"""


@dataclass(frozen=True)
class Ui:
    url: str

    def query(self, text, **variables):
        body = json.dumps({"query": text, "variables": variables}).encode()
        with urlopen(
            Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"}), timeout=120
        ) as got:
            answer = json.load(got)
        assert not answer.get("errors"), answer["errors"]
        return answer["data"]

    @cached_property
    def repository(self):
        found = self.query(
            "{ repositoriesOrError { ... on RepositoryConnection { nodes { name location { name } } } } }"
        )
        (node,) = found["repositoriesOrError"]["nodes"]
        return {"repositoryName": node["name"], "repositoryLocationName": node["location"]["name"]}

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

    def _sensor(self, name):
        text = """query($s: SensorSelector!) { sensorOrError(sensorSelector: $s) { ... on Sensor {
            sensorState { id ticks(limit: 5) { status skipReason } } } } }"""
        return self.query(text, s=self.repository | {"sensorName": name})["sensorOrError"]["sensorState"]

    def skip_reasons(self, sensor):
        return " ".join(tick["skipReason"] or "" for tick in self._sensor(sensor)["ticks"])

    def stop_sensor(self, name):
        # Until then the daemon may be entering the sensor's state, and the two would collide.
        wait_until(lambda: self._sensor(name)["ticks"], f"a tick of {name}", 300, pause=1)
        self.query(
            "mutation($id: String) { stopSensor(id: $id) { __typename } }", id=self._sensor(name)["id"]
        )

    def start_sensor(self, name):
        text = "mutation($s: SensorSelector!) { startSensor(sensorSelector: $s) { __typename } }"
        self.query(text, s=self.repository | {"sensorName": name})

    def stop_schedule(self, name):
        text = """query($s: ScheduleSelector!) { scheduleOrError(scheduleSelector: $s) {
            ... on Schedule { scheduleState { id } } } }"""
        state = self.query(text, s=self.repository | {"scheduleName": name})["scheduleOrError"][
            "scheduleState"
        ]
        self.query("mutation($id: String) { stopRunningSchedule(id: $id) { __typename } }", id=state["id"])

    def tick_schedule(self, name):
        """The requests of a tick, as the UI's "Preview tick" gets them from the code server."""
        text = """mutation($s: ScheduleSelector!, $t: Float) {
            scheduleDryRun(selectorData: $s, timestamp: $t) {
            ... on DryRunInstigationTick { evaluationResult { error { message }
            runRequests { tags { key value } assetSelection { path } } } } } }"""
        found = self.query(text, s=self.repository | {"scheduleName": name}, t=time.time())
        result = found["scheduleDryRun"]["evaluationResult"]
        assert not result["error"], result
        return result["runRequests"]

    def asset(self, key):
        text = """query($key: AssetKeyInput!) { assetNodeOrError(assetKey: $key) { ... on AssetNode {
            staleStatus partitionKeys partitionStats { numMaterialized numFailed }
            assetMaterializations(limit: 50) { partition runId }
            assetChecksOrError { ... on AssetChecks { checks { name canExecuteIndividually
                executionForLatestMaterialization { status runId evaluation {
                    metadataEntries { label ... on TextMetadataEntry { text } } } } } } } } } }"""
        return self.query(text, key={"path": key.split("/")})["assetNodeOrError"]

    def up_to_date(self, key):
        """The check's status as the UI shows it, and the reason that it gives."""
        (check,) = (c for c in self.asset(key)["assetChecksOrError"]["checks"] if c["name"] == "up_to_date")
        execution = check["executionForLatestMaterialization"] or {}
        entries = (execution.get("evaluation") or {}).get("metadataEntries", [])
        return execution.get("status"), "".join(entry["text"] for entry in entries if entry["label"] == "why")

    def launch(self, job, assets, tags=()):
        """Returns the run's last status."""
        selector = self.repository | {"jobName": job, "assetSelection": assets}
        text = """mutation($p: ExecutionParams!) { launchRun(executionParams: $p) { __typename
            ... on LaunchRunSuccess { run { id } } ... on Error { message } } }"""
        launched = self.query(text, p={"selector": selector, "executionMetadata": {"tags": [*tags]}})[
            "launchRun"
        ]
        assert "run" in launched, launched
        text = "query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"
        return self._ending(lambda: self.query(text, id=launched["run"]["id"])["runOrError"]["status"])

    def materialize_all(self, group):
        """Returns the backfill's last status."""
        assets = [{"path": key.split("/")} for key, its_group in self.assets().items() if its_group == group]
        text = """mutation($p: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $p) {
            ... on LaunchBackfillSuccess { backfillId } ... on Error { message } } }"""
        launched = self.query(text, p={"assetSelection": assets, "allPartitions": True})[
            "launchPartitionBackfill"
        ]
        assert "backfillId" in launched, launched
        text = """query($id: String!) { partitionBackfillOrError(backfillId: $id) {
            ... on PartitionBackfill { status } } }"""
        return self._ending(
            lambda: self.query(text, id=launched["backfillId"])["partitionBackfillOrError"]["status"]
        )

    def _ending(self, status):
        going = ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "REQUESTED")
        return wait_until(lambda: (now := status()) not in going and now, "its end", 500, pause=1)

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
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\nnux: {enabled: false}\n")
    (home / "sitecustomize.py").write_text(IMPATIENT)
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))
    environment = {name: str(value) for name, value in {"DAGSTER_HOME": home, **variables}.items()}
    return _serving([PROGRAMS / "dagster", "dev", "--host", "127.0.0.1"], folder, environment, ROOT)


def dpk_dev(folder, *arguments):
    return _serving([PROGRAMS / "dpk", "dev", *arguments], folder, {}, folder)
