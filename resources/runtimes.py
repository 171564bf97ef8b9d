"""The runtimes, as Dagster resources."""

from abc import abstractmethod

import dagster as dg

from resources.executors.base import Executor
from resources.executors.choice import RuntimeChoice
from resources.executors.processes import ProcessExecutor


class Runtime(dg.ConfigurableResource):  # type: ignore[type-arg]
    @abstractmethod
    def executor(self) -> Executor: ...


class PythonRuntime(Runtime):
    """Runs every step in a pool of worker processes on this machine."""

    workers: int | None = None
    """How many. The default is one for each core."""

    def executor(self) -> Executor:
        return ProcessExecutor(self.workers)


def as_resource(runtime: Runtime | RuntimeChoice) -> Runtime:
    return runtime if isinstance(runtime, Runtime) else PythonRuntime(workers=runtime.workers)
