"""Hands named tasks to the runtime, and tells a watcher how far they have come."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from resources.executors.base import Executor, Failure, Needs, Result, Task
from resources.steps import Step

Key = TypeVar("Key")

Progress = Callable[[str, int, int], None]
"""Called with a label, the tasks finished and all tasks."""


class Workers:
    def __init__(self, start: Callable[[], Executor], progress: Progress | None = None) -> None:
        self._start, self._progress = start, progress or (lambda *_: None)
        self._executor: Executor | None = None

    def run(
        self,
        step: Step,
        function: Callable[[Task], Result],
        tasks: Mapping[Key, Task],
        label: str | None = None,
    ) -> Iterator[tuple[Key, Result | Failure]]:
        if not tasks:
            return
        self._executor = self._executor or self._start()
        keys, transform = list(tasks), step.transform
        needs = Needs(transform.num_cpus, transform.num_gpus, transform.memory and int(transform.memory))
        self._progress(label or step.name, 0, len(keys))
        for done, (index, result) in enumerate(self._executor.map(function, list(tasks.values()), needs), 1):
            self._progress(label or step.name, done, len(keys))
            yield keys[index], result

    def close(self) -> None:
        if self._executor:
            self._executor.close()
            self._executor = None
