"""One suite for the three runtimes. Each starts once, privately."""

import random

import pytest

from dpk_assets import BuildFailed, PythonRuntime, RayRuntime, SparkRuntime
from dpk_assets.recipe.loading import built_in_recipes
from tests.pipeline_kit import build, dataset, ledger, rows, write_texts, write_zip
from tests.resources.runtimes.runtime_kit import (
    PROBES,
    TROUBLED,
    build_on,
    prose,
    shared,
    write_prose,
    write_troubled,
)
from tests.transforms.chat.chat_kit import sums, write_jsonl
from tests.transforms.dedup import test_semantic_dedup
from tests.transforms.dedup.test_spans import BOTH, random_texts
from tests.transforms.screening.screening_kit import github_token
from tests.transforms.text.fasttext_kit import LID_176
from tests.transforms.web.crawl_kit import page, paragraphs, response, url, write_crawl

pytestmark = pytest.mark.slow

RUNTIMES = {"python": PythonRuntime, "ray": RayRuntime, "spark": SparkRuntime}
# Corpus-wide rounds then take several buckets, though never one of under 64 kB.
SHARD_SIZE = "60KB"


@pytest.fixture(scope="module", params=RUNTIMES)
def runtime(request):
    with shared(RUNTIMES[request.param](workers=2)) as started:
        yield started


def write_repositories(folder):
    texts = prose(200)
    for index, name in enumerate("abc"):
        files = {f"docs/{number}.md": text for number, text in enumerate(texts[index::3])}
        write_zip(folder / f"{name}.zip", files | {"empty.py": "", f"{name}.js": name * 1001})
    (folder / "cut.zip").write_bytes((folder / "a.zip").read_bytes()[:500])


def write_questions(folder):
    write_jsonl(folder / "a.jsonl", [*sums(range(60)), {"question": "Why? " * 2000, "answer": 1}])
    write_jsonl(folder / "b.jsonl", sums(range(50, 90)))


def write_conversations(folder):
    write_questions(folder)
    answer = " ".join(f"step {number}" for number in range(40))
    write_jsonl(folder / "c.jsonl", [{"question": "How?", "answer": answer + end} for end in ("", " done")])


def write_pages(folder):
    write_crawl(folder)
    near_copy = page([*paragraphs(0), "And that was the whole of the story."])
    (folder / "near.warc").write_bytes(response(url(99), near_copy))


def write_both(folder):
    (folder / "web").mkdir()
    write_repositories(folder / "code")
    write_pages(folder / "web")


INPUTS = {
    "mix": write_both,
    "code": write_repositories,
    "repos": write_repositories,
    "language": lambda folder: write_prose(folder, 200),
    "rl": write_questions,
    "sft": write_conversations,
    "web": write_pages,
}
OPTIONS = {recipe: {"lang_id.model_url": LID_176} for recipe in ("language", "web")}
OPTIONS["sft"] = {"chat_tokens.max_length": 512, "trl.pack_length": 512}
OPTIONS["mix"] = {"web_lang_id.model_url": LID_176, "split.validation": 0.1, "publish.name": "Both"}


def test_no_built_in_recipe_is_left_out():
    # That one needs torch: see tests/with_torch/test_image_text_runtimes.py.
    assert {*INPUTS, "image_text"} == {*built_in_recipes()}


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """Each recipe's inputs, and its result with no workers and the default shard size."""
    folder = tmp_path_factory.mktemp("references")
    for recipe, write in INPUTS.items():
        (folder / recipe / "in").mkdir(parents=True)
        write(folder / recipe / "in")
        build(recipe, folder / recipe / "in", folder / recipe / "out", options=OPTIONS.get(recipe))
    return folder


def exported(output):
    files = [*output.glob("export/**/*.parquet"), *output.glob("export/shuffle/*.bin")]
    return {path.relative_to(output): path.read_bytes() for path in files}


@pytest.mark.parametrize("recipe", INPUTS)
def test_a_built_in_recipe_gives_the_same_assets_and_ledgers(runtime, recipe, references, tmp_path):
    build_on(
        runtime,
        recipe,
        references / recipe / "in",
        tmp_path,
        shard_size=SHARD_SIZE,
        options=OPTIONS.get(recipe),
    )

    expected = dataset(references / recipe / "out")
    assert dataset(tmp_path) == expected
    assert exported(tmp_path) == exported(references / recipe / "out")
    assert all(
        table for name, table in expected.items() if name.endswith(("ededup", "fdedup")) or name[0] != "_"
    )


def test_semantic_dedup_gives_the_same_rows(runtime, tmp_path):
    test_semantic_dedup.write(tmp_path / "in/a.parquet", test_semantic_dedup.cloud(600))
    recipe = {"steps": ["documents", "semantic_dedup"]}
    build(recipe, tmp_path / "in", tmp_path / "expected")
    build_on(runtime, recipe, tmp_path / "in", tmp_path / "out", shard_size=SHARD_SIZE)
    assert dataset(tmp_path / "out") == dataset(tmp_path / "expected")
    assert len(ledger(tmp_path / "out", "semantic_dedup")) > 50


