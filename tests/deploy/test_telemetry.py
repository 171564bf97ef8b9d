"""`dagster dev` in a clone. Telemetry is off at every moment of these tests, whatever the clone holds."""

import json
import os
import shutil
import sys

from tests.deploy.cluster_kit import run
from tests.transform_kit import ROOT

# What `dagster dev` does before it starts its services.
PROGRAM = """
import json, os
from dagster._cli.utils import get_possibly_temporary_instance_for_cli

with get_possibly_temporary_instance_for_cli() as instance:
    switch = os.environ["DAGSTER_DISABLE_TELEMETRY"]
    print(json.dumps({"records": instance.telemetry_enabled, "switch": switch}))
"""


def as_dagster_dev_sees_it(folder, **variables):
    for name in ("dagster.yaml", ".env"):
        shutil.copy(ROOT / name, folder)
    environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    # Any value stops uploads. This one shows whether the clone's has taken its place.
    environment |= variables | {"DAGSTER_DISABLE_TELEMETRY": "the test's"}
    return json.loads(run(sys.executable, "-c", PROGRAM, cwd=folder, env=environment).stdout)


def test_nothing_is_recorded_or_sent(tmp_path):
    assert as_dagster_dev_sees_it(tmp_path) == {"records": False, "switch": "1"}


def test_nothing_is_sent_from_the_users_own_dagster_home(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    assert as_dagster_dev_sees_it(tmp_path, DAGSTER_HOME=str(home))["switch"] == "1"
