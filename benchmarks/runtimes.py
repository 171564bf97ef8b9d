"""Measures Ray and Spark against the Python runtime, on the code recipe and the same cores.

Start-up is the time of a run over two one-line files, which starts the runtime, its workers and Dagster.
Only wall time is given: Ray does not wait for its workers, so what they use cannot be counted.
"""

import json
import os
import sys
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from benchmarks import corpora
from benchmarks.measure import MB, measure, scratch
from benchmarks.report import Report, main, require

FULL_MEGABYTES = 3000
WORKERS = min(len(os.sched_getaffinity(0)), 8)

# `dpk`, noting the peak memory of the driver: this process and, on Spark, its JVM.
WATCHED_DPK = """
import atexit, re, sys, threading, time
from contextlib import suppress
from pathlib import Path
import psutil

report, peaks = Path(sys.argv.pop(1)), {}

def look():
    with suppress(psutil.Error, OSError, TypeError):
        me = psutil.Process()
        for process in [me, *(child for child in me.children() if child.name() == "java")]:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks[process.pid] = int(re.search(r"VmHWM:\\s*(\\d+)", status)[1]) * 1024

def watch():
    while True:
        look()
        time.sleep(1)

threading.Thread(target=watch, daemon=True).start()
atexit.register(lambda: (look(), report.write_text(str(sum(peaks.values())))))
from dpk_assets.cli import main
main()
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    rows: dict[str, int]
    """Out of each step."""
    driver_bytes: int


def run(runtime: str, recipe: str, input: Path) -> Run:
    with scratch() as folder:
        call = [
            "run",
            recipe,
            "-i",
            input,
            "-o",
            folder / "out",
            "--runtime",
            runtime,
            f"--workers={WORKERS}",
        ]
        command = [sys.executable, "-c", WATCHED_DPK, folder / "peak", *call, "--json"]
        cost, summary = measure(command, {"DPK_HISTORY": str(folder / "history")})
        rows = {step["name"]: step["rows_out"] for step in json.loads(summary)["steps"]}
        require(all(rows.values()), "a step gave no rows")
        return Run(cost.wall_seconds, rows, int((folder / "peak").read_text()))


@cache
def start_up(runtime: str) -> Run:
    with scratch() as folder:
        for name in "ab":
            (folder / f"{name}.jsonl").write_text('{"contents": "text"}\n')
        return run(runtime, "noop", folder)


@cache
def code_run(runtime: str, megabytes: int) -> Run:
    return run(runtime, "code", corpora.code_zips(megabytes))


def working_seconds(runtime: str, megabytes: int) -> float:
    return code_run(runtime, megabytes).seconds - start_up(runtime).seconds


def compare(runtime: str, report: Report, megabytes: int) -> None:
    tenth = max(1, megabytes // 10)
    code_run("python", tenth)  # Fills the caches of models and compiled kernels.
    report.add_wall_time("start-up", start_up(runtime).seconds)
    for size in (tenth, megabytes):
        done = code_run(runtime, size)
        driver = round(done.driver_bytes / MB)
        report.add_wall_time(f"{size:,} MB", done.seconds, done.rows["tokenization"], driver_MB=driver)
        require(done.rows == code_run("python", size).rows, "the row counts differ from the Python runtime's")
    growth = code_run(runtime, megabytes).driver_bytes / code_run(runtime, tenth).driver_bytes
    report.at_most("driver's memory at ten times the data", growth, 1.25)
    if runtime != "python":
        ratio = working_seconds(runtime, megabytes) / working_seconds("python", megabytes)
        report.at_most("wall time against the Python runtime, start-up aside", ratio, 1.3)


BENCHMARKS = {runtime: partial(compare, runtime) for runtime in ("python", "ray", "spark")}


if __name__ == "__main__":
    sys.exit(main("runtimes", __doc__, BENCHMARKS, FULL_MEGABYTES))
