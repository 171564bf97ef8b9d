"""A Dagster run's hold on the output. It is the resource `<pipeline>_store`."""

import json
import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

import dagster as dg

from dpk_assets.explain.report.publishing import refresh
from dpk_assets.orchestration.activity import is_idle
from dpk_assets.orchestration.holds import other_recipe
from dpk_assets.orchestration.layout import AUTOMATIC_TAG, BACKFILL_TAG, Layout, partitions_name
from dpk_assets.orchestration.mirror import Mirror
from dpk_assets.orchestration.partitions import sync_partitions
from resources.build import Build
from resources.graph.step import Step
from transforms.errors import UsageError, name_some

_KNOWN_SHARDS_TAG = ".dagster/dpk_known_shards"


class Session:
    def __init__(self, layout: Layout, context: dg.InitResourceContext, stack: ExitStack) -> None:
        assert context.instance and context.run and context.log
        self.layout, self._context, self._stack = layout, context, stack
        self.instance, self.run, self._log = context.instance, context.run, context.log
        self.is_automatic = AUTOMATIC_TAG in self.run.tags
        self._to_do: set[dg.AssetKey] | None = None
        self._writer: Build | None = None

    def writer(self) -> Build:
        """Waits for the output's lock."""
        if self._writer is None:
            bound, runtime = self.layout.bound, getattr(self._context.resources, self.layout.runtime_key)
            waiting = f"Waiting for another run to finish writing to {bound.output}."
            _ = self._known_shards
            bound.check_input_if_new()
            build = self._stack.enter_context(
                bound.open(writer=True, runtime=runtime, on_wait=lambda: self._log.info(waiting))
            )
            # Another recipe may have got in between the sensor's tick and this run.
            if self.is_automatic and (refusal := other_recipe(build)):
                raise UsageError(refusal)
            self._writer = build
            sync_partitions(self.instance, self.layout, build, retire=False)
            self.mirror().show_assets()
        return self._writer

    @cached_property
    def _reader(self) -> Build:
        return self._stack.enter_context(self.layout.bound.open(writer=False))

    def mirror(self) -> Mirror:
        """A run of checks alone takes no lock and writes nothing."""
        return Mirror(self.instance, self.layout, self._writer or self._reader)

    def take_in(self, origin: str) -> None:
        build = self.writer()
        earlier = set(build.withdrawn)
        build.admit(only=() if self.is_automatic else build.changed_sources([origin]))
        sync_partitions(self.instance, self.layout, build, retire=False)
        build.inspect()
        if withdrawn := [source for source in build.withdrawn if source not in earlier]:
            self._log.info(f"Withdrawing {len(withdrawn):,} input(s): {name_some(withdrawn)}")

    def means_all(self, step: Step, shards: Collection[str]) -> bool:
        """Whether these were all shards at the launch. Then those that have come since are meant too."""
        return not self.is_automatic and len(shards) >= self._known_shards[self.layout.branch(step)]

    @cached_property
    def _known_shards(self) -> dict[str, int]:
        """How many each branch had at the launch. The first run of a backfill notes it for the others."""
        backfill = self.run.tags.get(BACKFILL_TAG)
        launch = (
            dg.RunsFilter(tags={BACKFILL_TAG: backfill}) if backfill else dg.RunsFilter([self.run.run_id])
        )
        for run in self.instance.get_runs(launch, ascending=True):
            if _KNOWN_SHARDS_TAG in run.tags:
                return dict(json.loads(run.tags[_KNOWN_SHARDS_TAG]))
        known = {
            b: len(self.instance.get_dynamic_partitions(partitions_name(b))) for b in self.layout.branches
        }
        self.instance.add_run_tags(self.run.run_id, {_KNOWN_SHARDS_TAG: json.dumps(known)})
        return known

    def note_done(self, asset: dg.AssetKey, selected: Collection[dg.AssetKey]) -> None:
        self._to_do = (set(selected) if self._to_do is None else self._to_do) - {asset}

    def close(self) -> None:
        """What a run does bears on assets and checks that it did not select, or never reached."""
        if build := self._writer:
            refresh(build.store)
            # A step in another process may still need the run's range.
            retire = self._to_do == set() and is_idle(self.instance, self.layout, self.run.run_id)
            sync_partitions(self.instance, self.layout, build, retire=retire)
            mirror = self.mirror()
            mirror.show_assets()
            mirror.show_checks()


def session_resource(layout: Layout) -> dg.ResourceDefinition:
    @dg.resource(required_resource_keys={layout.runtime_key}, description="The output folder.")
    def store(context: dg.InitResourceContext) -> Iterator[Session]:
        with ExitStack() as stack, _warnings_to(context.log):
            yield (session := Session(layout, context, stack))
            session.close()

    return store


@contextmanager
def _warnings_to(log: logging.Logger | None) -> Iterator[None]:
    """Those of the engine, such as of a stalled worker, belong in the run's log."""

    def forward(record: logging.LogRecord) -> bool:
        if log:
            log.warning(record.getMessage())
        return not log

    logging.getLogger("dpk_assets").addFilter(forward)
    try:
        yield
    finally:
        logging.getLogger("dpk_assets").removeFilter(forward)
