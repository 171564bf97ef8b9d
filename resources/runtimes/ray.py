"""A pool of Ray actors, on a private Ray or a cluster. An actor keeps its model and its GPU between tasks."""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from typing import Any

import cloudpickle

from resources.runtimes.base import WORKER_ENVIRONMENT, Check, Executor, Failure, Needs, Result, Task
from resources.runtimes.python import TRIES
from resources.runtimes.ray_session import connected
from resources.runtimes.remote import PATIENCE_SECONDS, Patience, portable_runner
from transforms.errors import UsageError, first_line, install_hint


def _worker_class(check: Check | None) -> type:
    run, drivers_folder = portable_runner(), os.getcwd()

    class Worker:
        def __init__(self) -> None:
            # Ray puts the driver's folder first, where a user's `transforms.py` would hide ours.
            sys.path.sort(key=lambda entry: os.path.abspath(entry) == drivers_folder)

        def problem(self) -> str | None:
            return check() if check else None

        def run(self, function: bytes, task: bytes) -> bytes:
            return run(function, task)

    return Worker


def _amounts(needs: Needs) -> dict[str, float]:
    amounts = {"CPU": needs.cpus, "GPU": needs.gpus, "memory": needs.memory}
    return {name: amount for name, amount in amounts.items() if amount}


def _in_words(needs: Needs) -> str:
    parts = [
        f"{a / 1e9:g} GB of memory" if name == "memory" else f"{a:g} {name}"
        for name, a in _amounts(needs).items()
    ]
    return " and ".join(parts)


class RayExecutor(Executor):
    def __init__(self, address: str | None = None, workers: int | None = None) -> None:
        if find_spec("ray") is None:
            raise UsageError(f"The runtime ray needs Ray. {install_hint('ray')}")
        self._address, self._workers = address, workers
        self._session = ExitStack()
        self._ray: Any = None
        self._private = False
        self._worker: Any = None
        self._needs = Needs()
        self._actors: set[Any] = set()
        self._silent = 0
        """Actors in a row that died without an answer."""
        self._idle: list[Any] = []
        self._starting: dict[Future[Any], Any] = {}

    def start(self, make_check: Callable[[], Check] | None = None) -> None:
        if self._ray is None:
            self._ray, self._private = self._session.enter_context(connected(self._address, self._workers))
        check = make_check() if make_check and not self._private else None
        self._worker = self._ray.remote(_worker_class(check))
        if check:
            self._check_every_node()

    def _check_every_node(self) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

        probes = {
            node["NodeID"]: self._spawn(num_cpus=0, scheduling_strategy=OnNode(node["NodeID"], soft=False))
            for node in self._nodes()
            if node["Resources"].get("CPU")
        }
        try:
            answers = {node_id: probe.problem.remote().future() for node_id, probe in probes.items()}
            for node_id, answer in answers.items():
                if error := answer.exception(PATIENCE_SECONDS):
                    # An autoscaler may have taken the node away meanwhile.
                    if any(node["NodeID"] == node_id for node in self._nodes()):
                        raise UsageError(f"Ray could not start a worker: {first_line(error)}")
                elif problem := answer.result():
                    raise UsageError(problem)
        finally:
            for probe in probes.values():
                self._kill(probe)

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], needs: Needs
    ) -> Iterator[tuple[int, Result | Failure]]:
        if self._worker is None:
            self.start()
        if needs != self._needs:
            self._release()
            self._needs = needs
        waiting = deque((index, 1) for index in range(len(tasks)))
        running: dict[Future[Any], tuple[Any, int, int]] = {}
        pickled, patience = cloudpickle.dumps(function), Patience(f"node with {_in_words(needs)} free")
        limit, obstacle = self._limit(), None
        if self._private and not self._capacity():
            obstacle = f"it asks for {_in_words(needs)}, which is more than this machine's Ray has"
        while running or (waiting and not obstacle):
            if not obstacle:
                self._grow(min(limit, len(waiting) + len(running)))
            while waiting and self._idle and not obstacle:
                actor, (index, tries) = self._idle.pop(), waiting.popleft()
                answer = actor.run.remote(pickled, cloudpickle.dumps(tasks[index])).future()
                running[answer] = actor, index, tries
            done = wait([*running, *self._starting], timeout=1, return_when=FIRST_COMPLETED).done
            if patience.is_over(busy=bool(running)):
                obstacle = obstacle or patience.complaint
            if not done:
                limit = self._limit()
            for future in done & self._starting.keys():
                obstacle = self._admit(future, limit) or obstacle
            for future in done & running.keys():
                actor, index, tries = running.pop(future)
                if future.exception() is None:
                    self._idle.append(actor)
                    yield index, pickle.loads(future.result())
                    continue
                self._bury(actor)
                if tries < TRIES:
                    waiting.append((index, tries + 1))
                else:
                    yield index, Failure(f"its Ray worker died {TRIES} times (a crash, or out of memory)")
        yield from ((index, Failure(obstacle or "")) for index, _ in waiting)

    def _nodes(self) -> list[dict[str, Any]]:
        return [node for node in self._ray.nodes() if node["Alive"]]

    def _capacity(self) -> int:
        amounts = _amounts(self._needs).items()
        return sum(
            int(min(node["Resources"].get(name, 0) / amount for name, amount in amounts))
            for node in self._nodes()
        )

    def _limit(self) -> int:
        """An actor that waits for room is what makes an autoscaler add a node."""
        return self._workers or max(self._capacity(), 1)

    def _spawn(self, **options: Any) -> Any:
        actor = self._worker.options(runtime_env={"env_vars": WORKER_ENVIRONMENT}, **options).remote()
        self._actors.add(actor)
        return actor

    def _grow(self, size: int) -> None:
        needs = self._needs
        while len(self._actors) < size:
            self._question(self._spawn(num_cpus=needs.cpus, num_gpus=needs.gpus, memory=needs.memory))

    def _question(self, actor: Any) -> None:
        """It gets no task until it answers, so that none waits on an actor for which there is no room."""
        self._starting[actor.problem.remote().future()] = actor

    def _admit(self, answer: Future[Any], limit: int) -> str | None:
        """Returns what stops the step, such as the problem of a node that joined after the first check."""
        actor = self._starting.pop(answer)
        if error := answer.exception():
            self._kill(actor)
            self._silent += 1
            hopeless = self._silent > TRIES * limit
            return f"Ray could not start a worker: {first_line(error)}" if hopeless else None
        self._silent = 0
        problem: str | None = answer.result()
        self._kill(actor) if problem else self._idle.append(actor)
        return problem

    def _bury(self, actor: Any) -> None:
        self._kill(actor)
        # Its whole node may be gone, and the task must not spend its next try on a dead neighbour.
        while self._idle:
            self._question(self._idle.pop())

    def _kill(self, actor: Any) -> None:
        self._actors.remove(actor)
        with suppress(ConnectionError):
            self._ray.kill(actor)

    def _release(self) -> None:
        self._idle, self._starting = [], {}
        for actor in list(self._actors):
            self._kill(actor)

    def close(self) -> None:
        with self._session:
            self._release()
        self._ray = self._worker = None
