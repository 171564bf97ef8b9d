"""Brings Dagster's record of a pipeline in line with the manifests, whoever did the work.

It is the one source of materializations: a step of a run gets its own from here too.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from math import inf

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)
from dagster._core.events import StepMaterializationData

from dpk_assets.orchestration.checks import checks_of
from dpk_assets.orchestration.layout import Layout
from dpk_assets.orchestration.states import AssetState, States
from dpk_assets.orchestration.survey import Survey
from resources.build import Build
from resources.digests import digest
from resources.store.manifest import WHOLE

DATA_VERSION_TAG, VERSION_TAG = "dagster/data_version", "dpk/version"
NEVER = 2**31 - 1
"""An event that no other comes after."""
_MATERIALIZATION = dg.DagsterEventType.ASSET_MATERIALIZATION
_Status = dg.AssetPartitionStatus


@dataclass(frozen=True)
class Credit:
    """The run that built a shard without telling Dagster."""

    run: dg.DagsterRun
    step_key: str
    at: float | None
    last_event_before: int


Credits = Mapping[tuple[dg.AssetKey, str], Credit]


@dataclass(frozen=True)
class _Recorded:
    """What Dagster has of an asset, by shard."""

    statuses: Mapping[str, dg.AssetPartitionStatus | None]
    versions: Mapping[str, str]
    events: Mapping[str, int]
    """The number of the last materialization."""


class Mirror:
    """Make a new one when the build has changed."""

    def __init__(self, instance: dg.DagsterInstance, layout: Layout, build: Build) -> None:
        self._instance, self._layout = instance, layout
        self.survey = Survey(build)
        self.states = States(layout, self.survey)

    def materializations(
        self, state: AssetState, shards: Collection[str]
    ) -> Iterator[dg.AssetMaterialization]:
        provenance = self._provenance(state) if shards else {}
        for shard in shards:
            version = state.versions[shard]
            told = "constant" if state.serves_all_shards else version
            yield dg.AssetMaterialization(
                state.key,
                partition=None if shard == WHOLE else shard,
                metadata=state.metadata(shard),
                tags=provenance | {DATA_VERSION_TAG: told, VERSION_TAG: version},
            )

    def _provenance(self, state: AssetState) -> dict[str, str]:
        """From these tags Dagster works out what it calls unsynced."""
        tags = {"dagster/code_version": state.code_version, "dagster/data_version_is_user_provided": "true"}
        for parent in state.parents:
            latest, name = self._latest(parent), parent.to_user_string()
            pointer = NEVER if parent in state.other_branches else latest.storage_id if latest else "NULL"
            tags[f"dagster/input_data_version/{name}"] = _tags(latest).get(DATA_VERSION_TAG, "INITIAL")
            tags[f"dagster/input_event_pointer/{name}"] = str(pointer)
        return tags

    def _latest(self, key: dg.AssetKey) -> dg.EventLogRecord | None:
        records = self._instance.get_asset_records([key])
        return records[0].asset_entry.last_materialization_record if records else None

    def show_assets(self, credits: Credits | None = None, deadline: float = inf) -> bool:
        """Returns whether all was done by the deadline. The next call goes on from there."""
        return all(self.show(state, credits=credits, deadline=deadline) for state in self.states)

    def show(
        self,
        state: AssetState,
        *,
        but: Collection[str] = (),
        credits: Credits | None = None,
        deadline: float = inf,
    ) -> bool:
        owed = {shard: c for (key, shard), c in (credits or {}).items() if key == state.key}
        due = [shard for shard in self._unrecorded(state, owed) if shard not in but]
        for shard, materialization in zip(due, self.materializations(state, due), strict=True):
            if time.monotonic() > deadline:
                return False
            if credit := owed.get(shard):
                data, run = StepMaterializationData(materialization), credit.run
                event = dg.DagsterEvent(
                    _MATERIALIZATION.value, run.job_name, step_key=credit.step_key, event_specific_data=data
                )
                self._instance.report_dagster_event(event, run.run_id, timestamp=credit.at)
            else:
                self._instance.report_runless_asset_event(materialization)
        return True

    def _unrecorded(self, state: AssetState, owed: Mapping[str, Credit]) -> list[str]:
        """A stale shard is recorded once, as it was built, and then left for its check to speak of."""
        if not state.versions:
            return []
        known = self._by_shard(state) if state.partitions else self._as_a_whole(state)

        def is_due(shard: str) -> bool:
            if known.statuses.get(shard) is _Status.IN_PROGRESS:
                return False  # Its run will report it.
            if shard not in known.events or shard in state.stale:
                return shard not in known.events
            is_rebuilt = shard in owed and known.events[shard] <= owed[shard].last_event_before
            has_failed = known.statuses.get(shard) is _Status.FAILED
            return is_rebuilt or has_failed or known.versions.get(shard) != state.versions[shard]

        return [*filter(is_due, state.versions)]

    def _by_shard(self, state: AssetState) -> _Recorded:
        assert state.partitions
        log = self._instance.event_log_storage
        statuses = self._instance.get_status_by_partition(state.key, [*state.versions], state.partitions)
        tags = log.get_latest_tags_by_partition(state.key, _MATERIALIZATION, [DATA_VERSION_TAG])
        versions = {shard: found[DATA_VERSION_TAG] for shard, found in tags.items()}
        return _Recorded(
            statuses or {}, versions, log.get_latest_storage_id_by_partition(state.key, _MATERIALIZATION)
        )

    def _as_a_whole(self, state: AssetState) -> _Recorded:
        planned = self._instance.event_log_storage.get_latest_planned_materialization_info(state.key)
        latest, statuses = self._latest(state.key), {}
        is_later = planned and planned.storage_id > (latest.storage_id if latest else 0)
        run = self._instance.get_run_by_id(planned.run_id) if planned and is_later else None
        if run and (run.is_failure or not run.is_finished):
            statuses = {WHOLE: _Status.FAILED if run.is_failure else _Status.IN_PROGRESS}
        events = {WHOLE: latest.storage_id} if latest else {}
        return _Recorded(statuses, {WHOLE: _tags(latest).get(VERSION_TAG, "")}, events)

    def digest(self) -> str:
        """Of all that there is to show. It asks Dagster nothing, which would take far longer."""
        assets = [[state.versions, sorted(state.stale)] for state in self.states]
        findings = [check.find(self.survey, node) for node in self._layout.nodes for check in checks_of(node)]
        return digest([assets, findings])

    def show_checks(self) -> None:
        """Evaluates all, and records those that Dagster has otherwise, or for an older materialization."""
        for node in self._layout.nodes:
            key = self._layout.key(node.name)
            latest = self._latest(key)
            target = latest and Target(
                storage_id=latest.storage_id, run_id=latest.run_id, timestamp=latest.timestamp
            )
            evaluations = [
                dg.AssetCheckEvaluation(
                    asset_key=key, target_materialization_data=target, **check.verdict(self.survey, node)
                )
                for check in checks_of(node)
            ]
            recorded = self._instance.event_log_storage.get_latest_asset_check_execution_by_key(
                [evaluation.asset_check_key for evaluation in evaluations]
            )
            for evaluation in evaluations:
                record = recorded.get(evaluation.asset_check_key)
                if _gist(evaluation) != _gist(record and record.evaluation):
                    self._instance.report_runless_asset_event(evaluation)


def _tags(record: dg.EventLogRecord | None) -> Mapping[str, str]:
    return (record and record.asset_materialization and record.asset_materialization.tags) or {}


def _gist(evaluation: object) -> object:
    if not isinstance(evaluation, dg.AssetCheckEvaluation):
        return None
    target = evaluation.target_materialization_data
    return evaluation.passed, dict(evaluation.metadata), target and target.storage_id
