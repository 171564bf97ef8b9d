"""A pipeline's steps, and what can be known about them before any work."""

from collections.abc import Iterable, Iterator, Sequence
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
from transforms.columns import IDENTITY
from transforms.errors import UsageError, did_you_mean, install_hint
from transforms.source import Source


class Graph:
    """Lives for one run, and so asks each transform once for its outside state."""

    def __init__(self, steps: Sequence[Step], side: SideInputs | None = None) -> None:
        # Copies, since a step's transform may have cached a file that has changed since.
        self.steps = {step.name: replace(step) for step in steps}
        self.source = self.steps[steps[0].name]
        self.pins: dict[str, models.Pins] = {}
        self._side = side
        self._states: dict[str, str] = {}

    @property
    def reader(self) -> Source:
        return cast(Source, self.source.transform)

    def lineage(self, step: Step) -> list[Step]:
        """The step and all that lead to it, the source first."""
        return [*(self.lineage(self.steps[step.parent]) if step.parent else ()), self.steps[step.name]]

    def until(self, name: str | None) -> list[Step]:
        if name is None:
            return list(self.steps.values())
        if name not in self.steps:
            raise UsageError(f"There is no step '{name}'. {did_you_mean(name, self.steps, 'steps')}")
        return self.lineage(self.steps[name])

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

    def source_schema(self, catalog: Catalog) -> pa.Schema:
        with _blaming(self.source):
            columns = self.reader.merge_schemas(catalog.inspections())
        return pa.schema([*columns, *IDENTITY])

    def schemas(self, steps: Iterable[Step], source_schema: pa.Schema) -> dict[str, pa.Schema]:
        """Each step's result schema. Working them out checks columns and SQL."""
        found = {self.source.name: source_schema}
        for step in (earlier for last in steps for earlier in self.lineage(last)):
            if step.parent and step.name not in found:
                with _blaming(step):
                    found[step.name] = step.transform.output_schema(found[step.parent])
                    if step.gives_documents and not set(IDENTITY.names) <= set(found[step.name].names):
                        raise UsageError(f"it must keep the columns {' and '.join(IDENTITY.names)}.")
        return found


def nodes_of(steps: Iterable[Step]) -> list[Node]:
    return [node for step in steps for node in step.nodes]


@contextmanager
def _blaming(step: Step) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"Step '{step.name}': {step.without_secrets(str(error))}") from error
