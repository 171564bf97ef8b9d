"""`Pipeline.materialize(instance=...)`: a run in this process, entered into an instance as it goes."""

import dagster as dg

from dpk_assets.history.journal import RunNote
from dpk_assets.orchestration.activity import is_idle
from dpk_assets.orchestration.definitions import definitions
from dpk_assets.orchestration.layout import Layout, build_job
from dpk_assets.orchestration.mirror import Mirror
from dpk_assets.orchestration.partitions import sync_partitions
from dpk_assets.orchestration.replay import Replay
from dpk_assets.orchestration.status import show
from dpk_assets.recipe.bound import BoundRecipe
from dpk_assets.run import bring_up_to_date, prepared
from dpk_assets.summary import Summary


def materialize_in(instance: dg.DagsterInstance, bound: BoundRecipe, until: str | None) -> Summary:
    layout, notes = Layout(bound), list[RunNote]()
    replay = Replay(
        instance, layout, lambda: definitions(bound).resolve_job_def(build_job(bound.name)), "materialize()"
    )

    def enter(note: RunNote) -> None:
        notes[:] = [note]
        replay.catch_up(note)

    with prepared(bound, until, writer=True) as (build, steps):
        try:
            return bring_up_to_date(build, steps, enter)
        finally:
            sync_partitions(instance, layout, build, retire=is_idle(instance, layout))
            show(Mirror(instance, layout, build), replay, notes)
