"""What a benchmark found: printed as it goes, and kept as JSON under `benchmarks/work/results/`."""

import argparse
import json
import os
import platform
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.measure import MB, WORK, BenchmarkError, Cost


class Report:
    def __init__(self, name: str) -> None:
        self.path = WORK / "results" / f"{name}.json"
        self.sections: dict[str, dict[str, Any]] = {}
        self._section: dict[str, Any] = {}

    def run(self, benchmarks: Mapping[str, "Benchmark"], megabytes: int) -> int:
        """Runs them all, even if one fails. Returns the exit code: 1 after a failure or a missed target."""
        for name, benchmark in benchmarks.items():
            self._section = self.sections[name] = {"load": os.getloadavg()[0], "runs": [], "targets": []}
            print(f"\n{name:<44}{'CPU s':>9}{'wall s':>9}{'peak MB':>9}{'written MB':>12}{'rows kept':>12}")
            try:
                benchmark(self, megabytes)
            except BenchmarkError as error:
                self._section["error"] = str(error)
                print(f"  FAILED: {error}")
            self._save()
        print(f"\nSaved in {self.path}")
        sections = self.sections.values()
        return int(any("error" in s or not all(target["met"] for target in s["targets"]) for s in sections))

    def add(self, label: str, cost: Cost, rows: int | None = None, **facts: float) -> None:
        times = f"{cost.cpu_seconds:>9.2f}{cost.wall_seconds:>9.2f}"
        sizes = f"{cost.peak_bytes / MB:>9,.0f}{cost.written_bytes / MB:>12,.0f}"
        self._add(label, asdict(cost), times + sizes, rows, facts)

    def add_wall_time(self, label: str, seconds: float, rows: int | None = None, **facts: float) -> None:
        self._add(label, {"wall_seconds": seconds}, f"{seconds:>18.2f}", rows, facts)

    def _add(
        self, label: str, cost: Mapping[str, float], shown: str, rows: int | None, facts: Mapping[str, float]
    ) -> None:
        self._section["runs"].append({"label": label, **cost, "rows_kept": rows, **facts})
        notes = ", ".join(f"{name.replace('_', ' ')} {round(value, 3):,}" for name, value in facts.items())
        print(f"  {label:<42}{shown:<39}{'' if rows is None else f'{rows:,}':>12}  {notes}".rstrip())
        self._save()

    def at_least(self, label: str, value: float, limit: float) -> None:
        self._target(label, value, f"at least {limit:g}", value >= limit)

    def at_most(self, label: str, value: float, limit: float) -> None:
        self._target(label, value, f"at most {limit:g}", value <= limit)

    def _target(self, label: str, value: float, target: str, met: bool) -> None:
        self._section["targets"].append({"label": label, "value": value, "target": target, "met": met})
        print(f"  -> {label}: {round(value, 2):g} ({target}: {'met' if met else 'MISSED'})")

    def _save(self) -> None:
        sys.stdout.flush()
        cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
        machine = {
            "cpu": next((line.partition(": ")[2] for line in cpuinfo if line.startswith("model name")), None),
            "cores": len(os.sched_getaffinity(0)),
            "python": platform.python_version(),
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps({"machine": machine, "benchmarks": self.sections}, indent=2) + "\n")


Benchmark = Callable[[Report, int], None]
"""Measures something, at a size in megabytes."""


def main(name: str, description: str, benchmarks: Mapping[str, Benchmark], megabytes: int) -> int:
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{name}", description=description)
    parser.add_argument(
        "--size",
        type=int,
        default=megabytes,
        metavar="MB",
        help=f"the targets are set for {megabytes}, the default",
    )
    parser.add_argument("--only", action="append", choices=benchmarks, default=[], help="may be repeated")
    arguments = parser.parse_args()
    if arguments.size < 2:
        parser.error("--size must be at least 2")
    report = Report("-".join([name, str(arguments.size), *arguments.only]))
    return report.run({each: benchmarks[each] for each in arguments.only or benchmarks}, arguments.size)


def require(condition: object, complaint: str) -> None:
    """A figure counts only if the work was really done."""
    if not condition:
        raise BenchmarkError(complaint)
