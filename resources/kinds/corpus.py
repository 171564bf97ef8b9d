"""The kind that decides about each document in view of the keys of all shards."""

import time
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from resources.kinds.kind import Kind
from resources.kinds.shard import judge_shard
from resources.planning.dependencies import CORPUS, OWN, Place, Product, Shape, all_shards, same_shard
from resources.shuffle.driver import open_rounds
from resources.shuffle.partitioner import StoredBucket
from resources.shuffle.settled import Carryover
from resources.shuffle.tasks import write_keys
from resources.shuffle.updates import TIES
from resources.store.identity import Ranking
from resources.store.layout import decisions_path, ties_path
from resources.store.manifest import Manifest, Stage
from resources.store.tables import read_table
from resources.tasks.driver import Driver, Tasks
from resources.tasks.setup import UnitContext, UnitTask
from transforms.base import Verdict
from transforms.casts import as_array
from transforms.columns import is_list
from transforms.corpus import DOC, KEPT, CorpusFilter
from transforms.errors import did_you_mean
from transforms.outcome import LEDGER

_KEPT_NAMES = ("kept_source", "kept_position", "kept_chunk")


class CorpusKind(Kind):
    def shape(self, place: Place) -> Shape:
        read = [*place.parents, *place.reference]
        own = OWN | same_shard(*read)
        stages = {
            Stage.KEYS: own,
            Stage.DECISIONS: own
            | same_shard(place.name, stage=Stage.KEYS, cause="keys")
            | all_shards(*((step, Stage.SHARD) for step in read), (place.name, Stage.KEYS)),
            Stage.SHARD: own | same_shard(place.name, stage=Stage.DECISIONS, cause="decisions"),
        }
        return Shape(Product.DOCUMENTS, stages)

    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> None:
        if stage is Stage.DECISIONS:
            return decide(driver)
        return driver.run(write_keys if stage is Stage.KEYS else apply_decisions, tasks)


def decide(driver: Driver) -> None:
    """Stores the decisions that change, and then one record by which all others count as up to date."""
    start, plan, step = time.perf_counter(), driver.plan, driver.setup.step.name
    fingerprints = plan.fingerprints(step, Stage.DECISIONS)
    unchanged = {
        unit.shard: plan.manifests[unit]
        for unit, fingerprint in fingerprints.items()
        if not plan.why_outdated(unit, fingerprint | {CORPUS: None})
    }
    changed = {unit.shard for unit in fingerprints} - unchanged.keys()
    with (
        open_rounds(driver, changed if plan.is_whole(step, Stage.DECISIONS) else None) as rounds,
        rounds.by_shard(rounds.decide()) as decided,
        rounds.by_shard(rounds.digested) as digested,
    ):
        tasks = {
            u: UnitTask(u, made_of, {}) for u, made_of in fingerprints.items() if u.shard in rounds.reached
        }
        share = (time.perf_counter() - start) / len(tasks)
        driver.run(
            write_decisions,
            tasks,
            lambda shard: (
                decided[shard],
                rounds.carryover(shard, digested[shard]),
                unchanged.get(shard),
                share,
            ),
        )
    if all(isinstance(driver.results[unit], Manifest) for unit in tasks):
        plan.renew(step, Stage.DECISIONS)


def write_decisions(
    context: UnitContext, bucket: StoredBucket, carryover: Carryover, earlier: Manifest | None, seconds: float
) -> None:
    ledger_fields = map(LEDGER.field, ("reason", "detail", "measure", "value", *_KEPT_NAMES))
    schema = pa.schema([(DOC, pa.int64()), *ledger_fields, *context.transform.decides().items()])
    ties, decisions = carryover.ties_and_standing_decisions(context.step, context.shard)
    if not bucket.is_empty():
        decisions.append(_in_lasting_terms(bucket.collect().to_arrow(), bucket.scratch.ranking, schema))
    with context.table(ties_path(context.step, context.shard), TIES) as file:
        file.write(ties)
    with context.table(decisions_path(context.step, context.shard), schema) as file:
        if decisions:
            file.write(pa.concat_tables(table.cast(schema) for table in decisions).sort_by(DOC))
    file.describe(context.manifest)
    context.manifest.seconds, context.earlier = seconds, earlier


def _in_lasting_terms(decisions: pa.Table, ranking: Ranking, schema: pa.Schema) -> pa.Table:
    """Without ranks, which shift with every new input, a shard's decisions change only if they do."""
    columns: dict[str, Any] = dict(zip(decisions.schema.names, decisions.columns, strict=True))
    for name in sorted(columns.keys() - {KEPT, *schema.names}):
        hint = did_you_mean(name, [KEPT, *schema.names], "columns")
        raise ValueError(f"decide() returned the column '{name}', which adds() does not declare. {hint}")
    columns[DOC] = pa.array(ranking.numbered(decisions[DOC].to_numpy()))
    if len(pc.unique(columns[DOC])) < len(decisions):
        raise ValueError("decide() returned more than one row for a document")
    columns = _with_kept_named(columns, ranking)
    arrays = [as_array(columns.get(c.name, pa.nulls(len(decisions))), c.type, c.name) for c in schema]
    return pa.table(arrays, schema=schema)


def _with_kept_named(columns: dict[str, Any], ranking: Ranking) -> dict[str, Any]:
    named = {name: values for name, values in columns.items() if name != KEPT}
    if KEPT in columns:
        named.update(zip(_KEPT_NAMES, ranking.named(columns[KEPT]), strict=True))
    for name, values in columns.items():
        if is_list(values.type) and pa.types.is_struct(item := values.type.value_type) and KEPT in item.names:
            lists = values.combine_chunks()
            fields = _with_kept_named(dict(zip(item.names, lists.values.flatten(), strict=True)), ranking)
            items = pa.StructArray.from_arrays(fields.values(), fields)
            named[name] = type(lists).from_arrays(lists.offsets, items, mask=lists.is_null())
    return named


def apply_decisions(context: UnitContext) -> None:
    decisions = read_table(context.setup.store.folder, decisions_path(context.step, context.shard))
    decided, transform = decisions[DOC].to_numpy(), cast(CorpusFilter, context.transform)

    def judge(batch: pa.Table) -> Verdict:
        docs = context.docs(batch)
        first, end = (np.searchsorted(decided, docs, side) for side in ("left", "right"))
        return transform.apply(batch, decisions.take(pa.array(first, mask=first == end)), context)

    judge_shard(context, judge)
