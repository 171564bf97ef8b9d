"""The runtimes, as Dagster resources."""

from abc import abstractmethod
from typing import Any

import dagster as dg

from resources.runtimes.base import Executor
from resources.runtimes.choice import RuntimeChoice


class Runtime(dg.ConfigurableResource):  # type: ignore[type-arg]
    @abstractmethod
    def executor(self) -> Executor: ...


class PythonRuntime(Runtime):
    """Runs every step in a pool of worker processes on this machine."""

    workers: int | None = None
    """How many. The default is one for each core."""

    def executor(self) -> Executor:
        return RuntimeChoice("python", None, self.workers).executor()


class RayRuntime(Runtime):
    """Runs every step on Ray."""

    address: str | None = None
    """The cluster to join: `auto`, `host:port` or `ray://host:port`. The default is a private Ray."""
    workers: int | None = None
    """The most tasks at once. The default is as many as the cluster has room for."""

    def executor(self) -> Executor:
        return RuntimeChoice("ray", self.address, self.workers).executor()


class SparkRuntime(Runtime):
    """Runs every step on Spark, through dagster-pyspark's resource."""

    address: str | None = None
    """The master, such as `spark://host:7077`. The default is a local Spark."""
    workers: int | None = None
    """The most cores to use. The default is all."""
    spark_config: dict[str, Any] = {}
    """Spark's own settings, such as `{"spark.executor.memory": "2g"}`. They win over ours."""

    def executor(self) -> Executor:
        from resources.runtimes.spark import SparkExecutor

        choice = RuntimeChoice("spark", self.address, self.workers)
        return SparkExecutor(choice.address, choice.workers, self.spark_config)


def as_resource(runtime: Runtime | RuntimeChoice) -> Runtime:
    if isinstance(runtime, Runtime):
        return runtime
    if runtime.name == "python":
        return PythonRuntime(workers=runtime.workers)
    kind = RayRuntime if runtime.name == "ray" else SparkRuntime
    return kind(address=runtime.address, workers=runtime.workers)
