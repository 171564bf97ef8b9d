"""All that a runtime has to offer."""

import os
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from transforms.errors import UsageError

Task = TypeVar("Task")
Result = TypeVar("Result")
Check = Callable[[], str | None]
"""Runs on a worker, and says what keeps that one from working."""

CGROUP = "/sys/fs/cgroup"
# One worker has one core. Left alone, each of these libraries would start a thread for every core.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    # Else glibc hands each batch's arrays back to the system, which has to clear them for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


@dataclass(frozen=True)
class Needs:
    """What one task should have to itself."""

    cpus: float = 1
    gpus: float = 0
    memory: int | None = None


@dataclass(frozen=True)
class Failure:
    """A task that raised or whose worker died. It is a value, so that the other tasks go on."""

    message: str
    traceback: str = ""
    raised: str = ""
    """The error's type and place, if there was one. Unlike its message, they can quote no document."""

    def worded(self, reword: Callable[[str], str]) -> "Failure":
        return Failure(reword(self.message), reword(self.traceback), self.raised)


def attempt(function: Callable[[Task], Result], task: Task) -> Result | Failure:
    try:
        return function(task)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit() and panics of Rust libraries are no Exceptions.
        return failure_of(error)


def failure_of(error: BaseException) -> Failure:
    kind, (*_, (frame, line)) = type(error).__name__, traceback.walk_tb(error.__traceback__)
    raised = f"{kind} in {Path(frame.f_code.co_filename).name}, line {line}"
    if isinstance(error, UsageError):
        return Failure(str(error), raised=raised)
    if isinstance(error, OSError):
        return Failure(f"{kind}: {error}", raised=raised)
    where = "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
    return Failure(f"{kind}: {error}{where}", "".join(traceback.format_exception(error)), raised)


def cpu_count() -> int:
    """The cores that this process may use, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # There is no such file, or the quota is `max`.
            quota, period = map(int, " ".join(Path(CGROUP, name).read_text() for name in files).split())
            cores = min(cores, -(-quota // period)) if quota > 0 else cores
    return cores


class Executor(ABC):
    """Starts its workers when first given work, and keeps them until it is closed."""

    def start(self, make_check: Callable[[], Check] | None = None) -> None:  # noqa: B027 (nothing to join)
        """Join the cluster, if any, and raise UsageError if a worker there fails the check."""

    def warm(self, function: Callable[[Task], object], task: Task, workers: int) -> None:  # noqa: B027
        """Have that many workers run this while the driver does something else, if that comes cheap."""

    @abstractmethod
    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], needs: Needs
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Yield each task's index with `attempt(function, task)`, as they finish."""

    @abstractmethod
    def close(self) -> None:
        """Stop at once, and leave no process behind."""
