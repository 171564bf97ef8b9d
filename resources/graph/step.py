"""A transform with its options and its place in a pipeline, in a form that travels to workers."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import SecretStr

from resources.digests import canonical_json, digest
from resources.discretion import HIDDEN, discreet, secrets
from resources.store.manifest import Stage
from transforms.base import BatchTransform, Transform, names_a_file
from transforms.corpus import CorpusFilter, CorpusSummary
from transforms.export import CorpusExport, Export
from transforms.registry import Reference, built_in
from transforms.source import Source

HARDWARE_OPTIONS = frozenset({"num_cpus", "num_gpus", "memory"})
ENGINE_VERSION = 2
"""Raise it when the engine would store another result for the same transform and input."""


@dataclass(frozen=True)
class Step:
    name: str
    parent: str | None
    reference: Reference
    options_json: str = field(repr=False)
    folders: tuple[str, ...] = ()
    """Those that its paths were relative to."""

    @classmethod
    def of(
        cls,
        name: str,
        parent: str | None,
        reference: Reference,
        transform: Transform,
        folders: tuple[str, ...],
    ) -> Self:
        options = transform.model_dump(mode="json", exclude_unset=True)
        hidden = {key: value.get_secret_value() for key, value in transform if isinstance(value, SecretStr)}
        return cls(name, parent, reference, json.dumps(options | hidden), folders)

    def __reduce__(self) -> tuple[Any, ...]:
        # Leaves behind the cached transform, which may hold a model.
        return Step, (self.name, self.parent, self.reference, self.options_json)

    def instantiate(self) -> Transform:
        return self.reference.load().model_validate(json.loads(self.options_json))

    @cached_property
    def transform(self) -> Transform:
        return self.instantiate()

    @cached_property
    def _options(self) -> dict[str, Any]:
        """Those that bear on the result."""
        options = self.transform.model_dump(exclude=set(self.transform.operational | HARDWARE_OPTIONS))
        return dict(json.loads(canonical_json(options)))

    @property
    def _is_foreign(self) -> bool:
        return self.reference.name not in built_in()

    @cached_property
    def stored_options(self) -> dict[str, Any]:
        """Fit to be stored and shown: they hold no secret and no local path."""
        fields = type(self.transform).model_fields
        options = {
            name: value for name, value in self._options.items() if name not in fields or fields[name].repr
        }
        return dict(discreet(options, foreign=self._is_foreign, folders=self.folders))

    def without_secrets(self, text: str) -> str:
        """A message from its transform, which may quote an option."""
        options, fields = json.loads(self.options_json), type(self.transform).model_fields
        declared = (
            value
            for name, value in options.items()
            if isinstance(getattr(self.transform, name), SecretStr) or not fields[name].repr
        )
        for secret in [*declared, *secrets(options if self._is_foreign else {})]:
            # Hiding a very short one would garble the message, and so give it away.
            text = text.replace(secret, HIDDEN) if isinstance(secret, str) and len(secret) > 5 else text
        return text

    @cached_property
    def identity(self) -> dict[str, str]:
        """The step's own share of each of its fingerprints. A file counts by its content, in `state`."""
        name, fields = self.reference.name.rpartition(":")[2], type(self.transform).model_fields
        code = [name, self.transform.version, self.reference.code_digest(), ENGINE_VERSION]
        options = {
            option: PurePosixPath(value).name
            for option, value in self._options.items()
            if str(value).startswith("/") and option in fields and names_a_file(fields[option])
        }
        return {"code": digest(code), "options": digest(self._options | options)}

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
