"""What a kind of step has to say, and what the driver offers it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from resources.planning.dependencies import Shape
from resources.planning.plan import Plan
from resources.runtimes.base import Failure
from resources.store.manifest import Manifest, Stage, Unit
from resources.tasks.setup import StepSetup, UnitTask
from resources.tasks.workers import Workers

Tasks = Mapping[Unit, UnitTask]
Results = dict[Unit, Manifest | Failure]


@dataclass(frozen=True)
class Driver:
    """One step's share of a run."""

    setup: StepSetup
    plan: Plan
    workers: Workers
    shard_size: int

    def run(self, function: Callable[[StepSetup, Any], Manifest], given: Mapping[Unit, Any]) -> Results:
        """Has workers call `function` for each unit, and records the manifests that come back."""
        results: Results = {}
        step = self.setup.step
        label = next((node.name for unit in given for node in step.nodes if unit.stage in node.stages), None)
        for unit, result in self.workers.run(step, partial(function, self.setup), given, label):
            results[unit] = result
            if isinstance(result, Manifest):
                self.plan.record(unit, result)
        return results


class Kind(ABC):
    @abstractmethod
    def shape(self, name: str, ancestors: Sequence[str]) -> Shape:
        """Its stages and what each reads, given the steps that lead to it, its parent last."""

    @abstractmethod
    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> Results:
        """Redo these outdated units of one stage."""
