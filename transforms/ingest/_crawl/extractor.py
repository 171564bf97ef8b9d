"""Runs extraction in a process of its own, so that no document can crash, fill or hold up a worker."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from typing import IO, Any

from transforms.ingest._crawl.formats import Payload, Settings
from transforms.ingest._crawl.refusal import Refusal

SECONDS, SECONDS_PER_MEGABYTE = 10, 10
"""CPU time after which a parser is taken to be stuck. Real pages need less than a hundredth of it."""
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGTRAP, signal.SIGFPE)


class Extractor:
    """Starts its process at the first payload, and another whenever that one has ended."""

    def __init__(self, settings: Settings, memory: int, most_text_bytes: int) -> None:
        self.settings, self.memory, self.most_text_bytes = settings, memory, most_text_bytes
        self._process: _Process | None = None
        self._lock = threading.Lock()

    def extract(self, payload: Payload) -> tuple[bytes, str | None]:
        """The text in UTF-8, and the address that a page gives as its own. Raises Refusal."""
        seconds = SECONDS + SECONDS_PER_MEGABYTE * len(payload.data) / 1e6
        with self._lock:
            # It is put back only after an answer, so that an interrupted exchange is never continued.
            process, self._process = self._process or _Process(self.memory), None
            answer = process.ask(seconds, payload, self.settings, self.most_text_bytes)
            # What a failure leaves allocated must not count against the next document.
            if not (isinstance(answer, Refusal) and answer.reason in ("unreadable", "too_large")):
                self._process = process
        if isinstance(answer, Exception):
            raise answer
        text, url = answer
        return text, url


class _Process:
    def __init__(self, memory: int) -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.extraction", str(memory)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            # Threads reserve memory, and how many a library starts would depend on the machine.
            env=os.environ
            | {
                "PYTHONPATH": os.pathsep.join(sys.path),
                "RAYON_NUM_THREADS": "1",
                "TOKIO_WORKER_THREADS": "1",
            },
        )
        weakref.finalize(self, _end, self.child, self.log)

    def ask(self, *request: Any) -> Any:
        assert self.child.stdin and self.child.stdout
        with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
            pickle.dump(request, self.child.stdin)
            self.child.stdin.flush()
            return pickle.load(self.child.stdout)
        status = self.child.wait()
        if -status == signal.SIGPROF:
            raise Refusal("too_complex", "its parser did not come to an end")
        if -status in _CRASHES:
            raise Refusal("too_complex", "its parser crashed, or needed more than `max_extraction_memory`")
        # Ended from outside, or never started: that says nothing about the document.
        self.log.seek(0)
        last_words = self.log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(f"the process that extracts text ended with status {status}. {last_words}")


def _end(child: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    with log, suppress(BrokenPipeError), child:
        child.kill()
