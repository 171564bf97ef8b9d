"""The real webserver and daemon."""

import re

import pytest

from dpk_assets.recipe.loading import built_in_recipes
from tests.dagster_kit import dagster_dev, dpk_dev
from tests.pipeline_kit import dpk, rows, write_zip
from tests.servers import wait_until

pytestmark = pytest.mark.slow


def test_a_dropped_zip_becomes_tokens_with_no_further_action(tmp_path):
    with dagster_dev(tmp_path, DPK_DATA=tmp_path / "data") as ui:
        assets = ui.assets()
        assert set(assets.values()) == set(built_in_recipes())
        assert {"code/inputs", "code/fdedup_index", "code/tokenization"} <= assets.keys()

        write_zip(tmp_path / "data" / "code" / "input" / "repo.zip", {"main.py": "print('hello')\n"})
        ui.wait_for("code_build")
        assert ui.runs() == [("code_ingest", "SUCCESS"), ("code_build", "SUCCESS")]

    assert rows(tmp_path / "data" / "code" / "output", "tokenization")["token_count"][0].as_py() > 0
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["code"]


def test_dpk_dev_shows_earlier_runs_and_materializes_a_shard_from_the_ui(tmp_path):
    from tests.browser_kit import browser_tab

    write_zip(tmp_path / "in" / "repo.zip", {"main.py": "<img src=x onerror=alert(1)>"})
    (tmp_path / "mine.yaml").write_text("steps: [code2parquet, noop]")
    (tmp_path / "transforms.py").write_text("# A user's file that must not hide the package.")
    call = ("mine.yaml", "-i", "in", "-o", "out")
    assert dpk("run", *call, cwd=tmp_path).returncode == 0

    with dpk_dev(tmp_path, *call) as ui, browser_tab() as tab:
        ui.wait_for("mine_build")
        wait_until(lambda: ui.has_ticked("mine_steps"), "the asset sensor", pause=1)
        wait_until(lambda: all(status == "SUCCESS" for _, status in ui.runs()), "its run", pause=1)
        (tmp_path / "out" / "noop" / "repo.parquet").unlink()

        page = tab.page
        page.set_default_timeout(120_000)
        page.goto(f"{ui.url}/assets/mine/noop?view=partitions&partition=repo")
        page.get_by_text("row_count").first.wait_for()
        assert "onerror" not in page.content(), "a document's text must stay out of the history"
        page.get_by_role("button", name=re.compile(r"Materialize")).first.click()
        page.get_by_role("button", name=re.compile(r"^Launch")).click()

        def launched():
            page.wait_for_timeout(500)  # The page's requests get through only while Playwright waits.
            return "__ASSET_JOB" in dict(ui.runs())

        wait_until(launched, "the launch", 90)
        ui.wait_for("__ASSET_JOB")
        assert not [error for error in tab.errors if error.startswith("dialog")]

    assert len(rows(tmp_path / "out", "noop")) == 1
