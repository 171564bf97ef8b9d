"""A recipe bound to its input, output and runtime."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from dpk_assets.recipe.call import Call
from dpk_assets.recipe.loading import RecipeLike, load_recipe
from dpk_assets.recipe.options import DEFAULT_SHARD_SIZE, parse_size
from resources.build import Build
from resources.graph.graph import Graph
from resources.graph.step import Step
from resources.inputs.listing import Covering, Inputs
from resources.preflight import worker_check
from resources.runtimes.choice import RuntimeChoice
from resources.storage import absolute, open_folder
from resources.storage.inputs import InputFolders
from resources.store.store import Store
from resources.tasks.workers import Progress, Workers
from transforms.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from resources.runtimes.dagster_resources import Runtime

InputLike = str | PathLike[str] | Mapping[str, str | PathLike[str]]
"""One path or URL, or one for each of some named inputs."""


@dataclass(frozen=True)
class BoundRecipe:
    """All that a Pipeline is, for the rest of the package."""

    name: str
    description: str
    steps: Sequence[Step]
    inputs: Mapping[str, str]
    """The path or URL of each, by its name. That of an input without a name is under `""`."""
    output: str
    runtime: Runtime | RuntimeChoice
    shard_size: int
    allow_deletion: bool = False
    limit: int | None = None
    """For a trial, about the most documents to read of each input."""
    call: Call | None = None

    @contextmanager
    def open(
        self,
        *,
        writer: bool,
        runtime: Runtime | None = None,
        progress: Progress | None = None,
        on_wait: Callable[[], None] | None = None,
    ) -> Iterator[Build]:
        inputs = self._inputs()
        store = Store(open_folder(self.output), Covering(tuple(inputs.values())))
        folders = InputFolders.of({name: each.folder for name, each in inputs.items()})
        with ExitStack() as stack:
            if writer:
                stack.enter_context(store.writing(self.name, [step.name for step in self.steps], on_wait))
            else:
                store.check_format(self.name)
            check = partial(worker_check, folders, store.folder, writer=writer)
            workers = stack.enter_context(
                closing(Workers((runtime or self.runtime).executor, progress, check))
            )
            parts = self.name, self.steps, inputs, store, workers, self.shard_size
            yield Build(*parts, writer=writer, allow_deletion=self.allow_deletion)

    def check_input_if_new(self) -> None:
        """A wrong input must not leave an empty output folder behind."""
        if not Store(open_folder(self.output)).check_format(self.name):
            for name, inputs in self._inputs().items():
                inputs.list(Graph(self.steps).reader(name))

    def _inputs(self) -> dict[str, Inputs]:
        return {
            name: Inputs(location, self.output, name, self.limit) for name, location in self.inputs.items()
        }


def bind(
    recipe: RecipeLike,
    input: InputLike | None,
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
    settings = {**(options or {}), **({"name": name} if name else {})}
    call = Call.of(recipe, settings, loaded.steps, names_output=output is not None, runtime=runtime)
    inputs = _located(loaded.inputs, input or defaults.get("input"))
    if not (output := output or defaults.get("output")):
        raise UsageError("Name the output folder (-o).")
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
    places, size = (inputs, absolute(output)), parse_size(shard_size)
    return BoundRecipe(
        safe_name, loaded.description, loaded.steps, *places, chosen, size, allow_deletion, call=call
    )


def _located(in_recipe: Mapping[str, str | None], given: InputLike | None) -> dict[str, str]:
    """A plain path is the unnamed input or, with none, a folder with a subfolder for each named one."""
    named = dict(given) if isinstance(given, Mapping) else {"": given} if given else {}
    if "" in named and "" not in in_recipe:
        above, open_names = absolute(named.pop("")), [name for name, place in in_recipe.items() if not place]
        if not open_names:
            example = next(iter(in_recipe))
            raise UsageError(f"The recipe names its inputs itself. Replace one with -i {example}=PATH.")
        named = {name: f"{above}/{name}" for name in open_names} | named
    for name in named.keys() - in_recipe.keys():
        raise UsageError(
            f"There is no input '{name}'. {did_you_mean(name, filter(None, in_recipe), 'inputs')}"
        )
    places = {name: named.get(name) or place for name, place in in_recipe.items()}
    if missing := [name for name, place in places.items() if not place]:
        flags = " ".join(f"-i {name}=PATH" if name else "-i" for name in missing)
        raise UsageError(f"Name the input{'s' * (len(missing) > 1)} ({flags}).")
    return {name: absolute(place) for name, place in places.items() if place}
