"""A recipe bound to its input, output and runtime."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from dpk_assets.recipe.loading import RecipeLike, load_recipe
from dpk_assets.recipe.options import DEFAULT_SHARD_SIZE, parse_size
from resources.build import Build
from resources.graph.graph import Graph
from resources.graph.step import Step
from resources.inputs.listing import Inputs
from resources.preflight import worker_check
from resources.runtimes.choice import RuntimeChoice
from resources.storage import absolute, open_folder
from resources.store.store import Store
from resources.tasks.workers import Progress, Workers
from transforms.errors import UsageError

if TYPE_CHECKING:
    from resources.runtimes.dagster_resources import Runtime


@dataclass(frozen=True)
class BoundRecipe:
    """All that a Pipeline is, for the rest of the package."""

    name: str
    description: str
    steps: Sequence[Step]
    input: str
    output: str
    runtime: Runtime | RuntimeChoice
    shard_size: int
    allow_deletion: bool = False

    @contextmanager
    def open(
        self,
        *,
        writer: bool,
        runtime: Runtime | None = None,
        progress: Progress | None = None,
        on_wait: Callable[[], None] | None = None,
    ) -> Iterator[Build]:
        inputs = Inputs(self.input, self.output)
        store = Store(open_folder(self.output), inputs.covers)
        with ExitStack() as stack:
            if writer:
                stack.enter_context(store.writing(self.name, [step.name for step in self.steps], on_wait))
            else:
                store.check_format(self.name)
            check = partial(worker_check, inputs, store.folder, writer=writer)
            workers = stack.enter_context(
                closing(Workers((runtime or self.runtime).executor, progress, check))
            )
            parts = self.name, self.steps, inputs, store, workers, self.shard_size
            yield Build(*parts, writer=writer, allow_deletion=self.allow_deletion)

    def check_input_if_new(self) -> None:
        """A wrong input must not leave an empty output folder behind."""
        if not Store(open_folder(self.output)).check_format(self.name):
            Inputs(self.input, self.output).list(Graph(self.steps).reader)


def bind(
    recipe: RecipeLike,
    input: str | PathLike[str] | None,
    output: str | PathLike[str] | None,
    *,
    name: str | None = None,
    options: Mapping[str, Any] | None = None,
    runtime: str | Runtime | None = None,
    address: str | None = None,
    workers: int | None = None,
    shard_size: str | int = DEFAULT_SHARD_SIZE,
    allow_deletion: bool = False,
) -> BoundRecipe:
    loaded = load_recipe(recipe, options, output_given=output is not None)
    defaults = loaded.defaults
    input, output = input or defaults.get("input"), output or defaults.get("output")
    if not input or not output:
        raise UsageError(f"Name the {'output folder (-o)' if input else 'input (-i)'}.")
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", str(output)):
        raise UsageError("The output's path holds a line break or another control character. Choose another.")
    chosen: Runtime | RuntimeChoice
    if isinstance(runtime, str | None):
        address = address or (None if runtime else defaults.get("address"))
        chosen = RuntimeChoice(
            runtime or defaults.get("runtime", "python"), address, workers or defaults.get("workers")
        )
    else:
        chosen = runtime
    safe_name = re.sub(r"[^A-Za-z0-9_]+", "_", name or loaded.name).strip("_") or "pipeline"
    places, size = (absolute(input), absolute(output)), parse_size(shard_size)
    return BoundRecipe(safe_name, loaded.description, loaded.steps, *places, chosen, size, allow_deletion)
