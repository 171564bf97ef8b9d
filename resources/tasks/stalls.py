"""Notices tasks that take very long, on any runtime."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 120.0


class Watch:
    """Runtimes start tasks in order. So one is under way once all before it, or any after it, have ended."""

    def __init__(self) -> None:
        self._since, self._next = {0: time.monotonic()}, 1

    def ended(self, index: int) -> None:
        since = self._since | dict.fromkeys(range(self._next, index + 1), time.monotonic())
        self._next = max(self._next, index + 1)
        del since[index]
        if not since:
            since[self._next], self._next = time.monotonic(), self._next + 1
        self._since = since

    def older_than(self, seconds: float) -> list[int]:
        return [index for index, start in self._since.items() if time.monotonic() - start >= seconds]


@contextmanager
def watching(tasks: int, report: Callable[[list[int], float], None]) -> Iterator[Watch]:
    """Reports the tasks that outlast its patience, which then doubles, so that a slow step is no pest."""
    watch, done = Watch(), threading.Event()

    def look() -> None:
        patience = PATIENCE_SECONDS
        while not done.wait(PATIENCE_SECONDS / 10):
            if stalled := [index for index in watch.older_than(patience) if index < tasks]:
                report(stalled, patience)
                patience *= 2

    threading.Thread(target=look, daemon=True).start()
    try:
        yield watch
    finally:
        done.set()
