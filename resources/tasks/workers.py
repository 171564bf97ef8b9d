"""Hands named tasks to the runtime, and tells a watcher how far they have come."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import TypeVar

from resources.graph.step import Step
from resources.runtimes.base import Check, Executor, Failure, Needs, Result, Task
from resources.tasks.stalls import watching
from transforms.errors import name_some

Key = TypeVar("Key")

Progress = Callable[[str, int, int], None]
"""Called with a label, the tasks finished and all tasks."""


class Workers:
    def __init__(
        self,
        make_executor: Callable[[], Executor],
        progress: Progress | None = None,
        make_check: Callable[[], Check] | None = None,
    ) -> None:
        self._make_executor, self._make_check = make_executor, make_check
        self._progress = progress or (lambda *_: None)
        self._executor: Executor | None = None
        self.describe: Callable[[object], str] = str
        """Says what the task of a key holds."""

    def start(self) -> Executor:
        """Acts once. Raises UsageError for a cluster out of reach, or a worker unfit for this run."""
        if self._executor is None:
            with ExitStack() as on_failure:
                executor = on_failure.enter_context(closing(self._make_executor()))
                executor.start(self._make_check)
                on_failure.pop_all()
            self._executor = executor
        return self._executor

    def run(
        self,
        step: Step,
        function: Callable[[Task], Result],
        tasks: Mapping[Key, Task],
        label: str | None = None,
    ) -> Iterator[tuple[Key, Result | Failure]]:
        if not tasks:
            return
        executor = self.start()
        keys, transform = list(tasks), step.transform
        needs = Needs(transform.num_cpus, transform.num_gpus, transform.memory and int(transform.memory))
        self._progress(label or step.name, 0, len(keys))

        def report(stalled: list[int], seconds: float) -> None:
            held = name_some(self.describe(keys[index]) for index in stalled)
            logging.getLogger("dpk_assets").warning(
                "%s: after %.0f s, a worker has still not finished %s.",
                label or step.name,
                seconds,
                ascii(held)[1:-1],
            )

        with watching(len(keys), report) as watch:
            for done, (index, result) in enumerate(executor.map(function, list(tasks.values()), needs), 1):
                watch.ended(index)
                self._progress(label or step.name, done, len(keys))
                if isinstance(result, Failure):
                    result = result.worded(step.without_secrets)
                yield keys[index], result

    def close(self) -> None:
        if self._executor:
            self._executor.close()
            self._executor = None
