"""Without an address, the master is the one that Spark is set up for."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from dpk_assets import UsageError
from resources.runtimes.spark_session import spark_session
from tests.resources.runtimes.clusters import QUICK_JVM, SPARK_ON_LOOPBACK
from tests.servers import free_ports

pytestmark = pytest.mark.slow

PROGRAM = """
from resources.runtimes.spark_session import spark_session

with spark_session(None, None, {}) as session:
    print(session.context.master)
"""


def test_a_configured_cluster_that_is_down_is_not_replaced_by_this_machine(monkeypatch):
    master = f"spark://127.0.0.1:{free_ports(1)[0]}"
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", f"--master {master} pyspark-shell")
    refused = pytest.raises(UsageError, match=f"^Cannot reach the Spark master at {master}")
    with refused, spark_session(None, 2, {}):
        pass


def test_the_master_of_spark_submit_is_used(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    submit = Path(find_spec("pyspark").origin).parent / "bin/spark-submit"
    call = [submit, "--master", "local[3]", "--driver-java-options", QUICK_JVM, tmp_path / "program.py"]
    environment = os.environ | SPARK_ON_LOOPBACK | {"PYSPARK_PYTHON": sys.executable}
    done = subprocess.run(call, env=environment, capture_output=True, text=True)
    assert "local[3]" in done.stdout.splitlines(), done.stdout + done.stderr
