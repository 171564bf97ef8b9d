"""One run of a recipe: prepare it, launch what is stale, and sum it up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dpk_assets.explain.report.publishing import refresh
from dpk_assets.orchestration.history_folder import forget_failures
from dpk_assets.recipe.bound import BoundRecipe
from dpk_assets.summary import BuildFailed, Summary, summarize
from resources.build import Build
from resources.graph.graph import Graph
from resources.graph.step import Step
from resources.tasks.workers import Progress

if TYPE_CHECKING:
    from dpk_assets.orchestration.launch import History


@contextmanager
def prepared(
    bound: BoundRecipe, until: str | None, *, writer: bool, progress: Progress | None = None
) -> Iterator[tuple[Build, list[Step]]]:
    """A build that knows its inputs and has passed every check, and the steps to run."""
    steps = Graph(bound.steps).until(until)
    bound.runtime.executor()  # Refuses a missing extra or Java.
    bound.check_input_if_new()
    with bound.open(writer=writer, progress=progress) as build:
        for step in steps:
            build.graph.state(step)
        build.admit()
        if writer and build.withdrawn:
            forget_failures(bound.output)
        build.inspect()
        build.check(steps)
        if writer:
            build.tidy()
        if writer and build.withdrawn:
            refresh(build.store)
        yield build, steps


def dry_run(bound: BoundRecipe, until: str | None = None) -> Summary:
    with prepared(bound, until, writer=False) as (build, steps):
        return summarize(build, steps, dry_run=True)


def materialize(
    bound: BoundRecipe, until: str | None, history: History, progress: Progress | None = None
) -> Summary:
    with prepared(bound, until, writer=True, progress=progress) as (build, steps):
        if stale := build.stale_nodes(steps):
            build.start_workers(stale)  # Outside Dagster, a refusal is still one line.

            from dpk_assets.orchestration.launch import launch

            launch(bound, build, stale, history)
        return finish(build, steps)


def finish(build: Build, steps: Sequence[Step]) -> Summary:
    refresh(build.store)
    summary = summarize(build, steps)
    if build.failures:
        raise BuildFailed(summary, next(iter(build.failures.values())).traceback)
    return summary
