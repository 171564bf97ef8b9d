"""Each step's counts and time, from the manifests."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from resources.store.manifest import WHOLE, Stage, Unit


@dataclass(frozen=True)
class StepFigures:
    step: StepRecord
    shards: int
    """Those that are up to date, and so counted."""
    is_complete: bool
    rows_in: int
    rows_out: int
    removed: int
    bytes_in: int
    bytes_out: int
    seconds: float
    """Summed over workers, whenever each shard was last built."""
    counts: Mapping[str, int]
    """The transform's own statistics."""


def funnel(output: Output, removed_bytes: Mapping[str, int]) -> dict[str, StepFigures]:
    figures: dict[str, StepFigures] = {}
    for name, step in output.steps.items():
        results = output.results[name].values()
        bytes_in, bytes_out = sum(m.bytes_in for m in results), sum(m.bytes_out for m in results)
        # Tokens stand for the text that they were made from.
        if step.parent and not bytes_in and output.is_complete(step):
            bytes_in = figures[step.parent].bytes_out
        if step.parent and step.options["text_column"] not in output.rows(step).schema.names:
            bytes_out = bytes_in - removed_bytes.get(name, 0)
        counts: Counter[str] = Counter()
        for manifest in results:
            counts.update({key: value for key, value in manifest.stats.items() if isinstance(value, int)})
        figures[name] = StepFigures(
            step,
            len(results),
            output.is_complete(step),
            rows_in=sum(m.rows_in for m in results),
            rows_out=sum(m.rows_out for m in results),
            removed=sum(sum(m.removed.values()) for m in results),
            bytes_in=bytes_in,
            bytes_out=bytes_out,
            seconds=_seconds(output, step),
            counts=counts,
        )
    return figures


def _seconds(output: Output, step: StepRecord) -> float:
    results = output.results[step.name]
    if WHOLE in results:
        return results[WHOLE].seconds  # A summary's includes its keys'.
    units = (Unit(step.name, stage, shard) for stage in Stage for shard in results)
    return sum(output.manifests[unit].seconds for unit in units if unit in output.manifests)
