import json
import os
import shutil

import pyarrow.parquet as pq
import pytest

from dpk_assets import BuildFailed, UsageError
from dpk_assets.recipe.bound import bind
from dpk_assets.run import dry_run
from tests.pipeline_kit import build, dataset, ledger, rows, write_texts, write_zip, zip_bytes

STEPS = ["code2parquet", "ededup", {"filter": {"criteria_list": ["size < 100"]}}, "noop", "profiler"]
RECIPE = {"name": "small", "steps": STEPS}


class Project:
    def __init__(self, folder):
        self.folder, self.input, self.output = folder, folder / "in", folder / "out"

    def build(self, recipe=RECIPE, **keywords):
        """How many shards each step redid."""
        self.summary = build(recipe, self.input, self.output, **keywords)
        return [step.shards_computed for step in self.summary.steps]

    def assert_equals_fresh(self, recipe=RECIPE):
        build(recipe, self.input, self.folder / "fresh")
        assert dataset(self.output) == dataset(self.folder / "fresh")

    def files(self):
        return {path: path.stat().st_mtime_ns for path in self.output.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    write_zip(project.input / "a.zip", {"one.py": "shared", "secret.py": "withdrawn"})
    write_zip(project.input / "b.zip", {"two.py": "shared", "own.py": "only in b"})
    assert project.build() == [2, 2, 2, 2, 2]
    return project


def test_a_second_run_computes_nothing_and_reads_no_input(project, monkeypatch):
    monkeypatch.setattr("resources.inputs.folders.InputFile", None)
    assert project.build() == [0, 0, 0, 0, 0]
    assert [step.shards_reused for step in project.summary.steps] == [2] * 5
    assert project.summary["ededup"].removed == 1


def test_a_touched_input_and_a_moved_output_cost_nothing(project):
    os.utime(project.input / "a.zip", (1, 1))
    project.output = shutil.copytree(project.output, project.folder / "copy")
    assert project.build() == [0, 0, 0, 0, 0]


def test_an_added_input_redoes_only_the_shards_whose_documents_it_displaces(project):
    write_zip(project.input / "aa.zip", {"three.py": "only in b"})
    assert project.build() == [1, 2, 2, 2, 2]
    project.assert_equals_fresh()


def test_a_replacement_with_the_old_size_and_date_is_noticed(project):
    before = (project.input / "b.zip").stat()
    write_zip(project.input / "b.zip", {"two.py": "shared", "own.py": "only in c"})
    os.utime(project.input / "b.zip", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.build() == [1, 1, 1, 1, 1]


def test_work_stops_where_a_shard_comes_out_the_same(project):
    write_zip(project.input / "b.zip", {"two.py": "shared", "own.py": "only in b", "long.py": "x" * 200})
    assert project.build() == [1, 1, 1, 0, 0]
    assert project.build(options={"filter.criteria_list": ["size < 150"]}) == [0, 0, 2, 0, 0]


def test_a_deleted_input_leaves_no_trace_and_its_duplicates_return(project):
    (project.input / "a.zip").unlink()
    project.build()

    assert rows(project.output, "noop")["title"].to_pylist() == ["two.py", "own.py"]
    assert not [path for path in project.files() if path.stem == "a" or b"withdrawn" in path.read_bytes()]
    project.assert_equals_fresh()


def test_a_dropped_step_is_deleted_but_never_a_users_file(project):
    (note := project.output / "noop" / "NOTES.txt").write_text("mine")
    project.build({"name": "small", "steps": STEPS[:3]}, allow_deletion=True)

    assert list((project.output / "noop").iterdir()) == [note]
    assert not (project.output / "profiler").exists()
    assert not (project.output / "_removed" / "noop").exists()


def test_until_keeps_later_steps(project):
    assert project.build(until="ededup") == [0, 0]
    assert project.build() == [0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "path",
    [
        "ededup/b.parquet",
        "_removed/ededup/b.parquet",
        "profiler/word_counts.parquet",
        "_meta/index/ededup/keys/a.arrow",
        "_meta/index/ededup/decisions/b.parquet",
        "_meta/manifests/filter/shard/a.json",
        "_meta/files.json",
        "_meta/pipeline.json",
        "_meta/format.json",
    ],
)
@pytest.mark.parametrize("deleted", [True, False], ids=["deleted", "damaged"])
def test_a_lost_file_is_rebuilt(project, path, deleted):
    file = project.output / path
    file.unlink() if deleted else file.write_bytes(b"\0" * file.stat().st_size)
    assert sum(project.build()) <= 2
    assert file.read_bytes().strip(b"\0")
    project.assert_equals_fresh()


@pytest.mark.parametrize("accident", ["emptied", "gone", "dangling"])
def test_an_input_that_vanishes_is_an_error_not_a_deletion(project, accident):
    before = dataset(project.output)
    (project.input / "a.zip").unlink()
    if accident == "dangling":
        (project.input / "a.zip").symlink_to("/unmounted/a.zip")
    else:
        (project.input / "b.zip").unlink()
    if accident == "gone":
        project.input.rmdir()
    with pytest.raises(UsageError, match=str(project.input)):
        project.build()
    assert dataset(project.output) == before


def test_a_half_copied_input_is_reported_until_it_is_whole(project):
    whole = zip_bytes({"new.py": "new text"})
    (project.input / "c.zip").write_bytes(whole[:50])
    for computed in (1, 0):
        assert project.build()[0] == computed
        assert [(error.source, error.step) for error in project.summary.errors] == [("c.zip", "code2parquet")]
    assert ledger(project.output, "code2parquet")["reason"].to_pylist() == ["malformed_input"]

    (project.input / "c.zip").write_bytes(whole)
    project.build()
    assert not project.summary.errors
    project.assert_equals_fresh()


def test_an_input_that_changes_under_the_reader_is_not_cached(project, monkeypatch):
    from resources.build import Build

    write_zip(project.input / "c.zip", {"new.py": "first"})
    with monkeypatch.context() as patch:
        patch.setattr(Build, "tidy", lambda _: write_zip(project.input / "c.zip", {"new.py": "the second"}))
        with pytest.raises(BuildFailed, match=r"c\.zip changed while it was being read"):
            project.build()
    project.build()
    project.assert_equals_fresh()


@pytest.mark.slow
def test_a_dry_run_says_why_and_changes_nothing(project):
    write_zip(project.input / "b.zip", {"two.py": "edited"})
    (project.output / "noop" / "a.parquet").unlink()
    before = project.files()
    summary = dry_run(bind(RECIPE, project.input, project.output, options={"filter.criteria_list": []}))

    assert summary["code2parquet"].stats["stale"] == {"b": "its input changed"}
    assert set(summary["filter"].stats["stale"].values()) == {"its options changed"}
    assert summary["noop"].stats["stale"]["a"] == "noop/a.parquet is missing"
    assert project.files() == before


def test_another_pipelines_output_and_a_newer_format_are_refused(project):
    with pytest.raises(UsageError, match="belongs to the pipeline 'small', not 'other'"):
        project.build(name="other")
    (project.output / "_meta" / "format.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UsageError, match="format 99"):
        project.build()


def test_a_folder_that_holds_a_users_files_under_a_steps_name_is_refused(project):
    project.output = project.folder / "theirs"
    write_texts(project.output / "filter" / "a.parquet", ["precious"])
    with pytest.raises(UsageError, match="did not write"):
        project.build()


def test_a_new_column_in_one_input_reaches_every_shard(tmp_path):
    write_texts(tmp_path / "in" / "a.jsonl", ["one"])
    build("noop", tmp_path / "in", tmp_path / "out")
    (tmp_path / "in" / "b.jsonl").write_text('{"contents": "two", "year": 2020}')
    build("noop", tmp_path / "in", tmp_path / "out")
    assert pq.read_table(tmp_path / "out" / "noop" / "a.parquet")["year"].to_pylist() == [None]


def test_integer_ids_survive_new_inputs(project):
    recipe = {"name": "small", "steps": ["code2parquet", {"doc_id": {"int_column": "id"}}]}
    project.build(recipe, allow_deletion=True)
    before = rows(project.output, "doc_id")["id"].to_pylist()
    write_zip(project.input / "0.zip", {"first.py": "sorts first"})
    assert project.build(recipe) == [1, 1]
    after = rows(project.output, "doc_id")["id"].to_pylist()
    assert after[1:] == before and len(set(after)) == 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: None,
        lambda text: "",
        lambda text: "{}",
        lambda text: text[:-20],
        lambda text: text.replace('"number"', '"index"'),
        lambda text: text.replace('"next_number"', '"following"'),
        lambda text: text.replace('"number":1', '"number":0'),
    ],
)
def test_a_damaged_catalog_is_an_error_never_a_renumbering(project, damage):
    catalog, before = project.output / "_meta" / "catalog.json", dataset(project.output)
    damaged = damage(catalog.read_text())
    catalog.unlink() if damaged is None else catalog.write_text(damaged)
    with pytest.raises(UsageError, match=r"catalog\.json is (damaged|missing)"):
        project.build()
    assert dataset(project.output) == before


def test_any_cause_in_a_fingerprint_counts(project):
    manifest = project.output / "_meta/manifests/noop/shard/a.json"
    manifest.write_text(manifest.read_text().replace('"fingerprint":{', '"fingerprint":{"weather":"wet",'))
    assert project.build() == [0, 0, 0, 1, 0]
