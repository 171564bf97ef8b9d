"""Opens the two outputs, and says which step of one stands against which of the other."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from dpk_assets.explain.output import Output, open_store, recorded_recipe
from resources.graph.record import StepRecord
from resources.store.store import Store


class _Compared(Output):
    """It conceals what the other's redactors hide too, or a diff would list just the secrets."""

    def __init__(self, store: Store, others: Sequence[StepRecord]) -> None:
        self._foreign = [s.model_copy(update={"name": f"other/{s.name}"}) for s in others if s.conceals]
        super().__init__(store)

    def redactors_after(self, step: StepRecord) -> list[StepRecord]:
        own = [(s.transform, s.options) for s in self.steps.values() if s.conceals]
        foreign = (s for s in self._foreign if (s.transform, s.options) not in own)
        return [*super().redactors_after(step), *foreign]


def open_both(a: str, b: str) -> tuple[Output, Output]:
    one, other = open_store(a), open_store(b)
    return _Compared(one, recorded_recipe(other).steps), _Compared(other, recorded_recipe(one).steps)


class Side(NamedTuple):
    """A step that gives documents, in one of the outputs."""

    output: Output
    step: StepRecord

    @property
    def is_built(self) -> bool:
        return self.output.is_complete(self.step)

    @property
    def schema(self) -> pa.Schema:
        return self.output.stored_rows(self.step).schema

    @property
    def text_column(self) -> str:
        """The recipe's. A step may work on another."""
        return str(self.output.source.options["text_column"])

    @property
    def documents(self) -> int:
        return sum(result.rows_out for result in self.output.results[self.step.name].values())


def all_inputs(a: Output, b: Output) -> list[str]:
    return sorted({*a.sources, *b.sources})


def step_names(a: Output, b: Output) -> list[str]:
    """A's steps, and each of B's own before the next one that they share."""
    names, own = [*a.steps], list[str]()
    for name in b.steps:
        if name in a.steps:
            names[names.index(name) : names.index(name)], own = own, []
        else:
            own.append(name)
    return names + own


def sides(a: Output, b: Output, name: str) -> tuple[Side, Side]:
    return _side(a, b, name), _side(b, a, name)


def _side(output: Output, other: Output, name: str) -> Side:
    """A step that it lacks is stood in for by the last one before it that it has."""
    line = [name] if name in output.steps else [step.name for step in other.ancestors(other.steps[name])]
    step = next((output.steps[n] for n in reversed(line) if n in output.steps), output.source)
    # An export stands for the documents that it is made of.
    return Side(output, output.steps[step.parent] if step.parent and not step.gives_documents else step)
