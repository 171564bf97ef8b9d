"""The real webserver and daemon."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from dpk_assets.recipe.loading import built_in_recipes
from tests.dagster_kit import Ui, dagster_dev, dpk_dev
from tests.dpk_assets.orchestration.test_automation import TWO_INPUTS
from tests.pipeline_kit import build, dpk, rows, write_texts, write_zip
from tests.servers import wait_until

pytestmark = pytest.mark.slow
RECIPES = {
    "by_hand": {"inputs": {"a": None, "b": None}, "steps": TWO_INPUTS["steps"][:-1]},
    "watched": {"steps": ["documents", "noop"]},
    "repaired": {"steps": ["documents", "profiler"]},
}


def wait_for(condition, what):
    return wait_until(condition, what, 400, pause=1)


def test_a_fresh_project_shows_every_recipe_and_turns_a_dropped_zip_into_tokens(tmp_path):
    data = tmp_path / "data"
    with dagster_dev(tmp_path, DPK_DATA=data) as ui:
        assets = ui.assets()
        assert set(assets.values()) == set(built_in_recipes())
        assert {"code/inputs", "code/fdedup_index", "code/tokenization", "mix/inputs/web"} <= assets.keys()
        assert all((data / name / "input").is_dir() for name in built_in_recipes())
        assert (data / "mix/input/web").is_dir()

        write_zip(data / "code/input/repo.zip", {"main.py": "print('hello')\n"})
        ui.wait_for("code_build")
        assert ui.runs() == [("code_ingest", "SUCCESS"), ("code_build", "SUCCESS")]

    assert rows(data / "code/output", "tokenization")["token_count"][0].as_py() > 0
    assert list(data.glob("*/output")) == [data / "code/output"]


@dataclass
class Shared:
    ui: Ui
    data: Path


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One daemon over outputs that were built without it. No input sensor or schedule is running."""
    folder = tmp_path_factory.mktemp("daemon")
    (folder / "recipes").mkdir()
    for name, recipe in RECIPES.items():
        (file := folder / f"recipes/{name}.yaml").write_text(json.dumps(recipe))
        for origin in recipe.get("inputs", ["."]):
            for stem in "xy":
                write_texts(folder / f"data/{name}/input/{origin}/{stem}.jsonl", [f"{stem} {origin}", "copy"])
        build(file, folder / f"data/{name}/input", folder / f"data/{name}/output")
    with dagster_dev(folder, DPK_RECIPE=folder / "recipes", DPK_DATA=folder / "data", DPK_WORKERS=1) as ui:
        for prefix in ("by_hand_a", "by_hand_b", "repaired"):
            ui.stop_sensor(f"{prefix}_inputs")
            ui.stop_sensor(f"{prefix}_steps")
        ui.stop_sensor("watched_inputs")
        for name in RECIPES:
            ui.stop_schedule(f"{name}_catch_up")
        for asset in ("by_hand/union", "watched/noop", "repaired/profiler"):
            wait_for(lambda asset=asset: ui.up_to_date(asset)[0] == "SUCCEEDED", f"{asset} to show")
        yield Shared(ui, folder / "data")


def test_materialize_all_takes_in_a_new_input_and_withdraws_a_deleted_one(shared):
    ui, folder = shared.ui, shared.data / "by_hand"
    write_texts(folder / "input/a/new.jsonl", ["new"])
    (folder / "input/b/y.jsonl").unlink()
    assert ui.materialize_all("by_hand") == "COMPLETED_SUCCESS"
    assert sorted(rows(folder / "output", "union")["contents"].to_pylist()) == sorted(
        ["new", "x a", "y a", "copy", "x b", "copy"]
    )
    assert ui.up_to_date("by_hand/union")[0] == "SUCCEEDED"

    wait_for(lambda: "b--y" not in ui.asset("by_hand/union")["partitionKeys"], "the shard to be retired")
    assert ui.asset("by_hand/union")["partitionStats"] == {"numMaterialized": 4, "numFailed": 0}
    ui.stop_sensor("by_hand_status")


