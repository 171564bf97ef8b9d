"""Follows docs/side-inputs.md."""

import shutil

import pytest

from dpk_assets import UsageError
from dpk_assets.recipe.bound import bind
from dpk_assets.run import dry_run, prepared
from resources.storage.local import LocalFolder
from tests.pipeline_kit import build, ledger, write_texts
from tests.test_docs import blocks
from tests.transform_kit import ROOT
from tests.transforms.screening.screening_kit import write_records

EXAMPLE = ROOT / "examples" / "side_input"
TASKS = [f"Question number {word}: how many rolls did the baker sell in all?" for word in ("one", "two")]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "project")


def run(project, **options):
    options = {f"opted_out.{name}": value for name, value in options.items()}
    summary = build(project / "recipe.yaml", project / "data", project / "out", options=options)
    return [step.shards_computed for step in summary.steps], ledger(project / "out", "opted_out")[
        "dpk_position"
    ].to_pylist()


def screen(folder, against, output=None):
    write_texts(folder / "in/a.jsonl", [*TASKS, "Something else."])
    recipe = {"steps": ["documents", "noop", {"decontaminate": {"against": against}}, "noop"]}
    return build(recipe, folder / "in", output or folder / "out")


def test_the_page_shows_the_file_as_it_is():
    assert blocks("docs/side-inputs.md", "python") == [(EXAMPLE / "opted_out.py").read_text()]


def test_content_counts_and_place_does_not(project):
    assert run(project) == ([1, 1], [1])
    moved = (project / "authors.txt").rename(project.parent / "renamed.txt")
    assert run(project, authors=str(moved)) == ([0, 0], [1])
    moved.write_text("user4\n")
    assert run(project, authors=str(moved)) == ([0, 1], [0])
    assert not any(
        b"%b/renamed" % bytes(project.parent) in p.read_bytes()
        for p in project.glob("out/_meta/**/*.json")
        if p.name != "call.json"
    )


def test_a_run_with_nothing_to_do_reads_no_list(project, monkeypatch):
    run(project)
    opened, original = [], LocalFolder.open
    monkeypatch.setattr(LocalFolder, "open", lambda self, path: opened.append(path) or original(self, path))
    assert run(project)[0] == [0, 0]
    assert opened
    assert not [path for path in opened if path.endswith((".txt", ".arrow"))]


def test_workers_need_not_see_the_file(project):
    with prepared(bind(project / "recipe.yaml", project / "data", project / "out"), None, writer=True) as (
        b,
        steps,
    ):
        (project / "authors.txt").unlink()
        assert not any(b.run(node) for node in b.stale_nodes(steps))
    assert len(ledger(project / "out", "opted_out")) == 1


def test_a_damaged_copy_is_prepared_again(project):
    run(project)
    (project / "out/_meta/side/opted_out.arrow").write_bytes(b"damaged")
    write_records(project / "data/more.jsonl", [{"author": "user17", "contents": "Then we swim."}])
    assert run(project) == ([1, 1], [0, 1])


def test_a_dry_run_sees_a_change_and_stores_nothing(project):
    run(project)
    before = {path: path.read_bytes() for path in project.glob("out/_meta/side/*")}
    (project / "authors.txt").write_text("user4\n")
    summary = dry_run(bind(project / "recipe.yaml", project / "data", project / "out"))
    assert [bool(step.stats["stale"]) for step in summary.steps] == [False, True]
    assert before == {path: path.read_bytes() for path in project.glob("out/_meta/side/*")}


def test_another_benchmark_redoes_its_step_and_what_follows(tmp_path):
    write_records(tmp_path / "benchmarks/math/test.jsonl", [{"q": TASKS[0]}])
    for paperwork in ("README.md", ".git/HEAD", "_SUCCESS"):
        write_records(tmp_path / "benchmarks" / paperwork, [])
    screen(tmp_path, str(tmp_path / "benchmarks"))
    write_records(tmp_path / "benchmarks/quiz.jsonl", [{"q": TASKS[1]}])
    assert [s.shards_computed for s in screen(tmp_path, str(tmp_path / "benchmarks")).steps] == [0, 0, 1, 1]
    assert ledger(tmp_path / "out", "decontaminate")["detail"].to_pylist() == [
        "math/test, task 1 (q)",
        "quiz, task 1 (q)",
    ]
    screen(tmp_path, [])
    assert not list(tmp_path.glob("out/_meta/side/*"))


def test_files_of_one_name_are_told_apart(tmp_path):
    screen(
        tmp_path,
        [
            write_records(tmp_path / name / "test.jsonl", [{"q": q}])
            for name, q in zip("ab", TASKS, strict=True)
        ],
    )
    assert [d[:6] for d in ledger(tmp_path / "out", "decontaminate")["detail"].to_pylist()] == [
        "a/test",
        "b/test",
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone.jsonl", "does not exist"), ("bare", "holds no file"), ("empty.jsonl", "is empty")],
)
def test_a_useless_one_stops_the_run_before_any_work(tmp_path, name, message):
    (tmp_path / "bare").mkdir()
    (tmp_path / "empty.jsonl").touch()
    with pytest.raises(UsageError, match=f"decontaminate.*{name}.* {message}"):
        screen(tmp_path, str(tmp_path / name))
    assert not (tmp_path / "out/documents").exists()


@pytest.mark.slow
def test_side_input_and_output_on_s3(tmp_path, bucket):
    write_records(tmp_path / "benchmarks/quiz.jsonl", [{"q": TASKS[0]}])
    folder, output = bucket.upload(tmp_path / "benchmarks", "benchmarks"), f"{bucket.url}/out"
    assert screen(tmp_path, folder, output).steps[2].removed == 1
    assert screen(tmp_path, f"{folder}/quiz.jsonl", output).steps[2].shards_computed == 0
    with pytest.raises(UsageError, match="does not exist"):
        screen(tmp_path, f"{folder}/gone.jsonl", output)
