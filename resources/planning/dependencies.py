"""What each stage of a step reads, as data. It is recorded with the output, so it needs no transform."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from resources.store.manifest import Stage


class Scope(StrEnum):
    FACT = "fact"
    """Something that only a run knows, such as a model's digest. The cause's name says what."""
    INPUTS = "inputs"
    """The input files of the unit's shard."""
    SAME_SHARD = "same shard"
    ALL_SHARDS = "all shards"
    WITH_LEDGERS = "all shards with their ledgers"


@dataclass(frozen=True)
class Dependency:
    scope: Scope
    on: tuple[tuple[str, Stage], ...] = ()
    """Steps, each with one of its stages."""


FACT = Dependency(Scope.FACT)
OWN = {"code": FACT, "options": FACT, "state": FACT}
"""Causes that every stage has."""


def same_shard(step: str, stage: Stage = Stage.SHARD, cause: str = "input") -> dict[str, Dependency]:
    return {cause: Dependency(Scope.SAME_SHARD, ((step, stage),))}


def all_shards(*on: tuple[str, Stage], scope: Scope = Scope.ALL_SHARDS) -> dict[str, Dependency]:
    return {"corpus": Dependency(scope, on)}


class Product(StrEnum):
    DOCUMENTS = "documents"
    ROWS = "rows"
    """A table of something else, such as packed sequences or word counts."""
    FILES = "files"


@dataclass(frozen=True)
class Shape:
    """All that the rest of the engine knows of a step's kind."""

    gives: Product
    stages: dict[Stage, dict[str, Dependency]]
    """In order. Each maps the causes of its fingerprints to what they follow from."""

    @property
    def result_stage(self) -> Stage:
        return Stage.SHARD if Stage.SHARD in self.stages else Stage.WHOLE


class Shaped:
    """A step, or the record of one."""

    if TYPE_CHECKING:

        @property
        def shape(self) -> Shape: ...

    @property
    def gives_documents(self) -> bool:
        return self.shape.gives is Product.DOCUMENTS

    @property
    def is_export(self) -> bool:
        return self.shape.gives is Product.FILES
