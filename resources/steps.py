"""A transform with its options and its place in a pipeline, in a form that travels to workers."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from pydantic import SecretStr

from resources.digests import canonical_json, digest
from resources.manifest import Stage
from transforms.base import BatchTransform, Transform
from transforms.corpus import CorpusFilter, CorpusSummary
from transforms.export import CorpusExport, Export
from transforms.registry import Reference
from transforms.source import Source

HARDWARE_OPTIONS = frozenset({"num_cpus", "num_gpus", "memory"})


@dataclass(frozen=True)
class Step:
    name: str
    parent: str | None
    reference: Reference
    options_json: str = field(repr=False)

    @classmethod
    def of(cls, name: str, parent: str | None, reference: Reference, transform: Transform) -> Self:
        options = transform.model_dump(mode="json", exclude_unset=True)
        secrets = {key: value.get_secret_value() for key, value in transform if isinstance(value, SecretStr)}
        return cls(name, parent, reference, json.dumps(options | secrets))

    def __reduce__(self) -> tuple[Any, ...]:
        # Leaves behind the cached transform, which may hold a model.
        return Step, (self.name, self.parent, self.reference, self.options_json)

    def instantiate(self) -> Transform:
        return self.reference.load().model_validate(json.loads(self.options_json))

    @cached_property
    def transform(self) -> Transform:
        return self.instantiate()

    @cached_property
    def stored_options(self) -> dict[str, Any]:
        """The options that bear on the result, and so hold no secret."""
        options = self.transform.model_dump(exclude=set(self.transform.operational | HARDWARE_OPTIONS))
        return dict(json.loads(canonical_json(options)))

    @cached_property
    def identity(self) -> dict[str, str]:
        """The step's own share of each of its fingerprints."""
        code = [self.reference.name.rpartition(":")[2], self.transform.version, self.reference.code_digest()]
        return {"code": digest(code), "options": digest(self.stored_options)}

    @cached_property
    def nodes(self) -> tuple["Node", ...]:
        """Its assets. The last one bears the step's name."""
        match self.transform:
            case CorpusFilter():
                index = Node(f"{self.name}_index", self, (Stage.KEYS, Stage.DECISIONS))
                return index, Node(self.name, self, (Stage.SHARD,))
            case CorpusSummary():
                return (Node(self.name, self, (Stage.KEYS, Stage.WHOLE)),)
            case Export():
                return (Node(self.name, self, (Stage.SHARD, Stage.WHOLE)),)
            case CorpusExport():
                return (Node(self.name, self, (Stage.WHOLE,)),)
        return (Node(self.name, self, (Stage.SHARD,)),)

    @property
    def stages(self) -> list[Stage]:
        return [stage for node in self.nodes for stage in node.stages]

    @property
    def result_stage(self) -> Stage:
        return Stage.SHARD if Stage.SHARD in self.stages else Stage.WHOLE

    @property
    def gives_documents(self) -> bool:
        return isinstance(self.transform, Source | BatchTransform | CorpusFilter)

    @property
    def is_export(self) -> bool:
        return isinstance(self.transform, Export | CorpusExport)


@dataclass(frozen=True)
class Node:
    """The stages of a step that make up one asset of the graph."""

    name: str
    step: Step
    stages: tuple[Stage, ...]

    @property
    def partitioned(self) -> bool:
        return Stage.SHARD in self.stages

    @property
    def is_index(self) -> bool:
        return Stage.DECISIONS in self.stages
