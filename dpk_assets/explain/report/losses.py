"""What the ledgers add up to: by rule and by group of duplicates. They are read batch by batch."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from resources.store.identity import Docs
from transforms.columns import CHUNK, POSITION, SOURCE
from transforms.merging import MERGED
from transforms.outcome import LEDGER

SAMPLES_PER_RULE = 4
GROUPS_PER_STEP = 5
MOST_INPUTS = 10
_RULE = ["reason", "measure"]


@dataclass(frozen=True)
class Removed:
    doc: int
    detail: str | None
    value: float | None
    kept: int | None


@dataclass(frozen=True)
class Rule:
    reason: str
    measure: str | None
    detail: str | None
    """If all its ledger rows agree on one."""
    documents: int
    bytes: int
    samples: list[Removed]


@dataclass(frozen=True)
class Group:
    kept: int
    copies: int
    """Without the kept document."""
    first: int
    measure: str | None
    value: float | None
    """What was measured between the first copy and the kept document."""


@dataclass
class StepLosses:
    rules: list[Rule] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)


class _Running:
    """An aggregate of many frames, folded often enough that memory follows its size and not theirs."""

    def __init__(self, fold: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._fold = fold
        self._frames: list[pl.DataFrame] = []

    def add(self, frame: pl.DataFrame) -> None:
        self._frames.append(self._fold(frame))
        if sum(map(len, self._frames[1:])) > len(self._frames[0]):
            self._frames = [self.result()]

    def result(self) -> pl.DataFrame:
        return self._fold(pl.concat(self._frames))


def scattered(docs: Docs) -> Docs:
    """An order that looks random and is always the same. The first documents in it are a fair sample."""
    mixed = (docs.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)).astype(np.int64)


def step_losses(output: Output, step: StepRecord) -> StepLosses:
    ledger, losses = output.rows(step).ledger(), StepLosses()
    if not any(manifest.removed.keys() - {MERGED} for manifest in ledger.results.values()):
        return losses
    rules = _Running(
        lambda frame: frame.group_by(_RULE).agg(
            pl.sum("documents", "bytes"), pl.min("detail"), pl.max("last_detail")
        )
    )
    samples = _Running(lambda frame: frame.sort("order").group_by(_RULE).head(SAMPLES_PER_RULE))
    groups = _Running(
        lambda frame: (
            frame.sort("doc").group_by("kept").agg(pl.sum("documents"), pl.first("doc", "measure", "value"))
        )
    )
    batches = ledger.batches([name for name in LEDGER.names if name not in ("title", "step")])
    for batch in (each.filter(pc.not_equal(each["reason"], MERGED)) for each in batches):
        if not len(batch):
            continue
        docs = output.ranking.docs(batch)
        frame = pl.DataFrame(batch.select([*_RULE, "detail", "bytes", "value"])).with_columns(
            doc=docs, order=scattered(docs), kept=_kept(output, batch), documents=pl.lit(1, pl.Int64)
        )
        rules.add(frame.with_columns(last_detail="detail"))
        samples.add(frame.select(*_RULE, "order", "doc", "detail", "value", "kept"))
        groups.add(frame.drop_nulls("kept"))
    drawn = samples.result().sort("doc").partition_by(_RULE, as_dict=True)
    for rule in rules.result().sort(-pl.col("documents"), *_RULE).iter_rows(named=True):
        key = rule["reason"], rule["measure"]
        detail = rule["detail"] if rule["detail"] == rule["last_detail"] else None
        chosen = [Removed(*row) for row in drawn[key].select("doc", "detail", "value", "kept").rows()]
        losses.rules.append(Rule(*key, detail, rule["documents"], rule["bytes"], chosen))
    largest = groups.result().sort(-pl.col("documents"), "kept").head(GROUPS_PER_STEP)
    losses.groups = [Group(*row) for row in largest.rows()]
    return losses


def _kept(output: Output, ledger: pa.Table) -> pl.Series:
    kept = pl.Series(np.zeros(len(ledger), np.int64)).clear(len(ledger))
    is_duplicate = ledger["kept_source"].is_valid()
    originals = pa.table(
        {SOURCE: ledger["kept_source"], POSITION: ledger["kept_position"], CHUNK: ledger["kept_chunk"]}
    ).filter(is_duplicate)
    return (
        kept.scatter(np.flatnonzero(is_duplicate.to_numpy()), output.ranking.docs(originals))
        if originals
        else kept
    )
