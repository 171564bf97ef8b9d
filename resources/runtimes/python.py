"""A pool of worker processes on this machine.

The stock pools do not fit: they give up all tasks when one worker dies, run an unguarded user script
again in each worker, or restart a worker that has loaded a large model.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import wait
from typing import Any

from resources.runtimes.base import WORKER_ENVIRONMENT, Executor, Failure, Needs, Result, Task, cpu_count

TRIES = 2


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "resources.runtimes.python_worker", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C then reaches the driver alone, and whatever a worker starts ends with it.
            process_group=0,
        )
        assert self._process.stdin and self._process.stdout
        self._tasks, self._answers = self._process.stdin, self._process.stdout

    def fileno(self) -> int:
        return self._answers.fileno()

    def send(self, function: Callable[[Task], object], task: Task, *, wants_answer: bool = True) -> None:
        # That it has died shows when an answer is read.
        with suppress(BrokenPipeError):
            self._tasks.write(pickle.dumps((function, task, wants_answer)))
            self._tasks.flush()

    def receive(self) -> Any:
        return pickle.load(self._answers)

    def stop(self) -> int:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError):
            self._tasks.close()
        self._answers.close()
        return self._process.wait()


_early: list[_Worker] = []


@contextmanager
def head_start(module: str) -> Iterator[None]:
    """Has the next pool's first worker import `module` at once, while this process loads its own."""
    _early.append(_Worker())
    try:
        warm_early(_load, module)
        yield
    finally:
        while _early:
            _early.pop().stop()


def warm_early(function: Callable[[Task], object], task: Task) -> None:
    """Gives the worker with a head start, if there is one, more to load."""
    for worker in _early:
        worker.send(function, task, wants_answer=False)


def _load(module: str) -> None:
    import_module(module)
    import_module("pyarrow").array([0])  # Its first array makes Arrow import pandas, where that is installed.


def _new_worker() -> _Worker:
    return _early.pop() if _early else _Worker()


class ProcessExecutor(Executor):
    def __init__(self, workers: int | None = None) -> None:
        self._most = workers or cpu_count()
        self._idle: list[_Worker] = []
        self._busy: dict[Any, tuple[int, int]] = {}

    def warm(self, function: Callable[[Task], object], task: Task, workers: int) -> None:
        self._idle += [_new_worker() for _ in range(min(workers, self._most) - len(self._idle))]
        for worker in self._idle:
            worker.send(function, task, wants_answer=False)

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], needs: Needs
    ) -> Iterator[tuple[int, Result | Failure]]:
        self._stop_busy()  # Left by a caller that gave up on its results.
        waiting = deque((index, 1) for index in range(len(tasks)))
        while waiting or self._busy:
            while waiting and len(self._busy) < self._most:
                # The last to finish goes first, so that a small job warms up one worker and not all.
                worker = self._idle.pop() if self._idle else _new_worker()
                index, _ = self._busy[worker] = waiting.popleft()
                worker.send(function, tasks[index])
            answered: Any
            for answered in wait(list(self._busy)):
                index, tries = self._busy.pop(answered)
                try:
                    result = answered.receive()
                except (EOFError, pickle.UnpicklingError):
                    status = answered.stop()
                    if tries < TRIES:
                        waiting.append((index, tries + 1))
                    else:
                        yield index, Failure(f"its worker process died {TRIES} times ({_cause(status)})")
                else:
                    self._idle.append(answered)
                    yield index, result

    def _stop_busy(self) -> None:
        while self._busy:
            self._busy.popitem()[0].stop()

    def close(self) -> None:
        self._stop_busy()
        while self._idle:
            self._idle.pop().stop()


def _cause(status: int) -> str:
    if status == -signal.SIGKILL:
        return "killed, perhaps for want of memory"
    return signal.strsignal(-status) or "a signal" if status < 0 else f"exit status {status}"
