"""The benchmarks' meter misses no process."""

import sys

import pytest

from benchmarks.measure import MB, BenchmarkError, measure, scratch

ORPHAN = """
import os, sys, time
if os.fork() == 0:
    os.setsid()
    held = b"x" * 200_000_000
    with open(sys.argv[1], "wb") as file:
        file.write(held[:5_000_000])
    os.remove(sys.argv[1])
    while time.process_time() < 0.5:
        pass
else:
    print("parent done")
"""


def test_an_orphan_is_counted():
    with scratch() as folder:
        cost, output = measure([sys.executable, "-c", ORPHAN, folder / "temporary"])
    assert output == "parent done\n"
    assert cost.cpu_seconds >= 0.5
    assert cost.peak_bytes >= 200 * MB
    assert cost.written_bytes >= 5 * MB


def test_the_callers_memory_is_not_counted():
    held = b"x" * (200 * MB)
    cost, _ = measure(["true"])
    assert cost.peak_bytes < len(held) / 2


def test_a_failure_is_no_measurement():
    with pytest.raises(BenchmarkError, match="exited with 1:\nno such table"):
        measure([sys.executable, "-c", "raise SystemExit('no such table')"])
