"""What a run did, step by step."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from resources.build import Build
from resources.graph.step import Step
from resources.store.catalog import source_prefix
from resources.store.manifest import WHOLE, Stage, total
from transforms.errors import name_some
from transforms.merging import MERGED


class StepSummary(BaseModel):
    name: str
    rows_in: int
    rows_out: int
    removed: int
    """Its ledger's rows."""
    added: int = 0
    """Rows beyond the first that a document was split into, or repeated as."""
    merged: int = 0
    """Those of them that live on in another document."""
    shards_computed: int
    shards_reused: int
    seconds: float
    stats: dict[str, Any]
    """The transform's own statistics, `removed_by_reason` and, in a dry run, `stale`."""


class RunError(BaseModel):
    source: str
    """The input, or the inputs of the shard, that it concerns. Empty if it concerns all."""
    step: str
    message: str


class Summary(BaseModel):
    """Rows count the whole dataset, reused shards included. Shards and seconds count this run."""

    steps: list[StepSummary]
    errors: list[RunError]
    withdrawn: list[str] = []
    """The inputs whose documents the run deleted, or a dry run would."""
    deleted_steps: list[str] = []

    def __getitem__(self, name: str) -> StepSummary:
        return {step.name: step for step in self.steps}[name]


class BuildFailed(Exception):
    """A step crashed or raised. The shards that were finished are kept."""

    def __init__(self, summary: Summary, details: str) -> None:
        super().__init__("; ".join(f"{error.step}: {error.message}" for error in summary.errors))
        self.summary = summary
        if details:
            self.add_note(details)


def imbalances(build: Build, step: Step) -> dict[str, str]:
    """Shards in which rows or tokens are unaccounted for."""
    found = {}
    parents = {shard: m for parent in step.parents for shard, m in build.plan.results(parent).items()}
    for shard, manifest in build.plan.results(step.name).items():
        rows_in, removed = manifest.rows_in, sum(manifest.removed.values())
        if shard in parents and parents[shard].digest == manifest.fingerprint["input"]:
            rows_in = parents[shard].rows_out
        tokens_in, tokens_out = manifest.stats.get("tokens_in", 0), manifest.stats.get("tokens_out", 0)
        if step.gives_documents and rows_in + manifest.added != manifest.rows_out + removed:
            added = f" and {manifest.added} were added" if manifest.added else ""
            found[shard] = (
                f"{rows_in} rows came in{added}, but {manifest.rows_out} went out and {removed} to the ledger"
            )
        elif tokens_in != tokens_out:
            found[shard] = f"{tokens_in} tokens came in, but {tokens_out} went out"
    return found


def summarize(build: Build, steps: Sequence[Step], *, dry_run: bool = False) -> Summary:
    """Leaves out the steps that a failure kept from running, whose figures would be old."""
    reached = [s for s in steps if dry_run or s.name in build.seconds or not build.stale_nodes([s])]
    return Summary(
        steps=[_step_summary(build, step, dry_run) for step in reached],
        errors=[error for step in reached for error in _errors(build, step)],
        withdrawn=build.withdrawn,
        deleted_steps=build.tidier.dropped_steps,
    )


def _step_summary(build: Build, step: Step, dry_run: bool) -> StepSummary:
    plan = build.plan
    whole = total(plan.current(step.name).values())
    stats = whole.stats | {"removed_by_reason": whole.removed}
    if step.parent is None and (passed_over := plan.catalog.origin(step.origin).passed_over):
        stats["passed_over"] = [source_prefix(step.origin) + path for path in passed_over]
    remarks = step.transform.remarks(whole.stats) if whole.rows_in and not plan.stale(step.name) else []
    if whole.notes or remarks:
        stats["notes"] = [*whole.notes, *remarks]
    if dry_run:
        stats["stale"] = {
            shard: why for node in step.nodes for shard, why in build.stale_shards(node).items()
        }
    stage = Stage.SHARD if Stage.SHARD in step.shape.stages else next(iter(step.shape.stages))
    units = plan.units(step.name, stage)
    shards_per_unit = len(plan.shards_of(step.name)) if stage is Stage.WHOLE else 1
    return StepSummary(
        name=step.name,
        rows_in=whole.rows_in,
        rows_out=whole.rows_out,
        removed=sum(whole.removed.values()),
        added=whole.added,
        merged=whole.removed.get(MERGED, 0),
        shards_computed=shards_per_unit * len(build.computed.intersection(units)),
        shards_reused=shards_per_unit
        * len(set(units) - build.computed - plan.stale(step.name, stage).keys()),
        seconds=round(build.seconds.get(step.name, 0), 3),
        stats=stats,
    )


def nothing_to_train_on(build: Build, step: Step) -> str | None:
    if not step.transform.for_trainer or total(build.plan.results(step.parents[0]).values()).rows_out:
        return None
    for earlier in build.graph.lineage(step)[:-1]:
        whole = total(build.plan.results(earlier.name).values())
        if not whole.rows_out and not build.plan.stale(earlier.name):
            reasons = name_some((f"{reason} {rows:,}" for reason, rows in whole.removed.items()), 3)
            cause = (
                f"{earlier.name} removed every document ({reasons})" if reasons else "the inputs are empty"
            )
            return f"nothing is left to train on: {cause}"
    return None


def _errors(build: Build, step: Step) -> list[RunError]:
    malformed = total(build.plan.current(step.name).values()).errors
    causes = malformed | (build.catalog.unread_of(step.origin) if step.parent is None else {})
    errors = [RunError(source=source, step=step.name, message=cause) for source, cause in causes.items()]
    troubles = [
        (unit.shard, failure.message) for unit, failure in build.failures.items() if unit.step == step.name
    ]
    if not troubles and (cause := nothing_to_train_on(build, step)):
        troubles.append((WHOLE, cause))
    for shard, message in [*troubles, *imbalances(build, step).items()]:
        source = name_some((piece.source for piece in build.plan.shards.get(shard, [])), most=3)
        place = "" if shard == WHOLE else f"shard {shard}: "
        errors.append(RunError(source=source, step=step.name, message=place + message))
    return errors
