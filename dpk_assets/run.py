"""One run of a recipe: prepare it, do what is stale, and sum it up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dpk_assets.explain.report.publishing import refresh
from dpk_assets.history.journal import Listener, run_noted
from dpk_assets.recipe.bound import BoundRecipe
from dpk_assets.recipe.call import remember
from dpk_assets.summary import BuildFailed, Summary, summarize
from resources.build import Build
from resources.graph.graph import Graph
from resources.graph.step import Step
from resources.needs import check_needs
from resources.tasks.workers import Progress


@contextmanager
def prepared(
    bound: BoundRecipe, until: str | None, *, writer: bool, progress: Progress | None = None
) -> Iterator[tuple[Build, list[Step]]]:
    """A build that knows its inputs and has passed every check, and the steps to run."""
    steps = Graph(bound.steps).until(until)
    bound.runtime.executor()  # Refuses a missing extra or Java.
    bound.check_input_if_new()
    with bound.open(writer=writer, progress=progress) as build:
        check_needs(build.graph, steps)
        build.admit()
        build.inspect()
        build.check(steps)
        if writer:
            build.tidy()
            remember(bound.call, bound.limit, build)
        if writer and build.withdrawn:
            refresh(build.store)
        yield build, steps


def dry_run(bound: BoundRecipe, until: str | None = None) -> Summary:
    with prepared(bound, until, writer=False) as (build, steps):
        return summarize(build, steps, dry_run=True)


def materialize(
    bound: BoundRecipe,
    until: str | None = None,
    listener: Listener | None = None,
    progress: Progress | None = None,
) -> Summary:
    with prepared(bound, until, writer=True, progress=progress) as (build, steps):
        return bring_up_to_date(build, steps, listener or (lambda note: None))


def bring_up_to_date(build: Build, steps: Sequence[Step], listener: Listener) -> Summary:
    if stale := build.stale_nodes(steps):
        build.start_workers(stale)
        run_noted(build, stale, listener)
    return finish(build, steps)


def finish(build: Build, steps: Sequence[Step]) -> Summary:
    refresh(build.store)
    summary = summarize(build, steps)
    if build.failures:
        raise BuildFailed(summary, next(iter(build.failures.values())).traceback)
    return summary
