"""A pool of worker processes on this machine."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

import loky

from resources.executors.base import WORKER_ENVIRONMENT, Executor, Failure, Needs, Result, Task, attempt

TRIES = 2


def _start_worker(parent: int) -> None:
    # Ctrl-C reaches the whole process group, but the driver alone acts on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Standard output belongs to the driver's --json.
    os.dup2(2, 1)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


class ProcessExecutor(Executor):
    """Each worker is a pool of its own, so that a death costs one task and is known to be that task's."""

    def __init__(self, workers: int | None = None) -> None:
        self._workers = workers or loky.cpu_count()
        self._pools: dict[int, loky.ProcessPoolExecutor] = {}

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], needs: Needs
    ) -> Iterator[tuple[int, Result | Failure]]:
        waiting = deque((index, 1) for index in range(len(tasks)))
        running: dict[Future[Result | Failure], tuple[int, int, int]] = {}
        # Low slots come first, so that a small job warms up one worker and not all.
        idle = list(range(self._workers))
        while waiting or running:
            while waiting and idle:
                slot, (index, tries) = idle.pop(0), waiting.popleft()
                running[self._submit(slot, function, tasks[index])] = slot, index, tries
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, index, tries = running.pop(future)
                idle.insert(0, slot)
                if not isinstance(future.exception(), loky.BrokenProcessPool):
                    yield index, future.result()
                elif tries < TRIES:
                    waiting.append((index, tries + 1))
                else:
                    yield index, Failure(f"its worker process died {TRIES} times (a crash, or out of memory)")

    def _submit(self, slot: int, function: Callable[[Task], Result], task: Task) -> Future[Result | Failure]:
        if slot not in self._pools:
            self._pools[slot] = loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
            )
        try:
            future: Future[Result | Failure] = self._pools[slot].submit(attempt, function, task)
        except loky.BrokenProcessPool:
            self._pools.pop(slot).shutdown(kill_workers=True)
            return self._submit(slot, function, task)
        return future

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(kill_workers=True)
