"""What Ray and Spark have in common."""

import logging
import os
import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlsplit

from transforms.errors import UsageError

PATIENCE_SECONDS = 600.0
"""For a cluster to free or add a machine."""
NOTICE_SECONDS = 30.0


def portable_runner() -> Callable[[bytes, bytes], bytes]:
    """A worker's entry point, from a pickled function and task to their pickled result.

    A nested function travels as code, so a worker loads nothing of ours before it has been checked.
    """

    def run(function: bytes, task: bytes) -> bytes:
        from resources.runtimes.base import attempt

        return pickle.dumps(attempt(lambda _: pickle.loads(function)(pickle.loads(task)), None))

    return run


def require_listener(addresses: str, default_port: int, what: str) -> None:
    """Left to themselves, Ray and Spark try a wrong address for minutes."""
    problem = ""
    for address in addresses.rpartition("://")[2].split(","):
        try:
            parts = urlsplit(f"//{address}")
            socket.create_connection((parts.hostname or "", parts.port or default_port), timeout=10).close()
        except (OSError, ValueError) as error:
            problem = str(error)
        else:
            return
    raise UsageError(f"Cannot reach {what} at {addresses}: {problem}.")


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """For the processes that are started in the block."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def signals_kept() -> Iterator[None]:
    """Ray and Spark install handlers of their own, which would take Ctrl-C and cancelling from Dagster."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                if handler is not None:
                    signal.signal(number, handler)


class Patience:
    """Tells when a cluster has run nothing for too long. Ray and Spark would wait for ever."""

    def __init__(self, wanted: str) -> None:
        self._wanted, self._since, self._noticed = wanted, time.monotonic(), False
        self.complaint = f"the cluster offered no {wanted} in {PATIENCE_SECONDS:.0f} s"

    def is_over(self, *, busy: bool) -> bool:
        if busy:
            self._since = time.monotonic()
        waited = time.monotonic() - self._since
        if waited > NOTICE_SECONDS and not self._noticed:
            logging.getLogger("dpk_assets").warning("Waiting for the cluster to offer a %s.", self._wanted)
            self._noticed = True
        return waited > PATIENCE_SECONDS
