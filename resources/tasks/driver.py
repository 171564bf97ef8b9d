"""One step's share of a run, as the driver sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from resources.planning.plan import Plan
from resources.runtimes.base import Failure
from resources.store.manifest import Manifest, Unit
from resources.tasks.setup import StepSetup, UnitTask, do_unit
from resources.tasks.workers import Workers

Tasks = Mapping[Unit, UnitTask]


class StageFailed(Exception):
    """Work that all of a stage's units wait for has failed."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@dataclass(frozen=True)
class Driver:
    setup: StepSetup
    plan: Plan
    workers: Workers
    shard_size: int
    results: dict[Unit, Manifest | Failure]

    def run(
        self, work: Callable[..., None], tasks: Tasks, more: Callable[[str], tuple[Any, ...]] = lambda _: ()
    ) -> None:
        """Workers call `work` with each unit's context and with `more(shard)`, and commit the unit."""
        given, step = {unit: (task, *more(unit.shard)) for unit, task in tasks.items()}, self.setup.step
        label = next(node.name for unit in tasks for node in step.nodes if unit.stage in node.stages)
        for unit, result in self.workers.run(step, partial(do_unit, work, self.setup), given, label):
            self.results[unit] = result
            if isinstance(result, Manifest):
                self.plan.record(unit, result)

    def map(self, function: Callable[[Any], Any], tasks: list[Any]) -> list[Any]:
        """For work that is no unit's own. Raises StageFailed."""
        step = self.setup.step
        results = dict(self.workers.run(step, function, dict(enumerate(tasks)), step.nodes[0].name))
        for failure in (result for result in results.values() if isinstance(result, Failure)):
            raise StageFailed(failure)
        return [results[index] for index in range(len(tasks))]
