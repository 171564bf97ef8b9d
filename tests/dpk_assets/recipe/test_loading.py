import pytest

from dpk_assets import UsageError
from dpk_assets.recipe.loading import built_in_recipes, load_recipe
from dpk_assets.recipe.options import parse_settings
from tests.pipeline_kit import build, rows, write_texts

RECIPE = """\
name: mine
text_column: text
steps:
  - documents
  - ededup
  - ededup: {doc_column: url}
  - filter: {criteria_list: ["größe > 1"], as: big}
  - profiler:
  - noop: {after: big}
"""


def steps(recipe, options=None):
    return [(s.name, s.parent, s.transform.text_column) for s in load_recipe(recipe, options).steps]


@pytest.mark.parametrize("name", built_in_recipes())
def test_built_in_recipes_load(name):
    assert load_recipe(name).name == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_parents_and_the_text_column(tmp_path, encoding):
    (tmp_path / "r.yaml").write_text(RECIPE, encoding, newline="\r\n")
    assert steps(tmp_path / "r.yaml") == [
        ("documents", None, "text"),
        ("ededup", "documents", "text"),
        ("ededup_2", "ededup", "url"),
        ("big", "ededup_2", "text"),
        ("profiler", "big", "text"),
        ("noop", "big", "text"),
    ]


def test_settings_are_yaml_and_override_an_alias():
    options = parse_settings(["ededup.text_column=title", "code2parquet.snapshot=2024-01-31"])
    source, ededup = load_recipe({"steps": ["code2parquet", {"ededup": {"doc_column": "x"}}]}, options).steps
    assert (source.transform.snapshot, ededup.transform.text_column) == ("2024-01-31", "title")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: [documents, fdedupe]", "no transform 'fdedupe'. Did you mean 'fdedup'?"),
        (
            "steps: [documents, {fdedup: {sed: 1}}]",
            "Step 'fdedup': there is no option 'sed'. Did you mean 'seed'?",
        ),
        ("steps: [documents, {fdedup: {jaccard_similarity_threshold: 70}}]", "less than or equal to 1"),
        ("steps: [documents, {ededup: {text_column: 1.10}}]", "put it in quotes"),
        ("step: [documents]", "no key 'step'. Did you mean 'steps'?"),
        ("steps: []", "no steps"),
        ("steps: [ededup]", "the first step, and no other, is a source"),
        ("steps: [documents, documents]", "are sources of the same input"),
        ("steps: [documents, {noop: {after: document}}]", "Did you mean 'documents'?"),
        ("steps: [documents, profiler, noop]", "cannot follow 'profiler'"),
        ("steps: [documents, {noop: {as: Export}}]", "reserved"),
        ("steps: [documents, {noop: {as: Documents}}]", "used twice"),
        ("steps: [documents, {noop: {as: ededup_index}}, ededup]", "for its index"),
        ("steps: [documents, {noop: {as: ../up}}]", "letters, digits"),
        ("steps:\n- documents\n- fdedup:\n  seed: 1", "indented below it"),
        ("steps:\n- documents\n- fdedup: {seed: 1, seed: 2}", "'seed' appears twice"),
        ("steps:\n\t- documents", "line 2"),
        ("- documents", "must be a mapping"),
        ("steps: [documents, './none.py:Mine']", "Cannot read the transform file"),
    ],
)
def test_a_wrong_recipe_gets_one_clear_line(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(UsageError) as error:
        load_recipe(tmp_path / "r.yaml")
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_a_setting_for_an_unknown_step_is_refused():
    with pytest.raises(UsageError, match=r"no step 'fdedupe'\. Did you mean 'fdedup'"):
        load_recipe("code", {"fdedupe.seed": 1})


@pytest.mark.parametrize(
    "text",
    [
        "steps: " + "[" * 2000 + "]" * 2000,
        "steps: &loop [*loop]",
        "steps: [&a0 [x, x], " + ", ".join(f"&a{n + 1} [*a{n}, *a{n}]" for n in range(40)) + "]",
        f"description: &long {'x' * 100_000}\nsteps: [{'*long, ' * 50}]",
        "steps: [documents]\n#" + "x" * 2_000_000,
    ],
    ids=["deep", "circular", "many values", "much text", "long"],
)
def test_a_recipe_past_a_limit_is_refused_in_a_short_line(tmp_path, text):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(UsageError, match=r"passes a limit|longer than") as refusal:
        load_recipe(tmp_path / "recipe.yaml")
    assert len(str(refusal.value)) < 400


def test_a_transform_alone_takes_text_for_contents_unless_it_names_that_column(tmp_path):
    write_texts(tmp_path / "in" / "a.jsonl", ["same", "same"], column="text")
    for column, options in (("contents", {}), ("text", {"ededup.text_column": "text"})):
        build("ededup", tmp_path / "in", tmp_path / column, options=options)
        assert rows(tmp_path / column, "ededup")[column].to_pylist() == ["same"]
