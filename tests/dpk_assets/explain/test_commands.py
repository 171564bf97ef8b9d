"""The recipe and the commands that the report shows, as a user would paste them."""

from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from dpk_assets.recipe.bound import bind
from dpk_assets.recipe.trial import as_trial
from dpk_assets.run import materialize
from tests.dpk_assets.explain.explain_kit import report, write_texts
from tests.dpk_assets.explain.page_kit import paste
from tests.pipeline_kit import InProcess, build, dataset, files_holding, rows

OUT = Path("out")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_texts(Path("in/a.jsonl"), [{"text": "x" * n} for n in range(1, 30)])


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*.jsonl")}


def test_a_second_data_juicer_run_spares_the_first_ones_export():
    recipe = {
        "dataset_path": "in/a.jsonl",
        "export_path": "results/kept.jsonl",
        "open_tracer": True,
        "work_dir": "results/work",
        "process": [{"text_length_filter": {"min_len": 10, "stats_export_path": "results/stats.jsonl"}}],
    }
    Path("juicer.yaml").write_text(yaml.safe_dump(recipe))
    build("juicer.yaml")
    page, first = report(Path("results/kept.jsonl.dpk")), stamps("results")
    assert len(first) > 3
    build(yaml.safe_load(page.select_one("#recipe").text), "in/a.jsonl", "second")
    paste(page.select_one("#command pre").text)
    assert first.items() <= stamps("results").items()
    for output in "second", "results/kept.jsonl.dpk-again":
        assert next(Path(output).rglob("kept.jsonl")).read_text() == Path("results/kept.jsonl").read_text()

    paste(page.select_one(".limit .command pre").text.removesuffix("10") + "20")
    assert len(Path("results/kept.jsonl").read_text().splitlines()) == 10


def test_an_export_to_a_folder_of_the_recipes_own_is_spared_too():
    steps = ["documents", {"data_juicer_export": {"export_path": "results/kept.jsonl"}}]
    Path("own.yaml").write_text(yaml.safe_dump({"steps": steps}))
    build("own.yaml", "in", "out")
    first = stamps("results")
    paste(report(OUT).select_one("#command pre").text)
    assert first and stamps("results") == first and list(Path("out-again").rglob("kept.jsonl"))


@pytest.mark.parametrize("name", ["a.jsonl", "-it's $(touch x) `y`.jsonl", "two\nlines\x1b.jsonl"])
def test_the_command_names_a_single_file_and_every_setting(name):
    write_texts(Path(name), ["one", "it's\n$HOME!", "three"])
    write_texts(Path("other.jsonl"), ["not an input"])
    build("filter", name, "out", options={"filter.criteria_list": ["contents <> 'it''s\n$HOME!'"]})
    line, first = report(OUT).select_one("#command pre").text, OUT.absolute()
    assert line.isprintable()
    paste(line)
    assert dataset(f"{first}-again") == dataset(first) and len(rows(first, "filter")) == 2


def test_a_trial_says_so_and_its_command_is_a_trial_too():
    materialize(replace(as_trial(bind("text_length_filter", "in", "out"), 20), runtime=InProcess()))
    page = report(Path("out.trial"))
    assert "not the dataset" in page.select_one("#trial").text
    assert " -i in -o out --limit 20 --set " in page.select_one(".limit .command").text


def test_a_secret_is_asked_for_and_not_stored():
    Path("rate.py").write_text(
        "from dpk_assets import Annotator\n"
        "class Rate(Annotator):\n"
        "    api_key: str = ''\n"
        "    def annotate(self, batch, context):\n"
        "        return {}\n"
    )
    build("./rate.py:Rate", "in", "out", options={"rate.api_key": "marmalade"})
    assert "never stored: rate.api_key" in report(OUT).select_one("#command").text
    assert files_holding(OUT, "marmalade") == []


def test_without_a_recipe_file_the_command_takes_the_one_shown():
    build("text_length_filter", "in", "out")
    build(
        {"name": "text_length_filter", "steps": ["documents", {"text_length_filter": {"min_len": 25}}]},
        "in",
        "out",
    )
    page = report(OUT)
    assert "First save the recipe as recipe.yaml" in page.select_one("#command").text
    Path("recipe.yaml").write_text(page.select_one("#recipe").text)
    paste(page.select_one("#command pre").text)
    assert dataset("out-again") == dataset(OUT)
