"""Nothing is destroyed by a slip, and what a run deletes it names."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from dpk_assets import BuildFailed, UsageError
from tests.dpk_assets.explain.explain_kit import command
from tests.pipeline_kit import build, dataset, files_holding, rows, write_texts

RECIPE = {"name": "notes", "steps": ["documents", "ededup", "noop", "profiler"]}
NAMES = ("near.jsonl", "other.jsonl", "more/far.jsonl", "more/farther.jsonl")


@pytest.fixture(autouse=True)
def built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        write_texts(Path("in", name), [f"from {name}"])
    build(RECIPE, "in", "out")


def refused(cause, recipe=RECIPE, input="in"):
    """The message. Nothing has changed, and the flag that it names lets the same run through."""
    before = dataset("out")
    with pytest.raises(UsageError, match=f"{cause}.*--allow-deletion") as refusal:
        build(recipe, input, "out")
    assert dataset("out") == before
    build(recipe, input, "out", allow_deletion=True)
    assert dataset("out") != before
    return str(refusal.value)


def test_a_linked_folder_that_is_out_of_reach():
    shutil.rmtree("in/more")
    Path("in/more").symlink_to("../unmounted/more")
    assert "2 of 4 input(s): more/far.jsonl, more/farther.jsonl" in refused("more is a link to nothing")


def test_a_folder_that_is_suddenly_empty():
    shutil.rmtree("in/more")
    Path("in/more").mkdir()
    refused("more is empty")


def test_a_disk_with_one_input_that_is_no_longer_mounted(monkeypatch):
    write_texts("in/disk/only.jsonl", ["on a disk"])
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path.endswith("/disk"))
        build(RECIPE, "in", "out")
    shutil.rmtree("in/disk")
    refused("No disk is mounted at .*disk")


@pytest.mark.parametrize("names", [["february.jsonl"], NAMES], ids=["other names", "the same names"])
def test_another_input_folder(names):
    for name in names:
        write_texts(Path("february", name), [f"FROM {name}"])
    assert "4 of 4" in refused("built from .*in, not .*february", input="february")


def test_a_part_of_the_same_folder():
    assert "1 of 4 input(s): other.jsonl" in refused("built from", input="in/**/[nf]*")


def test_a_recipe_that_lacks_built_steps():
    refused("would delete: noop, profiler", RECIPE | {"steps": RECIPE["steps"][:2]})


def test_a_moved_folder_and_a_deleted_input_need_no_flag():
    shutil.copytree("in", "moved")
    Path("moved/near.jsonl").unlink()
    assert build(RECIPE, "moved", "out").withdrawn == ["near.jsonl"]
    shutil.rmtree("moved/more")
    assert build(RECIPE, "moved", "out").withdrawn == list(NAMES[2:])


@pytest.mark.slow
def test_runs_and_dry_runs_name_what_goes(capfd):
    Path("notes.yaml").write_text("steps: [documents, ededup]")
    Path("in/near.jsonl").unlink()
    call = "run", "notes.yaml", "-i", "in", "-o", "out", "--allow-deletion", "--workers", 1
    planned, done = command(*call, "--dry-run").stderr, command(*call).stderr
    assert "Would withdraw 1 input(s): near.jsonl\nWould delete the step(s) noop, profiler" in planned
    assert "Withdrew 1 input(s): near.jsonl\nDeleted the step(s) noop, profiler" in done
    assert "up to date" not in planned + done


def test_a_repeated_input_flag_is_refused():
    with pytest.raises(Exception, match="more than once"):
        command("run", "noop", "-i", "in", "-i", "in/more", "-o", "other")


@pytest.mark.parametrize("path", ["clean/near.parquet", "clean/mine.parquet", "export/clean/notes.txt"])
def test_a_new_step_spares_the_users_files(path):
    write_texts(Path("out", path), ["mine"])
    with pytest.raises(UsageError, match="did not write"):
        build(RECIPE | {"steps": [*RECIPE["steps"][:3], {"noop": {"as": "clean"}}, "profiler"]}, "in", "out")
    assert "mine" in Path("out", path).read_text()


def test_a_new_shard_spares_the_users_file():
    write_texts("out/noop/late.parquet", ["mine"])
    write_texts("in/late.jsonl", ["theirs"])
    with pytest.raises(BuildFailed, match=r"noop/late\.parquet is in the way"):
        build(RECIPE, "in", "out")
    assert "mine" in Path("out/noop/late.parquet").read_text()


@pytest.mark.parametrize(
    ("input", "export"),
    [
        ("in/*.jsonl", "in/near.jsonl"),
        ("in/*.jsonl", "in/new.jsonl"),
        ("in/near.jsonl", "link/near.jsonl"),
        ("in/near_stats.jsonl", "in/near.jsonl"),
        ("in", "precious.jsonl"),
    ],
)
def test_an_export_overwrites_no_input_and_no_file_of_the_users(input, export):
    Path("link").symlink_to("in")
    for path in ("in/near_stats.jsonl", "precious.jsonl"):
        write_texts(path, ["short", "long enough to stay"])
    before = {path: path.read_bytes() for path in [*Path("in").rglob("*.jsonl"), Path("precious.jsonl")]}
    steps = [
        "documents",
        "text_length_filter",
        {"data_juicer_export": {"export_path": os.path.abspath(export)}},
    ]
    with pytest.raises(BuildFailed, match=r"overwrite or join the input|is in the way"):
        build({"steps": steps}, input, "exported")
    assert {
        path: path.read_bytes() for path in [*Path("in").rglob("*.jsonl"), Path("precious.jsonl")]
    } == before


def test_an_asset_of_the_output_is_no_input_of_it():
    with pytest.raises(UsageError, match="which runs write to"):
        build(RECIPE, "out/noop", "out", allow_deletion=True)


def test_odd_entries_cost_only_themselves_and_are_named():
    Path(os.fsdecode(b"in/caf\xe9.txt")).write_text("odd")
    Path("in/loop").symlink_to("loop")
    Path("in/.#open.txt").symlink_to("someone@somewhere")
    summary = build(RECIPE, "in", "out")
    assert [error.source for error in summary.errors] == ["caf\\udce9.txt", "loop"]
    assert len(rows("out", "noop")) == 4


@pytest.mark.parametrize("accident", ["none", "emptied", "deleted", "until", "packed"])
def test_a_withdrawn_input_leaves_nothing(accident, monkeypatch):
    if accident == "packed":
        monkeypatch.setattr("resources.inputs.placement.SPARE_SHARDS", 1)
    export = {"data_juicer_export": {"export_path": os.path.abspath("kept/result.jsonl"), "after": "noop"}}
    recipe = RECIPE | {"steps": [*RECIPE["steps"], export]}
    write_texts("in/private.jsonl", ["marmalade"])
    write_texts("in/public.jsonl", ["toast"])
    build(recipe, "in", "out")
    command("report", "out")
    assert {"kept/result.jsonl", "out/report.html"} < set(files_holding(".", "marmalade"))

    Path("in/private.jsonl").unlink()
    if accident == "deleted":
        shutil.rmtree("out/_meta/manifests")
    for manifest in Path("out/_meta/manifests").rglob("*.json") if accident == "emptied" else ():
        manifest.write_bytes(b"")
    build(recipe, "in", "out", until="documents" if accident in ("until", "packed") else None)
    assert files_holding(".", "marmalade") == []
    build(recipe, "in", "out")
    assert "toast" in Path("kept/result.jsonl").read_text() and len(rows("out", "noop")) == 5


def test_a_withdrawn_input_leaves_the_pack_that_it_outgrew(monkeypatch):
    monkeypatch.setattr("resources.inputs.placement.SPARE_SHARDS", 1)
    for name in ("private", "public"):
        write_texts(f"in/{name}.jsonl", ["marmalade" if name == "private" else "toast"])
    build(RECIPE, "in", "out")
    write_texts("in/private.jsonl", ["marmalade"] * 2000)
    build(RECIPE, "in", "out", until="documents", shard_size="10kB")
    Path("in/private.jsonl").unlink()
    build(RECIPE, "in", "out", until="documents")
    assert files_holding("out", "marmalade") == []


def delivering(path="kept/result.jsonl"):
    export = {"data_juicer_export": {"export_path": os.path.abspath(path), "after": "noop"}}
    return RECIPE | {"steps": [*RECIPE["steps"], export]}


@pytest.mark.parametrize("withdrawn", [False, True])
def test_an_export_that_the_user_has_replaced_is_theirs(withdrawn):
    build(delivering(), "in", "out")
    Path("kept/result.jsonl").write_text("mine")
    if withdrawn:
        Path("in/near.jsonl").unlink()
    with pytest.raises(BuildFailed, match="in the way"):
        build(delivering(), "in", "out")
    assert Path("kept/result.jsonl").read_text() == "mine"


def test_a_delivered_export_outlives_its_step_even_if_that_run_is_stopped(monkeypatch):
    build(delivering(), "in", "out")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("resources.tidying.Tidier.note_files", lambda *_: sys.exit())
        build(RECIPE, "in", "out", allow_deletion=True)
    build(RECIPE, "in", "out", allow_deletion=True)
    assert Path("kept/result.jsonl").exists()
