"""A pipeline's steps, and what can be known about them before any work."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import cast

import pyarrow as pa

from resources.digests import canonical_json
from resources.graph.side_inputs import SideInputs
from resources.graph.step import Node, Step
from resources.store.catalog import Catalog
from transforms import models
from transforms.columns import IDENTITY, identity_of
from transforms.errors import UsageError, did_you_mean, install_hint
from transforms.source import Source
from transforms.uniting import united


class Graph:
    """Lives for one run, and so asks each transform once for its outside state."""

    def __init__(self, steps: Sequence[Step], side: SideInputs | None = None) -> None:
        # Copies, since a step's transform may have cached a file that has changed since.
        self.steps = {step.name: replace(step) for step in steps}
        self.sources = {step.origin: step for step in self.steps.values() if not step.parents}
        """By the name of their input."""
        self.pins: dict[str, models.Pins] = {}
        self._side = side
        self._states: dict[str, str] = {}

    def reader(self, origin: str) -> Source:
        return cast(Source, self.sources[origin].transform)

    def lineage(self, step: Step, *, references: bool = False) -> list[Step]:
        """The step and all that lead to it, in the recipe's order."""
        wanted = {step.name}
        for later in reversed(self.steps.values()):
            if later.name in wanted:
                wanted.update(later.parents, later.shape.reference.values() if references else ())
        return [each for each in self.steps.values() if each.name in wanted]

    def until(self, name: str | None) -> list[Step]:
        if name is None:
            return list(self.steps.values())
        if name not in self.steps:
            raise UsageError(f"There is no step '{name}'. {did_you_mean(name, self.steps, 'steps')}")
        return self.lineage(self.steps[name], references=True)

    def state(self, step: Step) -> str:
        if step.name not in self._states:
            with _blaming(step), models.recording() as self.pins[step.name]:
                for module, extra in step.transform.requires.items():
                    if find_spec(module) is None:
                        raise UsageError(f"it needs {module}. {install_hint(extra)}")
                own = self.steps[step.name]
                state = dict(own.transform.state()) | (self._side.state(own) if self._side else {})
                self._states[step.name] = canonical_json(state)
        return self._states[step.name]

    def schema(self, step: Step, catalog: Catalog, known: dict[str, pa.Schema]) -> pa.Schema:
        """Of the step's result. Working it out checks columns and SQL, and fills `known`."""
        for each in self.lineage(step, references=True):
            if each.name not in known:
                with _blaming(each):
                    known[each.name] = self._schema(each, catalog, known)
        return known[step.name]

    def _schema(self, step: Step, catalog: Catalog, known: Mapping[str, pa.Schema]) -> pa.Schema:
        if not step.parents:
            return pa.schema(
                [*self.reader(step.origin).merge_schemas(catalog.inspections(step.origin)), *IDENTITY]
            )
        arriving = united({parent: known[parent] for parent in step.parents})
        if step.against:
            _check_reference(step, arriving, known[step.against])
        schema = step.transform.output_schema(arriving)
        if step.gives_documents and not set(identity_of(arriving)) <= set(schema.names):
            raise UsageError(f"it must keep the columns {' and '.join(identity_of(arriving))}.")
        return schema


def _check_reference(step: Step, own: pa.Schema, reference: pa.Schema) -> None:
    if (name := step.transform.text_column) not in reference.names:
        hint = did_you_mean(name, reference.names, "columns")
        raise UsageError(f"its reference '{step.against}' has no column '{name}'. {hint}")
    if name in own.names:
        schemas = {step.parents[0]: own, str(step.against): reference}
        united({holder: pa.schema([schema.field(name)]) for holder, schema in schemas.items()})


def nodes_of(steps: Iterable[Step]) -> list[Node]:
    return [node for step in steps for node in step.nodes]


@contextmanager
def _blaming(step: Step) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"Step '{step.name}': {step.without_secrets(str(error))}") from error
