"""The history of `dpk run` quotes no document, and no state of it stops a run."""

import sqlite3
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from dpk_assets import BuildFailed
from dpk_assets.recipe.bound import bind
from dpk_assets.run import materialize
from tests.homeless import without_a_home
from tests.pipeline_kit import InProcess, dpk, files_holding, write_texts

pytestmark = pytest.mark.slow
RAISES = """from dpk_assets import Mapper
class Mine(Mapper):
    def rewrite(self, batch, context): return [str(int(text)) for text in batch[0].to_pylist()]"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DPK_HISTORY", "history")
    write_texts("in/b.jsonl", ["7"])


def run(step="noop"):
    return materialize(replace(bind(step, "in", "out"), runtime=InProcess()), None, "kept")


@pytest.mark.parametrize("step", ["profiler", "./mine.py:Mine"])
def test_a_withdrawn_input_leaves_nothing_in_it(step):
    Path("mine.py").write_text(RAISES)
    write_texts("in/a.jsonl", ["marmalade"])
    with suppress(BuildFailed):
        run(step)
    Path("in/a.jsonl").unlink()
    run(step)
    assert files_holding(".", "marmalade") == []


def drop_a_table(file):
    with closing(sqlite3.connect(file)) as database:
        database.execute("DROP TABLE event_logs")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("index.db", drop_a_table),
        ("runs.db", lambda file: file.write_bytes(b"?" * 5000)),
        ("dagster.yaml", lambda file: file.write_bytes(b"")),
    ],
)
def test_a_damaged_one_is_started_afresh(name, damage):
    run()
    damage(next(Path("history").rglob(name)))
    write_texts("in/c.jsonl", ["8"])
    assert run()["noop"].rows_out == 2
    assert "telemetry: {enabled: false}" in next(Path("history").rglob("dagster.yaml")).read_text()


def test_a_home_folder_that_cannot_be_written_is_done_without(tmp_path):
    environment = {k: v for k, v in without_a_home(tmp_path).items() if k != "DPK_HISTORY"}
    done = dpk("run", "noop", "-i", "in", "-o", "out", "--workers", 1, env=environment)
    assert done.returncode == 0, done.stderr
