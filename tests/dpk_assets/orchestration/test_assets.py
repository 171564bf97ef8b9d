"""The assets under plain `dagster.materialize()`, as a launched run or a user's test drives them."""

import threading
import time

import pytest

from dpk_assets import BuildFailed, Pipeline, PythonRuntime
from dpk_assets.recipe.bound import bind
from tests.dpk_assets.orchestration.project import RECIPE, Project
from tests.pipeline_kit import rows, write_texts, write_zip
from tests.resources.test_crashes import TROUBLED

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path, instance):
    return Project(tmp_path, instance)


def checks(result):
    return {(c.asset_key.path[-1], c.check_name): c for c in result.get_asset_check_evaluations()}


def failed(result):
    return {name for name, check in checks(result).items() if not check.passed}


def test_a_range_run_reports_every_shard_with_its_own_figures(project):
    result = project.run()
    assert result.success and not failed(result)

    reports = {m.partition: m.metadata for m in result.asset_materializations_for_node("small__ededup")}
    assert [(reports[shard]["rows_in"].value, reports[shard]["rows_out"].value) for shard in "ab"] == [
        (2, 2),
        (2, 1),
    ]
    assert reports["b"]["removed_by_reason"].value == {"duplicate": 1}
    assert "only" not in str(reports)
    assert "contents" in [column.name for column in reports["b"]["dagster/column_schema"].schema.columns]
    (origin,) = reports["b"]["dagster/column_lineage"].value.deps_by_column["title"]
    assert (origin.asset_key.path, origin.column_name) == (["small", "code2parquet"], "title")
    (profile,) = result.asset_materializations_for_node("small__profiler")
    assert profile.metadata["stats"].value["unique_words"] > 0 and "shared" not in str(profile.metadata)

    again = project.run()
    assert [m.metadata["reused"].value for m in again.asset_materializations_for_node("small__ededup")] == [
        True,
        True,
    ]


def test_one_shard_alone_leaves_others_stale_and_says_so(project):
    project.run()
    write_zip(project.input / "a.zip", {"one.py": "no more shared"})
    result = project.run(shard="a")

    assert checks(result)["ededup", "up_to_date"].metadata["concerns"].value == "b"
    assert (
        "shards of filter are missing or stale: b"
        in result.failure_data_for_node("small__profiler").user_failure_data.description
    )


def test_a_shard_refuses_decisions_that_were_made_about_its_old_rows(project):
    project.run()
    write_zip(project.input / "b.zip", {"own.py": "now comes first", "two.py": "shared"})
    project.run(["code2parquet"])
    result = project.run(["ededup"])

    assert (
        "ededup_index is older" in result.failure_data_for_node("small__ededup").user_failure_data.description
    )
    assert project.statuses("ededup") == {"a": "MATERIALIZED", "b": "FAILED"}


def test_a_change_in_the_input_folder_fails_up_to_date(project):
    project.run()
    write_zip(project.input / "c.zip", {"new.py": "new"})
    assert (
        checks(project.run(["filter"], register=False))["filter", "up_to_date"].metadata["concerns"].value
        == "c.zip"
    )


def test_checks_catch_a_malformed_input_and_an_implausible_filter(project):
    (project.input / "cut.zip").write_bytes(b"PK\3\4")
    project.options = {"filter.criteria_list": ["size < 0"]}
    result = project.run()
    assert result.success
    assert failed(result) == {("code2parquet", "inputs_well_formed"), ("filter", "plausible_removal")}


def test_a_source_that_loses_a_member_fails_the_row_balance(project, monkeypatch):
    from transforms.ingest.code2parquet import Code2Parquet

    read = Code2Parquet.read
    monkeypatch.setattr(Code2Parquet, "read", lambda *arguments: (table[1:] for table in read(*arguments)))
    assert failed(project.run(["code2parquet"])) == {("code2parquet", "row_balance")}


def test_a_reversed_range_is_refused(project):
    assert not project.run(["code2parquet"], first_and_last=("b", "a")).success


def test_a_run_waits_for_another_writer(project):
    project.run(["code2parquet"])
    held, released = threading.Event(), []

    def hold_the_lock():
        with bind(RECIPE, project.input, project.output).open(writer=True):
            held.set()
            time.sleep(4)
            released.append(time.time())

    threading.Thread(target=hold_the_lock).start()
    held.wait()
    assert project.run(["ededup_index", "ededup"], register=False).success
    assert released and (project.output / "ededup" / "a.parquet").stat().st_mtime > released[0] - 0.05


def test_materialize_returns_a_summary_and_raises_for_a_failed_step(tmp_path):
    write_texts(tmp_path / "in" / "a.jsonl", ["bad", "fine", "fine"])
    recipe = {"steps": ["documents", "ededup", {f"{TROUBLED}:Trouble": {"switch": str(tmp_path / "switch")}}]}
    pipeline = Pipeline.from_recipe(
        recipe, input=tmp_path / "in", output=tmp_path / "out", runtime=PythonRuntime(workers=1)
    )
    (tmp_path / "switch").write_text("raise")
    with pytest.raises(BuildFailed, match="trouble: shard a: ValueError: no good") as failure:
        pipeline.materialize()
    assert failure.value.summary["ededup"].removed == 1

    (tmp_path / "switch").unlink()
    assert pipeline.materialize()["trouble"].rows_out == len(rows(tmp_path / "out", "trouble")) == 2
