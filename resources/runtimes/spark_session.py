"""Starts a Spark session through dagster-pyspark's resource, with its JVM's chatter in a log file.

PySpark has no public way to find a running context, redirect its JVM's output or end that JVM. Hence the
private names here, and the upper bound in pyproject.toml.
"""

import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from resources.runtimes.base import cpu_count
from resources.runtimes.python import TRIES
from resources.runtimes.remote import environment, require_listener, signals_kept
from transforms.caches import cache_folder
from transforms.errors import UsageError, install_hint, one_line

DEFAULTS = {"spark.app.name": "dpk-assets", "spark.ui.showConsoleProgress": "false"}
LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # This JVM only hands out tasks, so its compiler and collector should leave the cores to them.
    "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
NO_MASTER = "local[*]"
"""What spark-submit fills in where nothing names a master."""
KEPT_LOGS = 20


def require_spark() -> None:
    if find_spec("pyspark") is None or find_spec("dagster_pyspark") is None:
        raise UsageError(f"The runtime spark needs PySpark and dagster-pyspark. {install_hint('spark')}")
    if home := os.environ.get("JAVA_HOME"):
        if not shutil.which("java", path=Path(home, "bin")):
            raise UsageError(
                f"The runtime spark needs Java 17 or later, but JAVA_HOME ({home}) holds no Java."
            )
    elif not shutil.which("java"):
        raise UsageError("The runtime spark needs Java 17 or later. Install it, or set JAVA_HOME.")


@dataclass(frozen=True)
class Session:
    context: Any
    python: str
    """The workers' interpreter."""
    log: Path | None = None


@contextmanager
def spark_session(
    address: str | None, workers: int | None, spark_config: Mapping[str, Any]
) -> Iterator[Session]:
    """A session that the user started is used as it is, and left running."""
    from dagster_pyspark import LazyPySparkResource
    from dagster_spark.utils import flatten_dict
    from pyspark import SparkContext

    settings = dict(flatten_dict(dict(spark_config)))
    asked = address or settings.get("spark.master")
    if running := SparkContext._active_spark_context:
        if asked not in (None, running.master):
            raise UsageError(
                f"This process has a Spark session on {running.master}, so it cannot use {asked}."
            )
        yield Session(running, settings.get("spark.pyspark.python") or _workers_python(running))
        return

    log = _new_log()
    try:
        try:
            with signals_kept(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # We use none.
                master = asked or _configured_master(settings, workers, log)
                if master.startswith("spark://"):
                    require_listener(master, 7077, "the Spark master")
                local = master.startswith("local")
                ours = LOCAL_DEFAULTS if local else {"spark.cores.max": str(workers)} if workers else {}
                settings = DEFAULTS | ours | settings | {"spark.master": master}
                with environment(_local_environment() if local else {}):
                    _launch_jvm(settings, log)
                    context = LazyPySparkResource(spark_config=settings).spark_context
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"Spark did not start: {_cause(error, log)} (see {log})") from error
        yield Session(context, sys.executable if local else _workers_python(context), log)
    finally:
        _stop_jvm()


def _configured_master(settings: Mapping[str, Any], workers: int | None, log: Path) -> str:
    """Only Spark knows all the places that may name one, so a JVM is asked. A local run keeps that JVM."""
    from pyspark import SparkConf

    with environment(_local_environment()):
        _launch_jvm(DEFAULTS | LOCAL_DEFAULTS | dict(settings), log)
    master = SparkConf().get("spark.master", NO_MASTER)
    if not master.startswith("local"):
        _stop_jvm()  # It is held to loopback.
    elif workers or master == NO_MASTER:
        return f"local[{workers or cpu_count()},{TRIES}]"
    return master


def _workers_python(context: Any) -> str:
    return context.getConf().get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON") or sys.executable


def _local_environment() -> dict[str, str]:
    """Local workers can import whatever this process can."""
    return LOOPBACK | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def _new_log() -> Path:
    folder = cache_folder() / "log"
    folder.mkdir(exist_ok=True)
    with suppress(FileNotFoundError):  # Another run may be doing the same.
        for old in sorted(folder.glob("spark-*.log"), key=os.path.getmtime)[:-KEPT_LOGS]:
            old.unlink()
    return folder / f"spark-{os.getpid()}.log"


def _cause(error: Exception, log: Path) -> str:
    """A JVM that started answers with an exception. One that did not has left its reason in the log."""
    if java_error := getattr(error, "java_exception", None):
        return one_line(java_error.getMessage())
    if "JAVA_GATEWAY_EXITED" not in str(error):
        return one_line(error)
    text = log.read_text(errors="replace")
    if "UnsupportedClassVersionError" in text:
        return "it needs Java 17 or later"
    return next((line for line in text.splitlines() if "Error" in line or "Exception" in line), "Java exited")


def _launch_jvm(settings: Mapping[str, Any], log: Path) -> None:
    """PySpark would let it write to our standard output and error."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    conf = SparkConf(loadDefaults=False).setAll([(key, str(value)) for key, value in settings.items()])
    if SparkContext._gateway is None:
        with log.open("w") as output:
            gateway = launch_gateway(conf, {"stdout": output, "stderr": output})  # type: ignore[no-untyped-call]
            SparkContext._ensure_initialized(gateway=gateway)


def _stop_jvm() -> None:
    """PySpark would keep it until this process ends, with the first session's memory and environment."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    gateway = SparkContext._gateway
    with suppress(Exception):  # The JVM may have died.
        if running := SparkSession._instantiatedSession or SparkContext._active_spark_context:
            running.stop()
    SparkContext._active_spark_context = None
    if gateway and gateway.proc:
        gateway.shutdown()
        gateway.proc.stdin.close()
        try:
            gateway.proc.wait(10)
        except subprocess.TimeoutExpired:
            gateway.proc.kill()
            gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None
