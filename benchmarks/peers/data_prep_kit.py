"""Runs Data Prep Kit's Python runtime, and checks on it: it exits with 0 after most failures."""

import json
from pathlib import Path
from typing import Any

from benchmarks.measure import Cost, measure
from benchmarks.peers.environments import DRIVERS, programs
from benchmarks.report import require

# fdedup has no flag for a pool of processes, and the others refuse one.
_WITHOUT_POOL = {"doc_id", "ededup", "fdedup", "profiler"}
_FAILURES = {"transform execution exception", "failed_reads", "failed_writes"}


def run(stages: dict[str, dict[str, Any]], input: Path, output: Path, processes: int = 1) -> Cost:
    """Runs the stages, given with their options, each on the documents that the earlier ones left."""
    plan = []
    for name, options in stages.items():
        folders = {"input_folder": str(input), "output_folder": str(output / name)}
        pool = {"runtime_num_processors": processes} if processes > 1 and name not in _WITHOUT_POOL else {}
        plan.append({"name": name, "folders": folders, "options": options | pool})
        if name != "tokenization":
            input = result(output, name)
    (output / "plan.json").write_text(json.dumps(plan))
    python = programs("data-prep-kit") / "python"
    cost, _ = measure([python, DRIVERS / "run_data_prep_kit.py", output / "plan.json"])
    for name in stages:
        require((result(output, name) / "metadata.json").exists(), f"Data Prep Kit's {name} did not finish")
        for path in (output / name).rglob("metadata.json"):
            failures = _FAILURES & set(json.loads(path.read_text())["job_output_stats"])
            require(not failures, f"Data Prep Kit's {name} lost files: {failures}")
    return cost


def result(output: Path, stage: str) -> Path:
    return output / stage / "cleaned" if stage == "fdedup" else output / stage


def statistics(output: Path, stage: str) -> dict[str, Any]:
    return dict(json.loads((result(output, stage) / "metadata.json").read_text())["job_output_stats"])


def fdedup_options(threshold: float) -> dict[str, Any]:
    return {
        "operation_mode": "filter_duplicates",
        "jaccard_similarity_threshold": threshold,
    }
