"""The runtime spark in a process that has a session already."""

import os
import time
from contextlib import closing

import pytest

from dpk_assets import SparkRuntime, UsageError
from resources.runtimes.base import Needs
from resources.runtimes.spark_session import spark_session

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def context():
    with spark_session("local[2]", None, {}) as session:
        yield session.context


def test_it_is_used_and_left_running(context):
    with closing(SparkRuntime().executor()) as executor:
        assert dict(executor.map(os.getenv, ["OMP_NUM_THREADS"], Needs())) == {0: "1"}
    assert context.statusTracker().getJobInfo(0).status == "SUCCEEDED"


def test_its_settings_are_its_own_while_a_job_runs(context):
    """A job that put them back at its end could, once given up, do so in the middle of the next one."""
    before = context.pythonExec, dict(context.environment)
    with (
        closing(SparkRuntime().executor()) as executor,
        closing(executor.map(time.sleep, [0, 60], Needs())) as results,
    ):
        assert next(results) == (0, None)
        assert (context.pythonExec, context.environment) == before


def test_another_master_is_refused(context):
    with pytest.raises(UsageError, match=r"has a Spark session on local\[2\], so it cannot use local\[1\]"):
        SparkRuntime(address="local[1]").executor().start()
