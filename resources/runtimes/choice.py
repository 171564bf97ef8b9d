"""Chooses a runtime by name, without importing Dagster or the other runtimes."""

from dataclasses import dataclass

from resources.runtimes.base import Executor
from resources.runtimes.python import ProcessExecutor
from transforms.errors import UsageError, did_you_mean

RUNTIMES = ("python", "ray", "spark")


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
        """Starts nothing yet, but raises UsageError for a missing extra or Java."""
        if self.name == "ray":
            from resources.runtimes.ray import RayExecutor

            return RayExecutor(self.address, self.workers)
        if self.name == "spark":
            from resources.runtimes.spark import SparkExecutor

            return SparkExecutor(self.address, self.workers)
        return ProcessExecutor(self.workers)
