"""What Dagster shows follows from the manifests, whichever way the work was started."""

import os
import random
import shutil
from collections import Counter
from contextlib import suppress

import dagster as dg
import pytest

from dpk_assets import BuildFailed, UsageError
from dpk_assets.orchestration.layout import Layout
from dpk_assets.orchestration.partitions import sync_partitions
from dpk_assets.run import dry_run
from tests.dpk_assets.orchestration.project import Project, key
from tests.dpk_assets.orchestration.test_history import RAISES
from tests.pipeline_kit import files_holding, write_texts, write_zip

pytestmark = pytest.mark.slow
MOVES = int(os.environ.get("DPK_TEST_MOVES", "30"))


def materializations(instance, asset):
    records = instance.fetch_materializations(key(asset), limit=100, ascending=True).records
    return [(record.partition_key, record.run_id) for record in records]


def test_runs_of_the_command_line_are_shown_once_with_what_they_built(tmp_path, instance):
    project = Project(tmp_path, instance)
    project.command()
    (project.output / "filter/b.parquet").unlink()
    project.command()
    for _ in range(2):
        project.tick("status")
    repair, first = instance.get_runs()
    assert {(run.job_name, run.status.value) for run in (first, repair)} == {("small_build", "SUCCESS")}
    assert materializations(instance, "filter") == [("a", first.run_id), ("b", repair.run_id)]
    assert "outside Dagster" in project.tick("steps")

    (project.output / "filter/a.parquet").unlink()
    assert project.run(["filter"], shard="a").success
    assert (project.red(), project.unsynced()) == ({}, set())

    write_zip(project.input / "a.zip", {"one.py": "shared", "own.py": "changed"})
    project.command(until="filter")
    project.tick("status")
    assert (project.red().keys(), project.unsynced()) == ({"profiler"}, {("profiler", None)})


def test_a_look_at_the_output_retires_no_shard_that_came_meanwhile(tmp_path, instance):
    project = Project(tmp_path, instance)
    project.command()
    with project.bound.open(writer=False) as older:
        write_zip(project.input / "c.zip", {"new.py": "new"})
        project.pipeline.register_shards(instance)
        sync_partitions(instance, Layout(project.bound), older, retire=True)
    assert project.shards == ["a", "b", "c"]


def test_a_deleted_output_is_not_shown_as_built(tmp_path, instance):
    project = Project(tmp_path, instance)
    project.pipeline.materialize(instance=instance)
    shutil.rmtree(project.output)
    project.tick("status")
    assert (project.shards, len(project.red()), project.output.exists()) == ([], 5, False)


def test_materialize_logs_to_the_instance_that_it_is_given(tmp_path, instance):
    project = Project(tmp_path, instance)
    project.pipeline.materialize(instance=instance)
    (run,) = instance.get_runs()
    assert (run.job_name, run.status.value, project.red()) == ("small_build", "SUCCESS", {})
    assert materializations(instance, "ededup") == [("a", run.run_id), ("b", run.run_id)]
    assert len(instance.get_run_step_stats(run.run_id)) == 5


def test_a_run_records_no_withdrawn_shard_and_retires_it(tmp_path, instance):
    project = Project(tmp_path, instance)
    project.pipeline.materialize(instance=instance)
    (project.input / "a.zip").unlink()
    result = project.run(register=False)
    assert result.success and project.shards == ["b"]
    assert {event.partition for event in result.get_asset_materialization_events()} == {None, "b"}


def test_the_text_of_an_error_stays_out_of_the_history_and_goes_with_its_input(tmp_path):
    (tmp_path / "mine.py").write_text(RAISES)
    (tmp_path / "home").mkdir()
    with dg.instance_for_test(temp_dir=str(tmp_path / "home")) as instance:
        project = Project(
            tmp_path, instance, {"name": "small", "steps": ["documents", f"{tmp_path}/mine.py:Mine"]}
        )
        write_texts(project.input / "a.jsonl", ["marmalade"])
        write_texts(project.input / "b.jsonl", ["7"])
        told = project.run().failure_data_for_node("small__mine").user_failure_data.description
        assert "shard a: ValueError in mine.py, line 3" in told
        assert "marmalade" in (project.output / "_meta/last-error.txt").read_text()
        assert project.statuses("mine") == {"a": "FAILED", "b": "MATERIALIZED"}
        with pytest.raises(BuildFailed):
            project.pipeline.materialize(instance=instance)
        assert [run.status.value for run in instance.get_runs()] == ["FAILURE", "FAILURE"]

        (project.input / "a.jsonl").unlink()
        project.command()
    assert files_holding(tmp_path, "marmalade") == []


def has_work(project):
    try:
        summary = dry_run(project.bound)
    except UsageError:
        return True
    return bool(summary.withdrawn) or any(step.stats["stale"] for step in summary.steps)


def test_after_any_history_the_checks_are_green_exactly_when_a_dry_run_finds_nothing(tmp_path, instance):
    project, chance, seen = Project(tmp_path, instance), random.Random(3), Counter()

    def some(pattern, folder):
        return chance.choice(sorted(folder.glob(pattern)) or [folder / "none"])

    def write():
        texts = {f"{n}.py": f"text {chance.randrange(4)}" for n in range(2)}
        write_zip(project.input / f"{chance.choice('abc')}.zip", texts)

    def touch():
        if (file := some("*.zip", project.input)).exists():
            file.write_bytes(file.read_bytes())

    unseen = {
        "write": write,
        "touch": touch,
        "withdraw": lambda: some("*.zip", project.input).unlink(missing_ok=True),
        "damage": lambda: some("[!_]*/*.parquet", project.output).unlink(missing_ok=True),
        "command": project.command,
        "part of it": lambda: project.command(until="ededup"),
        "other options": lambda: project.command(**{"filter.criteria_list": ["size < 99"]}),
        "sensors": lambda: [project.tick(name) for name in ("inputs", "inputs", "steps")],
        "schedule": lambda: project.tick("catch_up"),
    }
    # A run of Dagster's leaves the checks true by itself.
    launched = {
        "backfill": project.backfill,
        "inputs": lambda: project.run(["inputs"], register=False).success,
        "one shard": lambda: project.run(shard=chance.choice(project.shards), register=False).success,
    }
    project.follow_a_change()
    moves = [*unseen, *launched, "write", "command", "sensors"]
    history = [move for _ in range(MOVES // len(moves)) for move in chance.sample(moves, len(moves))]
    for number, move in enumerate(history):
        with suppress(UsageError):  # No input is left.
            succeeded = (unseen | launched)[move]()
        if move == "backfill":
            assert succeeded == any(project.input.iterdir()) == (not has_work(project)), history[: number + 1]
        if move in unseen:
            project.tick("status")
        is_stale = has_work(project)
        assert bool(project.red()) == is_stale, (history[: number + 1], project.red())
        if not is_stale:
            assert project.unsynced() <= {("report", None)}, history[: number + 1]
            assert all(status == "MATERIALIZED" for status in project.statuses("filter").values())
        seen[is_stale] += 1
    assert min(seen[True], seen[False]) >= MOVES // 5, seen
