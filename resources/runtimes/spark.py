"""Runs tasks as the partitions of Spark jobs. Spark keeps its Python workers, and so their models."""

import pickle
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

import cloudpickle

from resources.runtimes.base import WORKER_ENVIRONMENT, Check, Executor, Failure, Needs, Result, Task
from resources.runtimes.remote import Patience, portable_runner
from resources.runtimes.replacing import replaced
from resources.runtimes.spark_session import Session, require_spark, spark_session
from transforms.errors import UsageError, first_line

# The driver holds all tasks of a job. With this many for each core, few cores idle at a job's end.
TASKS_PER_CORE = 32
# Without the safe path, a user's `transforms.py` in the working directory would hide ours.
ENVIRONMENT = WORKER_ENVIRONMENT | {"PYTHONSAFEPATH": "1"}


class _Aborted(Exception):
    """Spark gave up a job."""


def _entry_point(check: Check | None, function: bytes) -> Callable[[bytes], bytes | str]:
    """Gives the pickled result, or the problem of an executor that the first check did not reach."""
    run = portable_runner()

    def enter(task: bytes) -> bytes | str:
        if problem := check and check():
            return problem
        from resources.runtimes.spark_worker import after_task

        result = run(function, task)
        after_task(function)
        return result

    return enter


def _mailbox(context: Any) -> tuple[Any, SimpleQueue[Any]]:
    """An accumulator that passes on each task's result as it ends. `collect` waits for them all."""

    class Forward:
        def zero(self, value: object) -> list[Any]:
            return []

        def addInPlace(self, target: Any, results: list[Any]) -> Any:
            for result in results:
                target.append(result) if isinstance(target, list) else target.put(result)
            return target

    arrivals: SimpleQueue[Any] = SimpleQueue()
    return context.accumulator(arrivals, Forward()), arrivals


class SparkExecutor(Executor):
    def __init__(
        self,
        address: str | None = None,
        workers: int | None = None,
        spark_config: Mapping[str, Any] | None = None,
    ) -> None:
        require_spark()
        self._open = partial(spark_session, address, workers, spark_config or {})
        self._stack = ExitStack()
        self._session: Session | None = None
        self._check: Check | None = None

    def start(self, make_check: Callable[[], Check] | None = None) -> None:
        self._session = self._session or self._stack.enter_context(self._open())
        context = self._session.context
        self._check = check = make_check() if make_check and not context.master.startswith("local") else None
        if check is None:
            return
        try:
            # Spark cannot aim a task at an executor, but it deals a job's tasks out to all of them.
            for _, problem in self._job(lambda _: check(), [b""] * context.defaultParallelism):
                if problem:
                    raise UsageError(problem)
        except _Aborted as error:
            raise UsageError(f"Spark could not run a task: {self._explain(error)}") from None

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], needs: Needs
    ) -> Iterator[tuple[int, Result | Failure]]:
        if self._session is None:
            self.start()
        assert self._session
        run = _entry_point(self._check, cloudpickle.dumps(function))
        most = TASKS_PER_CORE * self._session.context.defaultParallelism
        waiting = dict(enumerate(tasks))
        while waiting:
            wave = list(islice(waiting, most))
            try:
                for place, result in self._job(run, [cloudpickle.dumps(waiting[index]) for index in wave]):
                    # A task that Spark ran twice answers twice.
                    if wave[place] in waiting:
                        del waiting[wave[place]]
                        yield (
                            wave[place],
                            Failure(result) if isinstance(result, str) else pickle.loads(result),
                        )
            except _Aborted as error:
                # One task's deaths end the whole job, so the others get a new one.
                culprit = re.search(r"Task (\d+) in stage \S+ failed \d+ times", str(error))
                for index in [wave[int(culprit[1])]] if culprit else list(waiting):
                    if index in waiting:
                        del waiting[index]
                        yield index, Failure(self._explain(error), str(error))

    def _job(self, run: Callable[[bytes], Any], tasks: list[bytes]) -> Iterator[tuple[int, Any]]:
        """Yields each task's place in the list with its result, at least once, or raises _Aborted."""
        assert self._session
        context, group = self._session.context, uuid4().hex
        accumulator, arrivals = _mailbox(context)

        def work(place: int, partition: Iterator[bytes]) -> list[Any]:
            accumulator.add([(place, run(task)) for task in partition])
            return []

        def submit() -> None:
            try:
                context.setJobGroup(group, "dpk-assets", interruptOnCancel=True)
                job = context.parallelize(tasks, len(tasks)).mapPartitionsWithIndex(work)
                # Set here, as they then hold for a session that the user started too. `id()` hands them to
                # the JVM, so they are put back before this job can be given up and the next one begun.
                with replaced(context, environment=context.environment | ENVIRONMENT, pythonExec=python):
                    job.id()
                job.collect()
                arrivals.put(None)
            except Exception as error:
                arrivals.put(_Aborted(str(getattr(error, "java_exception", None) or error)))

        python, patience = self._session.python, Patience("free executor")
        submitter = threading.Thread(target=submit, daemon=True)
        submitter.start()
        unanswered = set(range(len(tasks)))
        try:
            while True:
                try:
                    arrival = arrivals.get(timeout=2)
                except Empty:
                    if patience.is_over(busy=_has_active_tasks(context)):
                        raise _Aborted(patience.complaint) from None
                    continue
                if arrival is None:
                    break
                if isinstance(arrival, _Aborted):
                    raise arrival
                patience.is_over(busy=True)
                unanswered.discard(arrival[0])
                yield arrival
        except BaseException:
            with suppress(Exception):  # The JVM may have died.
                context.cancelJobGroup(group)
            raise
        if unanswered:
            raise _Aborted("the job ended without this task's result")

    def _explain(self, error: _Aborted) -> str:
        assert self._session
        line = first_line(error)
        if deaths := re.search(
            r"failed (\d+) times.*(exited unexpectedly|ExecutorLostFailure|Connection reset)", line
        ):
            line = f"its Spark worker died {deaths[1]} times (a crash, or out of memory)"
        elif lost := re.search(r"Lost task [^(]*\(TID \d+\) (.*)", line):
            line = lost[1]
        return line + (f" (see {self._session.log})" if self._session.log else "")

    def close(self) -> None:
        self._session = None
        self._stack.close()


def _has_active_tasks(context: Any) -> bool:
    with suppress(Exception):  # If the JVM has died, the job is about to say so.
        tracker = context.statusTracker()
        stages = map(tracker.getStageInfo, tracker.getActiveStageIds())
        return any(stage and stage.numActiveTasks for stage in stages)
    return False
