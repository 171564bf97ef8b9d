"""What the steps of a Dagster run do."""

from collections.abc import Collection, Iterable

import dagster as dg

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.publishing import left_alone, publish
from dpk_assets.orchestration.failures import discreet_failure
from dpk_assets.orchestration.layout import BACKFILL_TAG
from dpk_assets.orchestration.mirror import Mirror
from dpk_assets.orchestration.session import Session
from dpk_assets.orchestration.states import AssetState
from dpk_assets.recipe.call import remember
from dpk_assets.summary import nothing_to_train_on
from resources.graph.graph import nodes_of
from resources.graph.step import Node, Step
from resources.runtimes.base import Failure, failure_of
from resources.store.manifest import WHOLE
from transforms.errors import UsageError


def take_in(origin: str, context: dg.AssetExecutionContext, session: Session) -> None:
    session.take_in(origin)
    if (build := session.writer()).catalog.vacated:
        build.tidy()
    mirror = session.mirror()
    _log(context, mirror, mirror.states.of_inputs(origin), [WHOLE])


def build_node(node: Node, context: dg.AssetExecutionContext, session: Session) -> None:
    step, asked = node.step, _shards(context) if node.partitioned else [WHOLE]
    build = session.writer()
    if not step.parents:
        session.take_in(step.origin)
        mirror = session.mirror()
        mirror.show(mirror.states.of_inputs(step.origin))
    if not build.catalog.inputs:
        raise UsageError(f"No input has been taken in yet. Materialize {build.name}/inputs first.")
    _build_other_branches(session, session.layout.branch(step), build.graph.lineage(step, references=True))
    is_whole = not node.partitioned or session.means_all(step, asked)
    failures = _run(session, node, None if is_whole else set(asked))
    if not failures and (cause := nothing_to_train_on(build, step)):
        raise UsageError(cause)
    mirror = session.mirror()
    state = mirror.states.of_node(node)
    mirror.show(state, but=asked)
    # Dagster marks the whole range as failed, except for the shards that were reported first.
    if node.partitioned or not failures:
        _log(context, mirror, state, [shard for shard in asked if shard not in failures])
    if failures:
        raise discreet_failure(build, step, failures)
    if node.partitioned and BACKFILL_TAG in context.run.tags:
        _excuse_withdrawn(context, state, [shard for shard in asked if shard not in build.plan.shards])


def write_report(context: dg.AssetExecutionContext, session: Session) -> None:
    if (build := session.writer()).catalog.vacated or (session.is_automatic and build.plan.leftovers):
        build.tidy()
    store = build.store
    _build_other_branches(session, session.layout.name, session.layout.bound.steps)
    written = publish(output := Output(store))
    for warning in [*output.caveats, *(left_alone(store, name) for name in written if not written[name])]:
        context.log.warning(warning)
    mirror = session.mirror()
    _log(context, mirror, mirror.states.of_report(), [WHOLE])


def _shards(context: dg.AssetExecutionContext) -> list[str]:
    has_shards = context.has_partition_key or context.has_partition_key_range
    if not has_shards or not (shards := list(context.partition_keys)):
        raise UsageError("The run names no shard. Give it one, or a range in the order of registration.")
    return shards


def _run(session: Session, node: Node, shards: Collection[str] | None) -> dict[str, Failure]:
    """Returns what failed, by shard."""
    build = session.writer()
    build.check([node.step])
    build.tidy()
    remember(session.layout.bound.call, None, build)
    try:
        return {unit.shard: failure for unit, failure in build.run(node, shards).items()}
    except UsageError:
        raise
    except Exception as error:  # Some of a transform's code runs in this process.
        return {WHOLE: failure_of(error).worded(node.step.without_secrets)}


def _build_other_branches(session: Session, own: str, steps: Iterable[Step]) -> None:
    """Each branch has a run of its own, and theirs start in any order. The schedule's has only the last."""
    build = session.writer()
    for node in nodes_of(steps) if session.is_automatic else ():
        if session.layout.branch(node.step) == own:
            continue
        if not node.step.parents:
            session.take_in(node.step.origin)
        if build.stale_shards(node):
            failures, mirror = _run(session, node, None), session.mirror()
            mirror.show_assets()
            if failures:
                raise discreet_failure(build, node.step, failures)


def _log(context: dg.AssetExecutionContext, mirror: Mirror, state: AssetState, shards: list[str]) -> None:
    for materialization in mirror.materializations(state, [s for s in shards if s in state.versions]):
        context.log_event(materialization)


def _excuse_withdrawn(context: dg.AssetExecutionContext, state: AssetState, shards: list[str]) -> None:
    """A backfill fails if a shard that it was launched with is retired, or is not heard of."""
    for shard in shards:
        shown = {"withdrawn": True, "dagster/partition_row_count": 0}
        description = "Withdrawn: its files are deleted, and the partition goes when the backfill has ended."
        context.log_event(dg.AssetMaterialization(state.key, description, shown, partition=shard))
