"""The history of `dpk run` quotes no document, and no state of it stops a run or `dpk dev`."""

import sqlite3
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import dagster as dg
import pytest

from dpk_assets import BuildFailed
from dpk_assets.history.journal import keep_note, kept_notes
from dpk_assets.orchestration.history import sound_history
from dpk_assets.recipe.bound import bind
from dpk_assets.run import materialize
from tests.homeless import without_a_home
from tests.pipeline_kit import InProcess, dpk, files_holding, write_texts

RAISES = """from dpk_assets import Mapper
class Mine(Mapper):
    def rewrite(self, batch, context): return [str(int(text)) for text in batch[0].to_pylist()]"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DPK_HISTORY", "history")
    write_texts("in/b.jsonl", ["7"])


def run(step="noop"):
    bound = replace(bind(step, "in", "out"), runtime=InProcess())
    return materialize(bound, None, partial(keep_note, bound.output))


@pytest.mark.parametrize(("step", "outcome"), [("profiler", "succeeded"), ("./mine.py:Mine", "failed")])
def test_a_note_says_how_the_run_ended_and_quotes_no_document(step, outcome, tmp_path):
    Path("mine.py").write_text(RAISES)
    write_texts("in/a.jsonl", ["marmalade"])
    with suppress(BuildFailed):
        run(step)
    assert [note.outcome for note in kept_notes(str(tmp_path / "out"))] == [outcome]
    assert files_holding("history", "marmalade") == []


def test_a_history_that_cannot_be_written_stops_no_run():
    Path("history").write_text("a file")
    assert run()["noop"].rows_out == 1


def drop_a_table(file):
    with closing(sqlite3.connect(file)) as database:
        database.execute("DROP TABLE event_logs")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("index.db", drop_a_table),
        ("runs.db", lambda file: file.write_bytes(b"?" * 5000)),
        ("dagster.yaml", lambda file: file.write_bytes(b"")),
    ],
)
def test_a_damaged_one_is_started_afresh(name, damage):
    damage(next(sound_history("out").rglob(name)))
    with dg.DagsterInstance.from_config(str(sound_history("out"))) as history:
        history.report_runless_asset_event(dg.AssetMaterialization("some"))
        assert (history.get_runs(), history.telemetry_enabled) == ([], False)


@pytest.mark.slow
def test_dpk_run_needs_no_home_folder_and_loads_no_dagster(tmp_path):
    environment = {k: v for k, v in without_a_home(tmp_path).items() if k != "DPK_HISTORY"}
    done = dpk("run", "noop", "-i", "in", "-o", "out", env=environment | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stderr
    assert "pyarrow" in done.stderr and " dagster\n" not in done.stderr
