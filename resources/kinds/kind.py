"""What a kind of step has to say."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from resources.planning.dependencies import Shape
from resources.store.manifest import Stage
from resources.tasks.driver import Driver, Tasks


class Kind(ABC):
    @abstractmethod
    def shape(self, name: str, ancestors: Sequence[str]) -> Shape:
        """Its stages and what each reads, given the steps that lead to it, its parent last."""

    @abstractmethod
    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> None:
        """Redo these outdated units of one stage."""
