"""One process of the local pool: it reads pickled tasks from its input, and answers on its output."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from resources.runtimes.base import Task, attempt


def serve(driver: int) -> None:
    gc.set_threshold(100_000)  # Spares many fruitless collections while libraries load.
    threading.Thread(target=_die_with, args=(driver,), daemon=True).start()
    tasks, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a transform reads or prints must stay out of those two streams.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    while tasks.peek(1):
        _do(answers, *pickle.load(tasks))


def _do(answers: BinaryIO, function: Callable[[Task], object], task: Task, wants_answer: bool) -> None:
    result = attempt(function, task)
    if wants_answer:
        pickle.dump(result, answers)
        answers.flush()


def _die_with(driver: int) -> None:
    while os.getppid() == driver:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