def test_the_sensors_carry_on_from_inputs_that_were_materialized_and_say_why_data_stays(shared):
    ui, folder = shared.ui, shared.data / "watched"
    write_texts(folder / "input/new.jsonl", ["new"])
    assert ui.launch("__ASSET_JOB", [{"path": ["watched", "inputs"]}]) == "SUCCESS"
    assert ui.up_to_date("watched/noop")[0] == "FAILED"
    ui.start_sensor("watched_inputs")
    ui.wait_for("watched_build")
    assert (len(rows(folder / "output", "noop")), ui.up_to_date("watched/noop")[0]) == (5, "SUCCEEDED")

    before = ui.asset("watched/noop")["assetMaterializations"]
    (folder / "input/x.jsonl").unlink()
    ui.wait_for("watched_build", count=2)
    assert ui.asset("watched/noop")["partitionKeys"] == ["y", "new"]
    assert ui.asset("watched/noop")["assetMaterializations"] == before

    for file in (folder / "input").iterdir():
        file.unlink()
    wait_for(lambda: "the output keeps what it holds" in ui.up_to_date("watched/noop")[1], "a red check")
    assert len(rows(folder / "output", "noop")) == 3


def test_a_deleted_file_fails_a_check_that_runs_alone_and_the_schedule_mends_it(shared):
    from tests.browser_kit import browser_tab

    ui, lost = shared.ui, shared.data / "repaired/output/documents/x.parquet"
    ui.stop_sensor("repaired_status")
    lost.unlink()
    with browser_tab() as tab:
        tab.page.set_default_timeout(200_000)
        tab.page.goto(f"{ui.url}/assets/repaired/documents?view=checks")
        tab.page.get_by_role("button", name="Execute all").click()
        while ui.up_to_date("repaired/documents")[0] != "FAILED":
            tab.page.wait_for_timeout(1000)  # The page's requests get through only while Playwright waits.
    assert ui.up_to_date("repaired/documents")[1] == "documents/x.parquet is missing"
    assert not lost.exists()

    (request,) = ui.tick_schedule("repaired_catch_up")
    assert {"path": ["repaired", "documents"]} in request["assetSelection"]
    assert ui.launch("repaired_build", [{"path": ["repaired", "documents"]}], request["tags"]) == "SUCCESS"
    assert lost.exists() and ui.up_to_date("repaired/profiler")[0] == "SUCCEEDED"
    assert ui.asset("repaired/profiler")["staleStatus"] == "FRESH"


def test_dpk_dev_shows_an_output_as_it_was_built_and_materializes_a_shard_from_the_ui(tmp_path):
    from tests.browser_kit import browser_tab

    write_zip(tmp_path / "in/repo.zip", {"main.py": "<img src=x onerror=alert(1)>", "long.py": "x" * 99})
    (tmp_path / "mine.yaml").write_text("steps: [code2parquet, {filter: {criteria_list: []}}]")
    (tmp_path / "transforms.py").write_text("# A user's file that must not hide the package.")
    call = ("mine.yaml", "-i", "in", "-o", "out")
    assert dpk("run", *call, "--set", "filter.criteria_list=[size < 50]", cwd=tmp_path).returncode == 0

    def files():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*.*")}

    before = files()
    with dpk_dev(tmp_path, *call) as ui, browser_tab() as tab:
        ui.wait_for("mine_build")
        wait_for(lambda: "outside Dagster" in ui.skip_reasons("mine_steps"), "the asset sensor")
        assert ui.tick_schedule("mine_catch_up") == []
        assert (ui.runs(), files()) == ([("mine_build", "SUCCESS")], before)
        assert ui.up_to_date("mine/filter")[0] == "SUCCEEDED"

        page = tab.page
        page.set_default_timeout(200_000)
        page.goto(f"{ui.url}/assets/mine/filter")
        page.get_by_text("size < 50").first.wait_for()
        assert "Invalid Date" not in page.content()

        (tmp_path / "out/filter/repo.parquet").unlink()
        page.goto(f"{ui.url}/assets/mine/filter?view=partitions&partition=repo")
        page.get_by_text("row_count").first.wait_for()
        assert "onerror" not in page.content(), "a document's text must stay out of the history"
        page.get_by_role("button", name=re.compile(r"Materialize")).first.click()
        page.get_by_role("button", name=re.compile(r"^Launch")).click()
        while "__ASSET_JOB" not in dict(ui.runs()):
            page.wait_for_timeout(500)
        ui.wait_for("__ASSET_JOB")
        assert not [error for error in tab.errors if error.startswith("dialog")]

    assert len(rows(tmp_path / "out", "filter")) == 1
