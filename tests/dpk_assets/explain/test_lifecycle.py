"""Outputs that are partly built or change, and files that are not ours."""

import dagster as dg
import pytest

from dpk_assets import BuildFailed, Pipeline
from dpk_assets.explain.output import Output, open_store
from dpk_assets.explain.report.publishing import CARD, refresh
from dpk_assets.recipe.bound import bind
from dpk_assets.run import prepared
from resources.store.store import OutputBusy
from tests.dpk_assets.explain.explain_kit import PLAIN, command, report, story, why, write_texts
from tests.dpk_assets.orchestration.project import InProcessRuntime
from tests.pipeline_kit import build

RECIPE = {
    "name": "plain",
    "steps": [*PLAIN["steps"], "data_juicer_export", {"profiler": {"after": "length"}}],
}
SECRET = "withdrawn"


@pytest.fixture
def folders(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["first text", "no", f"{SECRET} " * 10, "shared text"])
    write_texts(tmp_path / "in/b.jsonl", ["second text", "shared text"])
    return tmp_path / "in", tmp_path / "out"


def add_input(input):
    write_texts(input / "0.jsonl", ["second text"])


@pytest.mark.parametrize(
    ("change", "until", "options"),
    [
        (add_input, None, {}),
        (add_input, "documents", {}),
        (add_input, "length", {}),
        (lambda input: (input / "a.jsonl").unlink(), "documents", {}),
        (lambda input: (input / "a.jsonl").unlink(), "length", {}),
        (lambda input: write_texts(input / "b.jsonl", ["other text"]), "ededup", {}),
        (lambda input: None, "documents", {"length.min_len": 1}),
        (lambda input: (input.parent / "out/length/a.parquet").write_text("cut"), "documents", {}),
    ],
)
def test_what_counts_as_up_to_date_is_what_a_run_would_reuse(folders, change, until, options):
    build(RECIPE, *folders)
    change(folders[0])
    build(RECIPE, *folders, until=until, options=options)
    output = Output.at(str(folders[1]))
    with prepared(bind(RECIPE, *folders, options=options), None, writer=False) as (session, steps):
        for step in steps:
            assert output.results[step.name].keys() == session.plan.current(step.name).keys(), step.name
    assert bool(report(folders[1]).select("#caveats")) == bool(until)


def test_a_partly_built_output_says_so(folders):
    build(RECIPE, *folders, until="ededup")
    told, page = story(folders[1], "a.jsonl:2"), report(folders[1])
    assert (told["fate"], told["steps"]["length"]["outcome"]) == ("pending", "not_built")
    assert story(folders[1], "b.jsonl:2")["fate"] == "removed"
    assert "Not built, or out of date: length" in command("why", folders[1], "a.jsonl:2").stderr
    assert "not built" in page.select_one("#funnel [data-step=length]").text
    assert page.select_one("#kept").text == "5" and "Kept so far" in page.text
    assert "only partly built" in (folders[1] / CARD).read_text()


def test_a_failed_shard_is_not_passed_off_as_judged(folders, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from dpk_assets import Filter, Verdict\n"
        "class Picky(Filter):\n"
        "    def judge(self, batch, context):\n"
        "        assert len(batch) > 2\n"
        "        return Verdict()\n"
    )
    with pytest.raises(BuildFailed):
        build({"steps": ["documents", f"{tmp_path}/mine.py:Picky"]}, *folders)
    assert [story(folders[1], f"{name}.jsonl:1")["fate"] for name in "ab"] == ["kept", "pending"]
    assert "picky is up to date in only 1 of 2 shards." in why(folders[1], "b.jsonl:1")["warnings"]
    assert "1 of 2 shards" in report(folders[1]).select_one("#funnel [data-step=picky]").text


def test_files_of_others_are_left_alone_and_named(folders, caplog):
    input, output = folders
    build(RECIPE, *folders)
    (output / "_publish").mkdir()
    (output / CARD).write_text("mine")
    result = command("report", output)
    assert (result.return_value, (output / CARD).read_text()) == (0, "mine")
    assert "README.md as it is" in result.stderr and "--force" in result.stderr

    (output / "report.html").write_text("edited")
    assert command("report", output).return_value == 1
    add_input(input)
    build(RECIPE, *folders)
    assert "report.html as it is" in caplog.text
    assert [(output / name).read_text() for name in (CARD, "report.html")] == ["mine", "edited"]

    assert command("report", output, "--force").return_value == 0
    assert "# plain" in (output / CARD).read_text()


def test_a_refresh_brings_back_no_deleted_file_and_leaves_no_old_one(folders, monkeypatch, caplog):
    input, output = folders
    build(RECIPE, *folders)
    report(output)
    (output / CARD).unlink()
    add_input(input)
    build(RECIPE, *folders)
    assert "0.jsonl" in (output / "report.html").read_text() and not (output / CARD).exists()

    (output / "_meta/report.json").write_text(
        (output / "_meta/report.json").read_text().replace('"digest":"', '"digest":"0')
    )
    (output / "_removed/ededup/b.parquet").write_bytes(
        b"?" * (output / "_removed/ededup/b.parquet").stat().st_size
    )
    refresh(open_store(str(output)))
    assert not (output / "report.html").exists() and "b.parquet" in caplog.text


def test_the_report_waits_for_no_run_and_why_needs_no_lock(folders):
    build(RECIPE, *folders)
    with bind(RECIPE, *folders).open(writer=True):
        assert story(folders[1], "a.jsonl:1")["fate"] == "kept"
        with pytest.raises(OutputBusy):
            command("report", folders[1])


@pytest.mark.slow
def test_a_run_writes_no_report_but_takes_withdrawn_text_out_of_one(folders):
    input, output = folders
    pipeline = Pipeline.from_recipe(PLAIN, input=input, output=output, runtime=InProcessRuntime())
    pipeline.materialize()
    assert not (output / "report.html").exists()
    assert SECRET in report(output).text
    written = (output / "report.html").stat().st_ctime_ns
    pipeline.materialize()
    assert (output / "report.html").stat().st_ctime_ns == written

    (input / "a.jsonl").unlink()
    pipeline.materialize(until="documents")
    assert SECRET not in (output / "report.html").read_text()
    assert "kept from 2 in 1 input" in (output / CARD).read_text()


@pytest.mark.slow
def test_the_schedule_keeps_the_asset_fresh(folders):
    input, output = folders
    defs = Pipeline.from_recipe(PLAIN, input=input, output=output, runtime=InProcessRuntime()).definitions()
    key, job = dg.AssetKey(["plain", "report"]), defs.resolve_job_def("plain_build")
    node = defs.resolve_asset_graph().get(key)
    assert (node.parent_keys, node.is_partitioned) == ({dg.AssetKey(["plain", "length"])}, False)

    with dg.instance_for_test() as instance:

        def tick(only=None):
            context = dg.build_schedule_context(instance, repository_def=defs.get_repository_def())
            for request in defs.resolve_schedule_def("plain_catch_up").evaluate_tick(context).run_requests:
                selection = only or request.asset_selection
                job.execute_in_process(instance=instance, asset_selection=selection, tags=request.tags)
                return request.asset_selection
            return None

        assert key in tick() and SECRET in (output / "report.html").read_text()
        assert tick() is None
        (output / "report.html").unlink()
        assert tick() == [key] and SECRET in (output / "report.html").read_text()

        (input / "a.jsonl").unlink()
        assert key in tick(only=[dg.AssetKey(["plain", "documents"])])
        assert SECRET not in (output / "report.html").read_text()
