"""Shows in Dagster what has happened without it: runs of the command line, and changes to files."""

import json
import time
from collections.abc import Sequence
from math import inf

import dagster as dg

from dpk_assets.history.journal import RunNote, kept_notes
from dpk_assets.orchestration.activity import is_idle
from dpk_assets.orchestration.layout import Layout, build_job
from dpk_assets.orchestration.mirror import Credits, Mirror
from dpk_assets.orchestration.partitions import sync_partitions
from dpk_assets.orchestration.replay import Replay
from transforms.errors import UsageError

SECONDS_FOR_A_TICK = 30
"""Dagster gives up on one after 60."""
REST = 10
"""Times as long as it took to look at the output. So a large one, or one on S3, is seldom read."""
LONGEST_REST_SECONDS = 600


def show_status(context: dg.SensorEvaluationContext, layout: Layout) -> dg.SkipReason:
    instance, repository, start = context.instance, context.repository_def, time.monotonic()
    assert repository
    rest_until, last_seen = json.loads(context.cursor or "[0, null]")
    if time.time() < rest_until:
        return dg.SkipReason("Resting, since this output takes long to read.")
    replay = Replay(instance, layout, lambda: repository.get_job(build_job(layout.name)), "dpk run")
    notes = replay.unfinished(kept_notes(layout.bound.output))
    try:
        with layout.bound.open(writer=False) as build:
            if not build.catalog.revision and not _was_built(instance, layout):
                return dg.SkipReason("Nothing has been built yet.")
            sync_partitions(instance, layout, build, retire=is_idle(instance, layout))
            mirror = Mirror(instance, layout, build)
            seen = [mirror.digest(), instance.event_log_storage.get_maximum_record_id()]
            rest = min(REST * (time.monotonic() - start), LONGEST_REST_SECONDS)
            if (notes or seen != last_seen) and not show(mirror, replay, notes, start + SECONDS_FOR_A_TICK):
                return dg.SkipReason("The next tick will show more.")
    except UsageError as error:
        _show_trouble(instance, layout, str(error))
        return dg.SkipReason(str(error))
    context.update_cursor(json.dumps([time.time() + rest, seen]))
    return dg.SkipReason("The assets and checks show the output as it is.")


def _was_built(instance: dg.DagsterInstance, layout: Layout) -> bool:
    return bool(instance.get_asset_records(layout.keys(layout.nodes)))


def show(mirror: Mirror, replay: Replay, notes: Sequence[RunNote], deadline: float = inf) -> bool:
    """Returns whether all was done by the deadline."""
    credits: Credits = {}
    for note in notes:
        if time.monotonic() > deadline:
            return False
        credits = {**credits, **replay.catch_up(note)}
    if not mirror.show_assets(credits, deadline):
        return False
    mirror.show_checks()
    for note in notes:
        replay.end(note)
    return True


def _show_trouble(instance: dg.DagsterInstance, layout: Layout, trouble: str) -> None:
    """For an output that cannot even be opened."""
    why = {"why": dg.MetadataValue.text(trouble)}
    for key in layout.keys(layout.nodes):
        evaluation = dg.AssetCheckEvaluation(key, "up_to_date", passed=False, metadata=why)
        record = instance.get_latest_asset_check_evaluation_record(evaluation.asset_check_key)
        if getattr(record and record.evaluation, "metadata", None) != why:
            instance.report_runless_asset_event(evaluation)
