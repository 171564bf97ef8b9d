"""The sensors and the schedule that keep an output in step with its input folders."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice, zip_longest

import dagster as dg

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.publishing import is_stale
from dpk_assets.orchestration.activity import is_idle, work_is_coming
from dpk_assets.orchestration.holds import AS_OPENED, other_recipe, pending_work
from dpk_assets.orchestration.layout import AUTOMATIC_TAG, BACKFILL_TAG, REPORT, Layout, build_job, ingest_job
from dpk_assets.orchestration.partitions import covering_range, sync_partitions
from dpk_assets.orchestration.replay import STARTED_BY_TAG
from resources.build import Build
from resources.digests import digest
from transforms.errors import UsageError

MOST_CHANGES_PER_TICK = 5000
SETTLING = "Waiting for changed inputs to settle."

Tick = list[dg.RunRequest] | dg.SkipReason


@dataclass(frozen=True)
class Automation:
    layout: Layout
    as_opened: str | None = None
    """The `pending_work` that nobody has asked for."""

    def watch_inputs(self, context: dg.SensorEvaluationContext, origin: str) -> Tick:
        """Take in the changes that have stood since the last tick, and so are not still being copied."""
        instance, earlier = context.instance, set((context.cursor or "").split())
        # Looking takes no lock, so that an idle sensor never turns a `dpk run` away.
        try:
            with self.layout.bound.open(writer=False) as build:
                changes, hold, unread = build.changes(origin), other_recipe(build), _unread(build, origin)
        except UsageError as error:
            return dg.SkipReason(str(error))
        found = islice(zip_longest(changes.sources, changes.changed.values()), MOST_CHANGES_PER_TICK)
        marks = {source: digest([source, info])[:10] for source, info in found}
        settled = {source for source, mark in marks.items() if mark in earlier}
        # Each of these calls for one run.
        taken_in = self._taken_in_by_hand(instance, origin) | unread

        def take_in(build: Build) -> Tick:
            tick = self._take_in(instance, build, origin, settled)
            taken_in.update(_unread(build, origin))
            earlier.update(taken_in)  # Not before now, since a busy output must be tried again.
            return tick

        tick: Tick = dg.SkipReason(hold or (SETTLING if marks else "No input has changed."))
        if not hold and (settled or taken_in - earlier):
            tick = self._as_writer(instance, take_in)
        context.update_cursor(" ".join([*marks.values(), *(taken_in & earlier)]) or "-")
        return tick

    def _taken_in_by_hand(self, instance: dg.DagsterInstance, origin: str) -> set[str]:
        """The last run that materialized the inputs, if a user launched it in Dagster."""
        event = instance.get_latest_materialization_event(self.layout.inputs_key(origin))
        run = self._launched_by_dagster(instance, event)
        return {run.run_id} if run and AUTOMATIC_TAG not in run.tags else set()

    def _take_in(self, instance: dg.DagsterInstance, build: Build, origin: str, settled: set[str]) -> Tick:
        build.admit(only=settled)
        new = {shard for r in build.catalog.inputs_of(origin).values() if not r.sha256 for shard in r.shards}
        if not new:
            return self._mend(instance, build)
        keys = self._keys(instance, build)[self.layout.branch(build.graph.sources[origin])]
        return [_request(ingest_job(self.layout.prefix(origin)), keys, new)]

    def follow_source(self, context: dg.SensorEvaluationContext, event: dg.EventLogEntry) -> Tick:
        """The event is only a wake-up call: a sensor sees just the latest one of each tick."""
        if not (run := self._launched_by_dagster(context.instance, event)):
            return dg.SkipReason("The source was built outside Dagster, which leaves the rest to its maker.")
        if self._covers_the_rest(context.instance, run):
            return dg.SkipReason("The run that materialized the source covers the later steps too.")
        # The source's run may still hold the lock, and this event will not come again: plan without it.
        return self._unless_held(lambda build: self._mend(context.instance, build))

    def _launched_by_dagster(
        self, instance: dg.DagsterInstance, event: dg.EventLogEntry | None
    ) -> dg.DagsterRun | None:
        run = instance.get_run_by_id(event.run_id) if event and event.run_id else None
        return run if run and STARTED_BY_TAG not in run.tags else None

    def _covers_the_rest(self, instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
        if AUTOMATIC_TAG in run.tags and run.job_name in map(build_job, self.layout.branches):
            return True
        backfill = instance.get_backfill(run.tags[BACKFILL_TAG]) if BACKFILL_TAG in run.tags else None
        selection = (backfill and backfill.asset_selection) or run.asset_selection
        if not selection:
            return run.job_name == build_job(self.layout.name)
        return {*self.layout.keys(self.layout.ends)} <= {*selection}

    def catch_up(self, context: dg.ScheduleEvaluationContext) -> Tick:
        def tick(build: Build) -> Tick:
            build.admit(only=set(build.changed_sources()[:MOST_CHANGES_PER_TICK]))
            requests = self._mend(context.instance, build)
            # A schedule has one job. The last branch's builds the others first.
            return requests[-1:] if isinstance(requests, list) else requests

        return self._as_writer(context.instance, tick)

    def _mend(self, instance: dg.DagsterInstance, build: Build) -> Tick:
        """A run for each branch in which anything is stale, over the range that holds it."""
        layout, keys, requests = self.layout, self._keys(instance, build), list[dg.RunRequest]()
        unread = {record.origin for record in build.catalog.inputs.values() if not record.sha256}
        if not all(keys.values()) or not all(map(build.catalog.inputs_of, build.inputs)):
            return dg.SkipReason("Waiting until every input has been taken in.")
        for branch, nodes in layout.branches.items():
            assets, shards = list[dg.AssetKey](), set[str]()
            for node in nodes:
                sources = [s for s in build.graph.lineage(node.step, references=True) if not s.parents]
                # What new inputs hold is not known yet, so any shard after them may turn out stale.
                is_unknown = any(source.origin in unread for source in sources)
                stale = keys[branch] if is_unknown else build.stale_shards(node)
                assets += [layout.key(node.name)] if stale else []
                shards.update(stale if node.partitioned else ())
            is_untidy = build.plan.leftovers or build.catalog.vacated
            if branch == layout.name and (assets or requests or is_untidy or is_stale(Output(build.store))):
                assets.append(layout.key(REPORT))
            if assets:
                requests.append(_request(build_job(branch), keys[branch], shards, assets))
        return requests or dg.SkipReason("Everything is up to date.")

    def _keys(self, instance: dg.DagsterInstance, build: Build) -> dict[str, list[str]]:
        return sync_partitions(instance, self.layout, build, retire=is_idle(instance, self.layout))

    def _as_writer(self, instance: dg.DagsterInstance, tick: Callable[[Build], Tick]) -> Tick:
        if work_is_coming(instance, self.layout):
            return dg.SkipReason("A run of this pipeline is about to start.")

        def locked(_: Build) -> Tick:
            self.layout.bound.check_input_if_new()
            with self.layout.bound.open(writer=True) as build:
                return dg.SkipReason(hold) if (hold := other_recipe(build)) else tick(build)

        return self._unless_held(locked)

    def _unless_held(self, tick: Callable[[Build], Tick]) -> Tick:
        try:
            with self.layout.bound.open(writer=False) as build:
                if hold := other_recipe(build):
                    return dg.SkipReason(hold)
                if self.as_opened and pending_work(build) == self.as_opened:
                    return dg.SkipReason(AS_OPENED)
                return tick(build)
        except UsageError as error:
            return dg.SkipReason(str(error))


def _unread(build: Build, origin: str) -> set[str]:
    """A mark of the inputs that were given shards and never read, as when a tick or a run was killed."""
    stamps = {path: r.stamp for path, r in build.catalog.inputs_of(origin).items() if not r.sha256}
    return {digest(stamps)[:10]} if stamps else set()


def _request(
    job: str, keys: list[str], shards: Collection[str], assets: list[dg.AssetKey] | None = None
) -> dg.RunRequest:
    tags = covering_range(keys, shards) | {AUTOMATIC_TAG: "true"}
    return dg.RunRequest(job_name=job, tags=tags, asset_selection=assets)
