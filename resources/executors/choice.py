"""Chooses a runtime by name, without importing Dagster or the other runtimes."""

from dataclasses import dataclass

from resources.executors.base import Executor
from resources.executors.processes import ProcessExecutor
from transforms.errors import UsageError, did_you_mean

RUNTIMES = ("python",)


@dataclass(frozen=True)
class RuntimeChoice:
    name: str = "python"
    address: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.name not in RUNTIMES:
            raise UsageError(
                f"There is no runtime '{self.name}'. {did_you_mean(self.name, RUNTIMES, 'runtimes')}"
            )
        if self.address and self.name == "python":
            raise UsageError("An address needs the runtime ray or spark.")
        if self.workers is not None and self.workers < 1:
            raise UsageError("There must be at least one worker.")

    def executor(self) -> Executor:
        return ProcessExecutor(self.workers)
