"""Measures how dpk-assets scales. The size is that of the repositories; every input shrinks with it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from benchmarks import corpora
from benchmarks.measure import DPK, MB, Cost, measure, measure_run, scratch
from benchmarks.report import Report, main, require
from benchmarks.scale import dedup, shapes

FULL_MEGABYTES = 3000
SHARD_BYTES = 64 * MB
DOCUMENTS_RECIPE = Path(__file__).with_name("documents.yaml")


@dataclass(frozen=True)
class Shape:
    build: Callable[[int], Path]
    full_amount: int
    unit: str
    recipe: str | Path = "code"

    def amount(self, megabytes: float) -> int:
        return max(1, round(self.full_amount * megabytes / FULL_MEGABYTES))


SHAPES = {
    "repositories": Shape(corpora.code_zips, FULL_MEGABYTES, "MB"),
    "tiny-zips": Shape(shapes.tiny_zips, 10_000, "zips"),
    "huge-zip": Shape(shapes.huge_zip, 1500, "MB"),
    "large-documents": Shape(shapes.large_documents, 200, "documents of 20 MB", DOCUMENTS_RECIPE),
    "one-line-documents": Shape(shapes.one_line_documents, 5_000_000, "documents", DOCUMENTS_RECIPE),
    "near-copies": Shape(shapes.near_copies, 100_000, "documents", DOCUMENTS_RECIPE),
}


@dataclass(frozen=True)
class Run:
    cost: Cost
    rows_in: int
    rows_kept: int
    shards: int
    shards_computed: int
    seconds: dict[str, float]
    """Wall time, by step."""


def run(recipe: str | Path, input: Path, output: Path, workers: int = 2) -> Run:
    cost, steps = measure_run(recipe, input, output, f"--workers={workers}", f"--shard-size={SHARD_BYTES}")
    name, source = next(iter(steps.items()))
    require(steps["tokenization"]["rows_out"], "no document became tokens")
    shards = len(list(output.glob(f"{name}/*.parquet")))
    computed = sum(step["shards_computed"] for step in steps.values())
    seconds = {name: step["seconds"] for name, step in steps.items()}
    return Run(cost, source["rows_in"], steps["tokenization"]["rows_out"], shards, computed, seconds)


def fresh_run(recipe: str | Path, input: Path, workers: int = 2) -> Run:
    with scratch() as output:
        return run(recipe, input, output, workers)


shared_run = cache(fresh_run)
"""For the runs that several benchmarks need."""


def warm_up(recipe: str | Path) -> None:
    shared_run(recipe, corpora.code_zips(1) if recipe == "code" else shapes.one_line_documents(1000))


def growth(report: Report, megabytes: int, shape: Shape) -> None:
    """A tenth of the input, then all of it."""
    warm_up(shape.recipe)
    runs = []
    for amount in (shape.amount(megabytes / 10), shape.amount(megabytes)):
        input = shape.build(amount)
        runs.append(last := shared_run(shape.recipe, input, 2))
        report.add(
            f"{amount:,} {shape.unit}", last.cost, last.rows_kept, rows_in=last.rows_in, shards=last.shards
        )
        if shape.recipe == DOCUMENTS_RECIPE:
            require(last.rows_in == amount, f"{last.rows_in} of {amount} documents were read")
    tenth, whole = (each.cost for each in runs)
    report.at_most("growth of wall time", whole.wall_seconds / tenth.wall_seconds, 11)
    report.at_most("peak MB of one process", max(whole.peak_bytes, tenth.peak_bytes) / MB, 1000)
    if shape.build is shapes.tiny_zips:
        report.at_most(
            "shards", last.shards, sum(map(corpora.text_bytes, input.iterdir())) // SHARD_BYTES + 17
        )
    if shape.build is shapes.near_copies:
        report.at_most("copies kept", last.rows_kept, 1)


def workers(report: Report, megabytes: int) -> None:
    warm_up("code")
    one, two = (shared_run("code", corpora.code_zips(megabytes), count) for count in (1, 2))
    report.add(f"{megabytes:,} MB, one worker", one.cost, one.rows_kept)
    report.add(f"{megabytes:,} MB, two workers", two.cost, two.rows_kept)
    require(one.rows_kept == two.rows_kept, "the number of workers changed the result")
    report.at_least("speed-up", one.cost.wall_seconds / two.cost.wall_seconds, 1.6)


def incremental(report: Report, megabytes: int) -> None:
    """A full run on a third of the size, one with nothing to do, and one after 1% more has come."""
    fresh_run("code", corpora.code_zips(20))
    with scratch() as input:
        corpora.write_zip(
            input / "tiny.zip", corpora.up_to(50_000, corpora.members(next(corpora.repositories())))
        )
        start_up = fresh_run("code", input)
    megabytes = max(1, megabytes // 3)
    with scratch() as input, scratch() as output:
        for path in corpora.code_zips(megabytes).iterdir():
            (input / path.name).hardlink_to(path)
        full = run("code", input, output)
        idle = run("code", input, output)
        unseen = (path for path in corpora.repositories() if not (input / path.name).exists())
        files = ((f"{path.stem}/{name}", data) for path in unseen for name, data in corpora.members(path))
        corpora.write_zip(input / "new.zip", corpora.up_to(megabytes * MB // 100, files))
        added = run("code", input, output)
    runs = {"start-up: 50 KB": start_up, f"{megabytes:,} MB": full, "nothing to do": idle, "1% added": added}
    for label, each in runs.items():
        report.add(label, each.cost, each.rows_kept, shards_computed=each.shards_computed)
    print(f"  {'wall s by step':<42}{'start-up':>9}{'full':>9}{'1% added':>9}")
    for step in full.seconds:
        print(f"    {step:<40}" + "".join(f"{each.seconds[step]:>9.2f}" for each in (start_up, full, added)))
    require(not idle.shards_computed, "a run with nothing to do computed shards")
    require(added.rows_in > full.rows_in, "the added zip was not read")
    report.at_most("seconds with nothing to do", idle.cost.wall_seconds, 3)
    update, whole = (each.cost.cpu_seconds - start_up.cost.cpu_seconds for each in (added, full))
    report.at_most("CPU for 1% more, as % of the full run, start-up aside", 100 * update / whole, 5)


def start_up(report: Report, megabytes: int) -> None:
    """The median of five runs each."""
    warm_up("code")
    with scratch() as input:
        (input / "small.zip").hardlink_to(next(corpora.repositories()))
        cases: list[tuple[str, Callable[[], Cost], float]] = [
            ("dpk --help", lambda: measure([DPK, "--help"])[0], 0.3),
            ("one small zip", lambda: fresh_run("code", input).cost, 6),
        ]
        for label, once, limit in cases:
            median = sorted((once() for _ in range(5)), key=lambda cost: cost.wall_seconds)[2]
            report.add(label, median)
            report.at_most("seconds", median.wall_seconds, limit)


BENCHMARKS: dict[str, Callable[[Report, int], None]] = {
    "start-up": start_up,
    "incremental": incremental,
    **{name: partial(growth, shape=shape) for name, shape in SHAPES.items()},
    "workers": workers,
    "reads": dedup.reads,
    "requests": dedup.requests,
    "ten-gigabytes": dedup.ten_gigabytes,
    "many-shards": dedup.many_shards,
}


if __name__ == "__main__":
    sys.exit(main("scale", __doc__, BENCHMARKS, FULL_MEGABYTES))
