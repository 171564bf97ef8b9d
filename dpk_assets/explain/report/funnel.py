"""Each step's counts and time, from the manifests."""

from collections.abc import Mapping
from dataclasses import dataclass

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from resources.store.manifest import WHOLE, Stage, Unit, total
from transforms.merging import MERGED


@dataclass(frozen=True)
class StepFigures:
    step: StepRecord
    shards: int
    """Those that are up to date, and so counted."""
    is_complete: bool
    rows_in: int
    rows_out: int
    removed: int
    added: int
    """Further chunks or copies."""
    merged: int
    """Rows that live on in another. They are not among the removed."""
    bytes_in: int
    bytes_out: int
    seconds: float
    """Summed over workers, whenever each shard was last built."""
    counts: Mapping[str, int]
    """The transform's own statistics."""


def funnel(output: Output, removed_bytes: Mapping[str, int]) -> dict[str, StepFigures]:
    figures: dict[str, StepFigures] = {}
    for name, step in output.steps.items():
        whole = total(output.results[name].values())
        bytes_in, bytes_out = whole.bytes_in, whole.bytes_out
        # Tokens stand for the text that they were made from.
        if step.parent and not bytes_in and output.is_complete(step):
            bytes_in = sum(figures[parent].bytes_out for parent in step.parents)
        if step.parent and step.options["text_column"] not in output.rows(step).schema.names:
            is_known = not step.splits and (bytes_in == whole.bytes_in or not whole.removed)
            bytes_out = bytes_in - removed_bytes.get(name, 0) if is_known else 0
        merged = whole.removed.get(MERGED, 0)
        rows = whole.rows_in, whole.rows_out, sum(whole.removed.values()) - merged, whole.added, merged
        built, seconds = (len(output.results[name]), output.is_complete(step)), _seconds(output, step)
        counts = {key: value for key, value in whole.stats.items() if isinstance(value, int)}
        figures[name] = StepFigures(step, *built, *rows, bytes_in, bytes_out, seconds, counts)
    return figures


def _seconds(output: Output, step: StepRecord) -> float:
    results = output.results[step.name]
    if WHOLE in results:
        return results[WHOLE].seconds  # A summary's includes its keys'.
    units = (Unit(step.name, stage, shard) for stage in Stage for shard in results)
    return sum(output.manifests[unit].seconds for unit in units if unit in output.manifests)
