"""What a kind of step has to say."""

from abc import ABC, abstractmethod

from resources.planning.dependencies import Place, Shape
from resources.store.manifest import Stage
from resources.tasks.driver import Driver, Tasks


class Kind(ABC):
    @abstractmethod
    def shape(self, place: Place) -> Shape:
        """Its stages and what each reads."""

    @abstractmethod
    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> None:
        """Redo these outdated units of one stage."""
