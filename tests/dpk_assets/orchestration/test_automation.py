"""Single ticks of the sensors and the schedule. The daemon runs them in test_dagster_dev.py."""

import dagster as dg
import pytest

from dpk_assets.recipe.bound import bind
from tests.dpk_assets.orchestration.project import RECIPE, Project
from tests.pipeline_kit import rows, write_zip, zip_bytes

pytestmark = pytest.mark.slow


class Automated(Project):
    def __init__(self, folder, instance):
        super().__init__(folder, instance)
        self.cursors = {}

    def tick(self, name):
        """Carries out the run that the tick asks for and returns its request, or says why it skipped."""
        defs = self.pipeline.definitions()
        keywords = {"instance": self.instance, "repository_def": defs.get_repository_def()}
        if name == "catch_up":
            result = defs.resolve_schedule_def("small_catch_up").evaluate_tick(
                dg.build_schedule_context(**keywords)
            )
        else:
            context = dg.build_sensor_context(cursor=self.cursors.get(name), **keywords)
            result = defs.resolve_sensor_def(f"small_{name}").evaluate_tick(context)
            self.cursors[name] = result.cursor
        if not result.run_requests:
            return result.skip_message
        (request,) = result.run_requests
        assets = [key.path[-1] for key in request.asset_selection or []] or ["inputs", "code2parquet"]
        assert self.run(assets, register=False, tags=request.tags).success
        return request

    def follow_a_change(self):
        assert "settle" in self.tick("inputs")
        return self.tick("inputs"), self.tick("steps")


def shard_range(request):
    return tuple(request.tags[f"dagster/asset_partition_range_{end}"] for end in ("start", "end"))


@pytest.fixture
def project(tmp_path):
    with dg.instance_for_test() as instance:
        project = Automated(tmp_path, instance)
        project.follow_a_change()
        yield project


def test_the_sensors_follow_added_and_deleted_inputs(project):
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


def test_a_file_that_is_still_growing_waits_while_others_are_taken(project):
    whole = zip_bytes({"slow.py": "slow"})
    write_zip(project.input / "c.zip", {"new.py": "new"})
    for size in (10, 20):
        (project.input / "slow.zip").write_bytes(whole[:size])
        project.tick("inputs")
    assert project.shards == ["a", "b", "c"]
    assert "slow.zip" not in rows(project.output, "_removed/code2parquet")["dpk_source"].to_pylist()


def test_the_schedule_mends_what_is_missing_but_does_not_retry_a_malformed_input(project):
    (project.input / "cut.zip").write_bytes(b"PK\3\4")
    assert shard_range(project.tick("catch_up")) == ("a", "cut")
    assert project.tick("catch_up") == "Everything is up to date."

    (project.output / "filter" / "b.parquet").unlink()
    assert shard_range(project.tick("catch_up")) == ("b", "b")
    assert len(rows(project.output, "filter")) == 3


def test_ticks_skip_while_another_writer_is_at_work_or_the_input_is_gone(project):
    write_zip(project.input / "c.zip", {"new.py": "new"})
    with bind(RECIPE, project.input, project.output).open(writer=True):
        assert "settle" in project.tick("inputs")
        assert all("Another run is writing" in project.tick(name) for name in ("inputs", "catch_up"))

    project.input.rename(project.input.with_name("unmounted"))
    assert all("does not exist" in project.tick(name) for name in ("inputs", "catch_up"))
    assert project.shards == ["a", "b"]