def test_side_inputs_and_redaction_give_the_same_rows(runtime, tmp_path):
    task = "How many rolls did the baker sell in April and May together?"
    texts = [f"key {github_token()} of jo@corp.io at host 5.6.7.8", task, "plain", "listed"]
    for name in "ab":
        write_jsonl(
            tmp_path / f"in/{name}.jsonl", [{"contents": t, "url": f"http://{t[0]}.org/"} for t in texts]
        )
    (tmp_path / "sites.txt").write_text("l.org")
    write_jsonl(tmp_path / "quiz.jsonl", [{"question": task}])
    steps = [
        {"url_filter": {"domains": str(tmp_path / "sites.txt")}},
        "pii_redactor",
        {"decontaminate": {"against": str(tmp_path / "quiz.jsonl")}},
    ]
    summary = build_on(runtime, {"steps": ["documents", *steps]}, tmp_path / "in", tmp_path / "out")
    build({"steps": ["documents", *steps]}, tmp_path / "in", tmp_path / "here")
    assert [step.removed for step in summary.steps] == [0, 2, 0, 2]
    assert summary["pii_redactor"].stats["changed"] == 2
    assert dataset(tmp_path / "out") == dataset(tmp_path / "here")


def test_repeated_spans_are_cut_alike(runtime, tmp_path):
    for number in range(2):
        write_texts(tmp_path / f"in/{number}.jsonl", random_texts(random.Random(number), 40))
    recipe = {"steps": ["documents", *BOTH]}
    summary = build_on(runtime, recipe, tmp_path / "in", tmp_path / "out", shard_size=4000)
    build(recipe, tmp_path / "in", tmp_path / "here")
    assert all(step.stats["changed"] for step in summary.steps[1:])
    assert dataset(tmp_path / "out") == dataset(tmp_path / "here")


def test_a_users_corpus_wide_step_runs(runtime, tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["one", "three"])
    write_texts(tmp_path / "in/b.jsonl", ["two", "four"])
    steps = ["documents", {f"{PROBES}:FirstOfItsLength": {"as": "first"}}]
    build_on(runtime, {"steps": steps}, tmp_path / "in", tmp_path / "out")
    assert rows(tmp_path / "out", "first")["contents"].to_pylist() == ["one", "three", "four"]
    assert ledger(tmp_path / "out", "first")["reason"].to_pylist() == ["same_length"]


def test_a_worker_has_one_thread_and_no_dagster_and_loads_a_model_once(runtime, tmp_path):
    for number in range(8):
        write_texts(tmp_path / f"in/{number}.jsonl", ["text"])
    steps = ["documents", f"{TROUBLED}:Threads", f"{PROBES}:Model"]
    build_on(runtime, {"steps": steps}, tmp_path / "in", tmp_path / "out")

    found = rows(tmp_path / "out", "model").to_pydict()
    assert (set(found["threads"]), set(found["has_dagster"])) == ({1}, {False})
    assert len(set(found["model"])) == len(set(found["process"])) <= 2


def test_a_worker_that_is_killed_once_is_replaced(runtime, tmp_path):
    recipe = write_troubled(tmp_path)
    (tmp_path / "switch").write_text("die once")
    build_on(runtime, recipe, tmp_path / "in", tmp_path / "out")
    assert not (tmp_path / "switch").exists()
    assert rows(tmp_path / "out", "trouble")["contents"].to_pylist() == ["fine", "bad", "fine", "too"]


@pytest.mark.parametrize(("how", "message"), [("raise", "ValueError: no good"), ("die", "died 2 times")])
def test_a_failing_shard_is_named_and_the_others_are_kept(runtime, tmp_path, how, message):
    recipe = write_troubled(tmp_path)
    (tmp_path / "switch").write_text(how)
    with pytest.raises(BuildFailed) as caught:
        build_on(runtime, recipe, tmp_path / "in", tmp_path / "out")

    (error,) = caught.value.summary.errors
    assert "shard b" in error.message and message in error.message
    assert sorted(path.stem for path in (tmp_path / "out/trouble").iterdir()) == ["a", "c"]


def test_only_ray_heeds_what_a_step_asks_for_and_refuses_what_it_cannot_give(runtime, tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["text"])
    recipe = {"steps": ["documents", {"noop": {"num_gpus": 64}}]}
    if "Ray" in type(runtime.inner).__name__:
        with pytest.raises(BuildFailed, match="asks for 1 CPU and 64 GPU"):
            build_on(runtime, recipe, tmp_path / "in", tmp_path / "out")
    else:
        assert build_on(runtime, recipe, tmp_path / "in", tmp_path / "out")["noop"].rows_out == 1
