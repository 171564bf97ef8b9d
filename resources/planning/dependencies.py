"""What each stage of a step reads, as data. It is recorded with the output, so it needs no transform."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from resources.store.identity import CHUNKS, WHOLE_DOCUMENTS, Packing
from resources.store.manifest import Stage


class Scope(StrEnum):
    FACT = "fact"
    """Something that only a run knows, such as a model's digest. The cause's name says what."""
    INPUTS = "inputs"
    """The input files of the unit's shard."""
    SAME_SHARD = "same shard"
    """Of the one among the steps that has the shard."""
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
CORPUS = "corpus"
"""The cause that follows from all shards."""


def same_shard(*steps: str, stage: Stage = Stage.SHARD, cause: str = "input") -> dict[str, Dependency]:
    return {cause: Dependency(Scope.SAME_SHARD, tuple((step, stage) for step in steps))}


def all_shards(*on: tuple[str, Stage], scope: Scope = Scope.ALL_SHARDS) -> dict[str, Dependency]:
    return {CORPUS: Dependency(scope, on)}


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
    origins: dict[str, str | None] = field(default_factory=lambda: {"": None})
    """The named inputs whose shards it has, each with the parent that it reads them from."""
    reference: dict[str, str] = field(default_factory=dict)
    """The same for documents that it only compares with. Their shards have keys, but no result."""
    reads_chunks: bool = False

    @property
    def readers(self) -> dict[str, str | None]:
        return {**self.origins, **self.reference}

    @property
    def packing(self) -> Packing:
        return CHUNKS if self.reads_chunks else WHOLE_DOCUMENTS

    def origins_of(self, stage: Stage) -> Collection[str]:
        return self.readers if stage in (Stage.KEYS, Stage.DECISIONS) else self.origins

    @property
    def result_stage(self) -> Stage:
        return Stage.SHARD if Stage.SHARD in self.stages else Stage.WHOLE


@dataclass(frozen=True)
class Place:
    """Where a step stands in its recipe."""

    name: str
    parents: Sequence[str]
    ancestors: Sequence[str]
    """All steps that lead to it, each after its own."""
    reference: Sequence[str] = ()
    """The step that it compares with, if there is one."""


class Shaped:
    """A step, or the record of one."""

    if TYPE_CHECKING:

        @property
        def shape(self) -> Shape: ...

    @property
    def parents(self) -> list[str]:
        """None for a source, several for a union."""
        return [*filter(None, dict.fromkeys(self.shape.origins.values()))]

    @property
    def parent(self) -> str | None:
        """The first of its parents."""
        return next(iter(self.parents), None)

    @property
    def against(self) -> str | None:
        """The step that it compares with."""
        return next(iter(self.shape.reference.values()), None)

    @property
    def origin(self) -> str:
        """For a source, the name of its input. That of a recipe's unnamed input is empty."""
        return next(iter(self.shape.origins))

    @property
    def gives_documents(self) -> bool:
        return self.shape.gives is Product.DOCUMENTS

    @property
    def is_export(self) -> bool:
        return self.shape.gives is Product.FILES
