"""A transform with its options and its place in a pipeline, in a form that travels to workers."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from pydantic import SecretStr

from resources.digests import canonical_json, digest
from resources.discretion import HIDDEN, discreet, secrets
from resources.planning.dependencies import Shape, Shaped
from resources.store.manifest import Stage
from transforms.base import Transform, names_a_file
from transforms.registry import Reference, built_in
from transforms.side import side_inputs

HARDWARE_OPTIONS = frozenset({"num_cpus", "num_gpus", "memory"})
ENGINE_VERSION = 3
"""Raise it when the engine would store another result for the same transform and input."""


@dataclass(frozen=True)
class Step(Shaped):
    name: str
    reference: Reference
    options_json: str = field(repr=False)
    shape: Shape = field(compare=False)
    folders: tuple[str, ...] = ()
    """Those that its paths were relative to."""

    @staticmethod
    def options_of(transform: Transform) -> str:
        options = transform.model_dump(mode="json", exclude_unset=True)
        hidden = {key: value.get_secret_value() for key, value in transform if isinstance(value, SecretStr)}
        return json.dumps(options | hidden)

    def __reduce__(self) -> tuple[Any, ...]:
        # Leaves behind the cached transform, which may hold a model.
        return Step, (self.name, self.reference, self.options_json, self.shape)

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
    def is_foreign(self) -> bool:
        return self.reference.name not in built_in()

    @cached_property
    def stored_options(self) -> dict[str, Any]:
        """Fit to be stored and shown: they hold no secret and no local path."""
        fields = type(self.transform).model_fields
        options = {
            name: value for name, value in self._options.items() if name not in fields or fields[name].repr
        }
        return dict(discreet(options, foreign=self.is_foreign, folders=self.folders))

    def without_secrets(self, text: str) -> str:
        """A message from its transform, which may quote an option."""
        options, fields = json.loads(self.options_json), type(self.transform).model_fields
        declared = (
            value
            for name, value in options.items()
            if isinstance(getattr(self.transform, name), SecretStr) or not fields[name].repr
        )
        for secret in [*declared, *secrets(options if self.is_foreign else {})]:
            # Hiding a very short one would garble the message, and so give it away.
            text = text.replace(secret, HIDDEN) if isinstance(secret, str) and len(secret) > 5 else text
        return text

    @cached_property
    def identity(self) -> dict[str, str]:
        """The step's own share of each of its fingerprints. A file counts by its content, in `state`."""
        name, fields = self.reference.name.rpartition(":")[2], type(self.transform).model_fields
        code = [name, self.transform.version, self.reference.code_digest(), ENGINE_VERSION]
        # These decide what its keys hold, and in which order they meet.
        code += [*self.shape.reference, *["chunks"] * self.shape.reads_chunks]
        options = {
            option: PurePosixPath(value).name
            for option, value in self._options.items()
            if str(value).startswith("/") and option in fields and names_a_file(fields[option])
        }
        options |= {option: str(bool(named)) for option, named in side_inputs(self.transform).items()}
        return {"code": digest(code), "options": digest(self._options | options)}

    @cached_property
    def nodes(self) -> tuple["Node", ...]:
        """Its assets. The last one bears the step's name."""
        stages = tuple(self.shape.stages)
        cut = stages.index(Stage.DECISIONS) + 1 if Stage.DECISIONS in stages else 0
        index = [Node(f"{self.name}_index", self, stages[:cut])] if cut else []
        return *index, Node(self.name, self, stages[cut:])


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
