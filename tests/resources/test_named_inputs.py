"""Recipes with several inputs: branches, unions and references."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpk_assets import UsageError
from dpk_assets.cli.flags import PipelineFlags
from dpk_assets.explain.output import Output
from dpk_assets.explain.report.publishing import publish
from dpk_assets.recipe.loading import load_recipe
from tests.pipeline_kit import build, dataset, files_holding, ledger, rows, write_texts, write_zip

SOURCES = [{"documents": {"input": "a", "as": "a"}}, {"documents": {"input": "b", "as": "b"}}]
UNION = {"union": {"after": ["a", "b"]}}


def recipe(folder, *steps):
    return {"inputs": {"a": str(folder / "a"), "b": str(folder / "b")}, "steps": [*SOURCES, *steps]}


def words(start, length=40):
    return " ".join(f"w{number}" for number in range(start, start + length))


def documents(output, asset):
    return [(row["dpk_source"], row["contents"]) for row in rows(output, asset).to_pylist()]


@pytest.fixture
def folder(tmp_path):
    write_texts(tmp_path / "a/one.jsonl", ["only in a", "in both"])
    write_texts(tmp_path / "b/one.jsonl", ["in both", "only in b"])
    return tmp_path


def test_a_union_has_all_documents_and_the_names_decide_which_copy_stays(folder):
    build(recipe(folder, UNION, "ededup"), None, folder / "out")
    assert documents(folder / "out", "ededup") == [
        ("a/one.jsonl", "only in a"),
        ("a/one.jsonl", "in both"),
        ("b/one.jsonl", "only in b"),
    ]
    (copy,) = ledger(folder / "out", "ededup").to_pylist()
    assert (copy["dpk_source"], copy["kept_source"], copy["kept_position"]) == (
        "b/one.jsonl",
        "a/one.jsonl",
        1,
    )


def test_a_change_to_one_input_leaves_the_other_branch_alone(folder):
    steps = [{"ededup": {"after": "a"}}, "profiler", {"union": {"after": ["ededup", "b"]}}]
    write_texts(folder / "b/two.jsonl", ["to be withdrawn"])
    build(recipe(folder, *steps), None, folder / "out")
    (folder / "b/two.jsonl").unlink()
    write_texts(folder / "b/three.jsonl", ["new"])
    before = {file: file.stat().st_mtime_ns for file in (folder / "out/profiler").iterdir()}
    summary = build(recipe(folder, *steps), None, folder / "out")
    assert {step.name: step.shards_computed for step in summary.steps} == {
        "a": 0,
        "b": 1,
        "ededup": 0,
        "profiler": 0,
        "union": 1,
    }
    assert before == {file: file.stat().st_mtime_ns for file in (folder / "out/profiler").iterdir()}
    assert summary.withdrawn == ["b/two.jsonl"]
    assert files_holding(folder / "out", "to be withdrawn") == []
    build(recipe(folder, *steps), None, folder / "fresh")
    assert dataset(folder / "out") == dataset(folder / "fresh")


def test_a_new_column_of_one_branch_reaches_all_files_of_the_union(folder):
    build(recipe(folder, UNION), None, folder / "out")
    (folder / "b/two.jsonl").write_text(json.dumps({"contents": "x", "stars": 3}))
    build(recipe(folder, UNION), None, folder / "out")
    assert {tuple(pq.read_schema(file).names) for file in (folder / "out/union").iterdir()} == {
        ("contents", "stars", "dpk_source", "dpk_position")
    }


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        ([1], ["x"], "holds int64 in a, but string in b"),
        ([2**60 + 1], [0.5], "holds int64 in a, but double in b"),
        ([b"x"], ["x"], "in a, but string in b"),
    ],
)
def test_columns_that_clash_are_refused_before_any_work(tmp_path, one, other, message):
    for name, values in {"a": one, "b": other}.items():
        (tmp_path / name).mkdir()
        pq.write_table(pa.table({"contents": ["text"], "id": values}), tmp_path / name / "x.parquet")
    with pytest.raises(UsageError, match=f"Step 'union': the column 'id' .*{message}"):
        build(recipe(tmp_path, UNION), None, tmp_path / "out")
    assert not (tmp_path / "out/a").exists()


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([SOURCES[0]], "No step reads the input 'b'"),
        ([*SOURCES, {"documents": {"input": "c"}}], "there is no input 'c'"),
        ([*SOURCES, {"documents": {"input": "a"}}], "sources of the same input"),
        ([*SOURCES, "union"], "name the branches to join"),
        ([*SOURCES, {"ededup": {"after": ["a", "b"]}}], "Join the branches with `union`"),
        ([*SOURCES, "ededup", {"union": {"after": ["b", "ededup"]}}], "both come from the input 'b'"),
        ([*SOURCES, {"ededup": {"against": "b"}}], "both come from the input 'b'"),
        ([*SOURCES, {"ededup": {"against": "nowhere"}}], "names no step and no path, but 'nowhere'"),
    ],
)
def test_a_miswired_recipe_is_refused_by_name(steps, message):
    with pytest.raises(UsageError, match=message):
        load_recipe({"inputs": {"a": "x", "b": "y"}, "steps": steps})


def test_inputs_lie_beside_the_recipe_unless_the_call_names_them(tmp_path):
    path = tmp_path / "recipe.yaml"
    path.write_text(json.dumps({"inputs": {"a": "here", "b": None}, "steps": SOURCES}))

    def inputs(*given, settings=()):
        return PipelineFlags(str(path), given, "out", None, None, None, settings, "64MB").bind().inputs

    assert inputs("b=/b") == {"a": str(tmp_path / "here"), "b": "/b"}
    assert inputs("/all") == {"a": str(tmp_path / "here"), "b": "/all/b"}
    assert inputs("b=s3://lake/b", settings=["inputs.a=/a"]) == {"a": "/a", "b": "s3://lake/b"}
    with pytest.raises(UsageError, match=r"Name the input \(-i b=PATH\)"):
        inputs()
    with pytest.raises(UsageError, match="There is no input 'bb'"):
        inputs("bb=/b")
    flags = PipelineFlags("language", ["lang=en"], "out", None, None, None, (), "64MB")
    assert flags.bind().inputs[""].endswith("/lang=en")


def test_dropping_an_input_needs_consent_and_leaves_none_of_its_text(folder):
    build(recipe(folder, UNION), None, folder / "out")
    renamed = {
        "inputs": {"a": str(folder / "a"), "c": str(folder / "a")},
        "steps": [SOURCES[0], {"documents": {"input": "c", "as": "b"}}, UNION],
    }
    with pytest.raises(UsageError, match="built from the input 'b', which this recipe lacks"):
        build(renamed, None, folder / "out")
    build(renamed, None, folder / "out", allow_deletion=True)
    assert files_holding(folder / "out", "only in b") == []


def test_a_built_in_recipe_gives_as_a_branch_what_it_gives_alone(tmp_path):
    code = "".join(f"def function_{n}(value):\n    return value + {n}\n\n\n" for n in range(9))
    write_zip(tmp_path / "repos/r.zip", {"r/a.py": code, "r/copy.py": code, "r/logo.png": b"\x89PNG\0"})
    mixed = {
        "inputs": {"repos": None},
        "steps": [{"code": {"input": "repos", "without": ["profiler"]}}, "noop"],
    }
    summary = build(mixed, {"repos": tmp_path / "repos"}, tmp_path / "out")
    build("code", tmp_path / "repos", tmp_path / "alone", until="filter")
    assert [step.name for step in summary.steps][-4:] == [
        "code_decontaminate",
        "code",
        "code_attribution",
        "noop",
    ]
    branch, alone = rows(tmp_path / "out", "noop"), rows(tmp_path / "alone", "filter")
    assert branch["dpk_source"].to_pylist() == ["repos/r.zip"]
    assert branch.drop_columns("dpk_source") == alone.drop_columns("dpk_source")


def test_an_asset_of_another_output_is_an_input(folder):
    build(recipe(folder, UNION), None, folder / "first")
    build(
        {"inputs": {"old": str(folder / "first/union")}, "steps": [{"documents": {"input": "old"}}]},
        None,
        folder / "out",
    )
    assert rows(folder / "out", "documents")["contents"] == rows(folder / "first", "union")["contents"]


@pytest.mark.parametrize("prefer", [[], ["stars desc"]])
def test_what_a_reference_holds_goes_and_the_reference_stays_out(tmp_path, prefer):
    (tmp_path / "in").mkdir()
    texts = [words(0), words(101), words(200)]
    (tmp_path / "in/new.jsonl").write_text("\n".join(json.dumps({"contents": t, "stars": 5}) for t in texts))
    write_texts(tmp_path / "old/z.jsonl", [words(0), words(0), words(100), "old only"], "text")
    options = {"against": str(tmp_path / "old"), "prefer": prefer}
    steps = {"steps": ["documents", {"ededup": options}, {"fdedup": options}]}
    summary = build(steps, tmp_path / "in", tmp_path / "out")
    assert [(s.name, s.rows_in, s.rows_out) for s in summary.steps][2:] == [
        ("ededup", 3, 2),
        ("fdedup", 2, 1),
    ]
    assert documents(tmp_path / "out", "fdedup") == [("new.jsonl", words(200))]
    removed = [
        *ledger(tmp_path / "out", "ededup").to_pylist(),
        *ledger(tmp_path / "out", "fdedup").to_pylist(),
    ]
    assert [(r["kept_source"], r["kept_position"]) for r in removed] == [
        ("reference/z.jsonl", 0),
        ("reference/z.jsonl", 2),
    ]

    write_texts(tmp_path / "old/z.jsonl", [words(200)], "text")
    build(steps, tmp_path / "in", tmp_path / "out")
    assert documents(tmp_path / "out", "fdedup") == [("new.jsonl", words(0)), ("new.jsonl", words(101))]


@pytest.mark.parametrize("few", [24, 1], ids=["a small group", "a large one"])
def test_a_near_duplicate_within_the_reference_still_removes_others(tmp_path, monkeypatch, few):
    monkeypatch.setattr("transforms.dedup._matching.FEW", few)
    write_texts(tmp_path / "old/z.jsonl", [words(0), words(4)])
    write_texts(tmp_path / "in/new.jsonl", [words(8)])
    build(
        {"steps": ["documents", {"fdedup": {"against": str(tmp_path / "old")}}]},
        tmp_path / "in",
        tmp_path / "out",
    )
    assert ledger(tmp_path / "out", "fdedup")["kept_position"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (pa.array([2**63], pa.uint64()), pa.array([-1])),
        (pa.array([{"x": 2**60 + 1}]), pa.array([{"x": 0.5}])),
        (pa.array([[{"x": "text"}]]), pa.array([[{"x": b"\xff"}]])),
    ],
)
def test_a_union_changes_no_value_to_fit_it_into_one_type(tmp_path, one, other):
    for name, values in {"a": one, "b": other}.items():
        (tmp_path / name).mkdir()
        pq.write_table(pa.table({"contents": [name], "odd": values}), tmp_path / name / "one.parquet")
    with pytest.raises(UsageError, match="the column 'odd' holds"):
        build(recipe(tmp_path, UNION), None, tmp_path / "out")


def test_a_reference_with_a_long_branch_and_an_export_is_not_what_gets_published(folder):
    held = ["noop", {"noop": {"as": "held"}}, {"resize": {"max_rows_per_table": 5}}]
    build(recipe(folder, *held, {"ededup": {"after": "a", "against": "held"}}), None, folder / "out")
    publish(Output.at(str(folder / "out")))
    assert files_holding(folder / "out/_publish", "only in a")
    assert not files_holding(folder / "out/_publish", "only in b")
