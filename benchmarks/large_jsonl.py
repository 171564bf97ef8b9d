"""Reads one large JSON Lines file, which must keep every worker busy and none of them large."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks import corpora
from benchmarks.measure import MB, measure_run, scratch
from benchmarks.report import Report, main, require

FULL_MEGABYTES = 2000
WORKERS = len(os.sched_getaffinity(0))


def write_input(path: Path, megabytes: int) -> int:
    """Real prose, repeated until the file is large enough. Returns the number of lines."""
    prose, lines = corpora.prose_jsonl(min(20, megabytes)).read_bytes(), 0
    with path.open("wb") as file:
        while file.tell() < megabytes * MB:
            file.write(prose)
            lines += prose.count(b"\n")
    return lines


@contextmanager
def cpu_of_readers(path: Path) -> Iterator[dict[int, float]]:
    """The CPU seconds of each of our descendants that is seen to have `path` open."""
    seconds: dict[int, float] = {}
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if process.pid in seconds or any(file.path == str(path) for file in process.open_files()):
                        seconds[process.pid] = sum(process.cpu_times()[:2])

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seconds
    finally:
        done.set()
        watcher.join()


def one_file(report: Report, megabytes: int) -> None:
    with scratch() as folder, scratch() as output:
        path = folder / "large.jsonl"
        lines = write_input(path, megabytes)
        with cpu_of_readers(path) as seconds:
            flags = f"--workers={WORKERS}", "--set=documents.text_column=text"
            cost, steps = measure_run("documents", path, output, *flags)
    source = steps["documents"]
    require(source["rows_out"] == lines, f"{source['rows_out']} of {lines} lines became rows")
    report.add(f"{megabytes:,} MB, {WORKERS} workers", cost, lines, shards=source["shards_computed"])
    fair_share = sum(seconds.values()) / WORKERS
    busy = sum(each > fair_share / 2 for each in seconds.values())
    report.at_least("workers that did over half of a fair share", busy, WORKERS)
    report.at_most("peak MB of one process", cost.peak_bytes / MB, 1000)


if __name__ == "__main__":
    sys.exit(main("large_jsonl", __doc__, {"one-file": one_file}, FULL_MEGABYTES))
