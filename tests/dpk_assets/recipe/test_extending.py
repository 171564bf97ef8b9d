"""A recipe that builds on another."""

import pytest
import yaml
from click.testing import CliRunner

from dpk_assets.cli.browse import show
from dpk_assets.kubeflow.parcel import pack, unpack
from dpk_assets.recipe.bound import bind
from dpk_assets.recipe.loading import load_recipe
from transforms.errors import UsageError

BASE = """
text_column: body
steps:
  - code2parquet: {supported_langs_file: table.json, keep_backups: true}
  - ./mine.py:Mine
  - ededup
  - filter: {criteria_list: []}
  - tokenization: {tokenizer: model}
  - profiler: {after: ededup}
"""
MINE = "from dpk_assets import Annotator\nclass Mine(Annotator):\n    def annotate(self, b, c): return {}\n"


@pytest.fixture
def extend(tmp_path):
    for folder in tmp_path, tmp_path / "base":
        (folder / "model").mkdir(parents=True)
        (folder / "table.json").write_text("{}")
    (tmp_path / "base/base.yaml").write_text(BASE)
    (tmp_path / "base/mine.py").write_text(MINE)

    def extend(text, options=None):
        (tmp_path / "own.yaml").write_text(
            yaml.safe_dump({"extends": "base/base.yaml"} | yaml.safe_load(text))
        )
        return load_recipe(tmp_path / "own.yaml", options)

    return extend


def test_steps_are_added_and_dropped_and_the_others_keep_their_names(extend):
    recipe = extend(
        "{without: [ededup], steps: [filter: {criteria_list: [], before: filter}, "
        "pack: {after: tokenization}]}"
    )
    assert recipe.name == "own"
    assert [(step.name, step.parent) for step in recipe.steps] == [
        ("code2parquet", None),
        ("mine", "code2parquet"),
        ("filter_2", "mine"),
        ("filter", "filter_2"),
        ("tokenization", "filter"),
        ("profiler", "mine"),
        ("pack", "tokenization"),
    ]
    assert {step.transform.text_column for step in recipe.steps} == {"body"}


def test_later_options_win_and_a_path_is_beside_the_recipe_that_gives_it(extend, tmp_path):
    text = "{set: {tokenization.tokenizer: model, code2parquet: {keep_backups: false, domain: a}}, "
    recipe = extend(text + "steps: [repo_level_order: {before: tokenization}]}", {"code2parquet.domain": "b"})
    steps = {step.name: step.transform for step in recipe.steps}
    assert (steps["code2parquet"].keep_backups, steps["code2parquet"].domain) == (False, "b")
    assert steps["code2parquet"].supported_langs_file == str(tmp_path / "base/table.json")
    assert steps["tokenization"].tokenizer == steps["repo_level_order"].tokenizer == str(tmp_path / "model")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: own.yaml", "extends itself"),
        ("extends: cdoe", "Did you mean 'code'"),
        ("without: [ededupe]", "no step 'ededupe'"),
        ("set: {tokenisation.tokenizer: a}", "no step 'tokenisation'"),
        ("steps: [fdedup]", "put it `before` a step"),
        ("steps: [fdedup: {before: code2parquet}]", "the first step"),
        ("steps: [fdedup: {before: filter, after: mine}]", "not both"),
    ],
)
def test_a_mistake_is_named(extend, text, message):
    with pytest.raises(UsageError, match=message):
        extend(text)


def test_what_show_prints_and_what_kubeflow_gets_are_the_recipe(tmp_path):
    def steps(recipe):
        return [(step.name, step.parent, step.identity) for step in recipe.steps]

    printed = CliRunner().invoke(show, ["repos"]).output
    assert "#   repo_level_order\n#   tokenization\n" in printed
    assert steps(load_recipe(yaml.safe_load(printed))) == steps(load_recipe("repos"))
    bound = bind("repos", tmp_path / "in", tmp_path / "out", options={"tokenization.tokenizer": "org/model"})
    assert steps(load_recipe(unpack(pack(bound), tmp_path))) == steps(bound)
