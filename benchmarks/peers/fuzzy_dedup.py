"""Fuzzy dedup alone, from Parquet files of distinct source files to the documents kept."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import corpora
from benchmarks.corpora import ID_COLUMN
from benchmarks.measure import Cost, measure, measure_run, scratch
from benchmarks.peers import WARM_UP_MEGABYTES, WORKERS, brute_force, data_juicer, data_prep_kit
from benchmarks.peers.environments import DRIVERS, programs
from benchmarks.report import Report, require

THRESHOLD = 0.7
PART_MEGABYTES = 20
TURNS = 3
"""These runs are short, and so easily disturbed. The middle one counts."""
PRODUCT = "dpk-assets"


def _ids(paths: Iterable[Path]) -> set[int]:
    return {
        int(id) for path in paths for id in pq.read_table(path, columns=[ID_COLUMN])[ID_COLUMN].to_pylist()
    }


def _product(input: Path, output: Path) -> tuple[Cost, set[int]]:
    flags = [f"--workers={WORKERS}", f"--set=fdedup.jaccard_similarity_threshold={THRESHOLD}"]
    return measure_run("fdedup", input, output, *flags)[0], _ids(output.glob("fdedup/*.parquet"))


def _data_prep_kit(input: Path, output: Path) -> tuple[Cost, set[int]]:
    cost = data_prep_kit.run({"fdedup": data_prep_kit.fdedup_options(THRESHOLD)}, input, output)
    return cost, _ids(data_prep_kit.result(output, "fdedup").glob("*.parquet"))


def _datatrove(input: Path, output: Path) -> tuple[Cost, set[int]]:
    cost, _ = measure(
        [programs("datatrove") / "python", DRIVERS / "run_datatrove.py", input, output, f"{WORKERS}"]
    )
    return cost, _ids(output.glob("kept/*.parquet"))


def _data_juicer(input: Path, output: Path) -> tuple[Cost, set[int]]:
    # The other two peers' banding, which takes less than half the work of its default.
    options = {
        "jaccard_threshold": THRESHOLD,
        "num_permutations": 112,
        "num_bands": 14,
        "num_rows_per_band": 8,
    }
    export = output / "kept.parquet"
    recipe = data_juicer.write_recipe(input, export, [{"document_minhash_deduplicator": options}], "contents")
    return data_juicer.run(recipe), _ids([export])


TOOLS: dict[str, Callable[[Path, Path], tuple[Cost, set[int]]]] = {
    "Data Prep Kit": _data_prep_kit,
    "datatrove": _datatrove,
    "Data-Juicer": _data_juicer,
    PRODUCT: _product,
}


def _run(tool: str, megabytes: int) -> tuple[Cost, set[int]]:
    input = corpora.code_documents(megabytes)
    with scratch() as output:
        cost, kept = TOOLS[tool](input, output)
    every = _ids(input.iterdir())
    require(kept < every, f"{tool} removed no document, or invented some")
    for path in input.iterdir():
        require(kept & _ids([path]), f"{tool} lost all of {path.name}")
    return cost, kept


def compare(report: Report, megabytes: int) -> None:
    """All tools on a part, judged by brute force; then the product and the fastest peer on the whole."""
    part = min(megabytes, PART_MEGABYTES)
    texts = pq.read_table(corpora.code_documents(part)).sort_by(ID_COLUMN)["contents"].to_pylist()
    pairs = brute_force.similar_pairs(texts, THRESHOLD)
    cpu_seconds = {}
    for tool in TOOLS:
        _run(tool, part if tool == PRODUCT else WARM_UP_MEGABYTES)  # Less leaves kernels to be compiled.
        cost, kept = _run(tool, part)
        report.add(f"{tool}, {part} MB", cost, len(kept), **brute_force.accuracy(pairs, len(texts), kept))
        cpu_seconds[tool] = cost.cpu_seconds
        if megabytes > part and tool != PRODUCT:
            # Start-up must not decide which peer is the fastest on the whole.
            start_up = _run(tool, WARM_UP_MEGABYTES)[0].cpu_seconds
            per_megabyte = (cost.cpu_seconds - start_up) / (part - WARM_UP_MEGABYTES)
            cpu_seconds[tool] += per_megabyte * (megabytes - part)
    fastest = min((tool for tool in TOOLS if tool != PRODUCT), key=cpu_seconds.__getitem__)
    if megabytes > part:
        turns = [{tool: _run(tool, megabytes) for tool in (fastest, PRODUCT)} for _ in range(TURNS)]
        for tool in (fastest, PRODUCT):
            cost, kept = sorted((turn[tool] for turn in turns), key=lambda run: run[0].cpu_seconds)[
                TURNS // 2
            ]
            report.add(f"{tool}, {megabytes} MB", cost, len(kept))
            cpu_seconds[tool] = cost.cpu_seconds
    report.at_least(f"times less CPU than {fastest}", cpu_seconds[fastest] / cpu_seconds[PRODUCT], 8)
