"""Single ticks of the sensors and the schedule. The daemon runs them in test_dagster_dev.py."""

import pytest

from dpk_assets.orchestration.holds import pending_work
from tests.dpk_assets.orchestration.project import Project
from tests.pipeline_kit import rows, write_texts, write_zip, zip_bytes
from tests.resources.runtimes.test_each_runtime import INPUTS, OPTIONS

pytestmark = pytest.mark.slow
TWO_INPUTS = {
    "name": "small",
    "inputs": {"a": None, "b": None},
    "steps": [
        {"documents": {"input": "a", "as": "a"}},
        "ededup",
        {"documents": {"input": "b", "as": "b"}},
        {"union": {"after": ["ededup", "b"]}},
        "profiler",
    ],
}


def shard_range(requests):
    (request,) = requests
    return tuple(request.tags[f"dagster/asset_partition_range_{end}"] for end in ("start", "end"))


@pytest.fixture
def project(tmp_path, instance):
    project = Project(tmp_path, instance)
    project.command()
    return project


def test_the_sensors_follow_added_and_deleted_inputs(tmp_path, instance):
    project = Project(tmp_path, instance)
    project.follow_a_change()
    assert len(rows(project.output, "filter")) == 3
    assert project.tick("inputs") == "No input has changed."
    assert project.tick("catch_up") == "Everything is up to date."

    write_zip(project.input / "c.zip", {"new.py": "new"})
    ingest, _ = project.follow_a_change()
    assert shard_range(ingest) == ("c", "c")

    (project.input / "a.zip").unlink()
    project.follow_a_change()
    assert project.shards == ["b", "c"]
    assert rows(project.output, "filter")["title"].to_pylist() == ["two.py", "own.py", "new.py"]
    assert (project.red(), project.unsynced()) == ({}, set())


def test_a_file_that_is_still_growing_waits_while_others_are_taken(project):
    whole = zip_bytes({"slow.py": "slow"})
    write_zip(project.input / "c.zip", {"new.py": "new"})
    for size in (10, 20):
        (project.input / "slow.zip").write_bytes(whole[:size])
        project.tick("inputs")
    assert project.shards == ["a", "b", "c"]
    assert "slow.zip" not in rows(project.output, "_removed/code2parquet")["dpk_source"].to_pylist()


def test_inputs_that_got_their_shards_but_no_run_are_read_once(project):
    write_zip(project.input / "c.zip", {"new.py": "new"})
    project.pipeline.register_shards(project.instance)
    assert shard_range(project.tick("inputs")) == ("c", "c")
    assert project.tick("inputs") == "No input has changed."


def test_the_schedule_mends_what_is_missing_but_does_not_retry_a_malformed_input(project):
    (project.input / "cut.zip").write_bytes(b"PK\3\4")
    assert shard_range(project.tick("catch_up")) == ("a", "cut")
    assert project.tick("catch_up") == "Everything is up to date."

    (project.output / "filter" / "b.parquet").unlink()
    assert shard_range(project.tick("catch_up")) == ("b", "b")
    assert len(rows(project.output, "filter")) == 3


def test_ticks_skip_while_another_writer_is_at_work_or_the_input_is_gone(project):
    write_zip(project.input / "c.zip", {"new.py": "new"})
    with project.bound.open(writer=True):
        assert "settle" in project.tick("inputs")
        assert all("Another run is writing" in project.tick(name) for name in ("inputs", "catch_up"))

    project.input.rename(project.input.with_name("unmounted"))
    assert all("does not exist" in project.tick(name) for name in ("inputs", "catch_up"))
    assert len(rows(project.output, "filter")) == 3


def test_an_output_of_another_recipe_stays_until_the_user_materializes_it(project):
    project.options = {"filter.criteria_list": ["size < 7"]}
    write_zip(project.input / "c.zip", {"new.py": "new"})
    before = project.files()
    project.tick("status")
    for name in ("inputs", "inputs", "catch_up"):
        assert 'filter.criteria_list was ["size < 100"], not ["size < 7"]' in project.tick(name)
    project.tick("steps")
    assert project.files() == before
    assert project.statuses("filter") == {"a": "MATERIALIZED", "b": "MATERIALIZED"}

    assert project.run(register=False).success
    assert rows(project.output, "filter")["contents"].to_pylist() == ["shared", "new"]
    assert project.tick("catch_up") == "Everything is up to date."


def test_what_was_pending_when_dpk_dev_opened_the_output_waits_for_a_further_change(project):
    write_zip(project.input / "c.zip", {"new.py": "new"})
    with project.bound.open(writer=False) as build:
        project.as_opened = pending_work(build)
    before = project.files()
    project.tick("inputs")
    assert all("left as it was" in project.tick(name) for name in ("inputs", "catch_up"))
    assert project.files() == before

    write_zip(project.input / "d.zip", {"newer.py": "newer"})
    for name in ("inputs", "inputs", "steps"):
        project.tick(name)
    assert len(rows(project.output, "filter")) == 5


def test_each_input_has_its_sensors_and_its_shards_and_leaves_the_other_branch_alone(tmp_path, instance):
    project = Project(tmp_path, instance, TWO_INPUTS)
    write_texts(project.input / "a/x.jsonl", ["twice", "twice"])
    write_texts(project.input / "b/y.jsonl", ["other"])
    assert "every input" in project.follow_a_change("a_")[1]
    _, later = project.follow_a_change("b_")
    assert [request.job_name for request in later] == ["small_a_build", "small_build"]
    assert [[*project.statuses(asset).items()] for asset in ("ededup", "b", "union")] == [
        [("a--x", "MATERIALIZED")],
        [("b--y", "MATERIALIZED")],
        [("a--x", "MATERIALIZED"), ("b--y", "MATERIALIZED")],
    ]

    write_texts(project.input / "b/z.jsonl", ["new"])
    project.tick("status")
    assert project.red().keys() == {"b", "union", "profiler"}
    assert project.tick("a_inputs") == "No input has changed."
    _, (later,) = project.follow_a_change("b_")
    assert {key.path[-1] for key in later.asset_selection} == {"union", "profiler", "report"}

    write_texts(project.input / "a/w.jsonl", ["by the schedule"])
    project.tick("catch_up")
    assert len(rows(project.output, "union")) == 4
    assert (project.red(), project.unsynced()) == ({}, set())


@pytest.mark.parametrize(("recipe", "prefixes"), [("mix", ["code_", "web_"]), ("sft", [""])])
def test_the_sensors_build_a_built_in_recipe(recipe, prefixes, tmp_path, instance):
    project = Project(tmp_path, instance, recipe)
    project.options = OPTIONS[recipe] | {"name": "small"}
    project.input.mkdir()
    INPUTS[recipe](project.input)
    for prefix in prefixes:
        project.follow_a_change(prefix)
    graph = project.defs.resolve_asset_graph()
    assert set(instance.get_asset_keys()) == graph.materializable_asset_keys
    assert (project.red(), project.tick("catch_up")) == ({}, "Everything is up to date.")
