"""What a command costs, counting every process that it starts. Linux only.

The command runs under a small supervisor (this file, as a script) that adopts its orphans, so
that workers which their parent never waited for are counted too.
"""

import ctypes
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MB = 1_000_000
WORK = Path(__file__).resolve().parent / "work"
DPK = Path(sys.executable).with_name("dpk")

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_FOR_ORPHANS = 30


class BenchmarkError(Exception):
    """A measured command failed, or did not do the work."""


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    """User and system time of all processes."""
    wall_seconds: float
    peak_bytes: int
    """Peak resident memory of the largest process."""
    written_bytes: int
    """Bytes written to disk, temporary files included."""


def measure(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> tuple[Cost, str]:
    """Runs the command, with `env` added to the environment. Returns its cost and its standard output."""
    words = [str(word) for word in command]
    environment = {**os.environ, "DPK_HISTORY": str(WORK / "history"), **(env or {})}
    # Otherwise every run would pay for compiling whatever it imports.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-I", __file__, report.name, *words],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            last_words = (done.stdout[-1000:] + done.stderr[-3000:]).strip()
            raise BenchmarkError(f"{shlex.join(words)} exited with {done.returncode}:\n{last_words}")
        return Cost(**json.load(report)), done.stdout


def measure_run(
    recipe: str | Path, input: Path, output: Path | str, *flags: str
) -> tuple[Cost, dict[str, dict[str, Any]]]:
    """Measures a whole `dpk run`. Returns its cost, and its summary of each step by name."""
    cost, summary = measure([DPK, "run", recipe, "-i", input, "-o", output, "--json", *flags])
    return cost, {step["name"]: step for step in json.loads(summary)["steps"]}


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder for one measurement's output, removed afterwards. It is on disk, as /tmp may not be."""
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=WORK) as folder:
        yield Path(folder)


def _kill_orphans(*_: object) -> None:
    for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    signal.alarm(1)  # Their children are ours next.


def _supervise(report: str, *command: str) -> int:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("cannot adopt orphaned processes")
    signal.signal(signal.SIGALRM, _kill_orphans)
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    usages = []
    with suppress(ChildProcessError):
        while True:
            # A process's usage includes that of all the descendants that it waited for.
            pid, status, usage = os.wait4(-1, 0)
            usages.append(usage)
            if pid == child:
                wall_seconds, exit_code = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
                signal.alarm(_SECONDS_FOR_ORPHANS)
    signal.alarm(0)
    cost = Cost(
        cpu_seconds=sum(usage.ru_utime + usage.ru_stime for usage in usages),
        wall_seconds=wall_seconds,
        peak_bytes=max(usage.ru_maxrss for usage in usages) * 1024,
        written_bytes=sum(usage.ru_oublock for usage in usages) * 512,
    )
    Path(report).write_text(json.dumps(vars(cost)))
    return exit_code


if __name__ == "__main__":
    sys.exit(_supervise(*sys.argv[1:]))
