"""What the engine makes of a user's transform that is wrong, slow or holds a secret."""

import json
import random
import shutil
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpk_assets import BuildFailed
from dpk_assets.recipe.bound import bind
from tests.dpk_assets.explain.explain_kit import command
from tests.pipeline_kit import build, dataset, files_holding, rows, write_texts, write_zip
from tests.transform_kit import apply

HEAD = """import time, polars as pl, pyarrow as pa
from functools import cached_property
from dpk_assets import *
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_texts("in/a.jsonl", ["one", "two", "three", "four", "five"])
    write_texts("in/b.jsonl", ["six"])


def recipe(code, source="documents", **options):
    Path("mine.py").write_text(HEAD + code)
    return {"steps": [source, {"./mine.py:Mine": options}]}


def annotated(values, data_type):
    from dpk_assets import Annotator

    class Given(Annotator):
        def adds(self):
            return {"grade": data_type}

        def annotate(self, batch, context):
            return {"grade": values}

    return apply(Given(), {"contents": ["text"]}).rows["grade"].to_pylist()


@pytest.mark.parametrize(
    ("values", "data_type"),
    [
        ([0.7], pa.int64()),
        (np.array([0.7]), pa.int64()),
        ([[0.7]], pa.list_(pa.int64())),
        ([{"n": 0.7}], pa.struct({"n": pa.int64()})),
        (pa.array([0.01]), pa.bool_()),
        (np.array([2]), pa.bool_()),
        (pa.array([7]), pa.string()),
        (pa.array(["7"]), pa.int64()),
        ([300], pa.int8()),
        (pa.array([7]), pa.timestamp("s")),
    ],
)
def test_a_value_is_never_changed_to_fit_its_column(values, data_type):
    with pytest.raises(TypeError, match="'grade' must hold"):
        annotated(values, data_type)


@pytest.mark.parametrize(
    ("values", "data_type"),
    [
        ([7.0], pa.int8()),
        ([7], pa.float64()),
        ([None], pa.string()),
        ([2**63], pa.uint64()),
        ([[]], pa.list_(pa.string())),
        ([[("k", 1)]], pa.map_(pa.string(), pa.int64())),
        ([{"n": 1, "s": None}], pa.struct({"s": pa.large_string(), "n": pa.int32()})),
    ],
)
def test_a_value_that_fits_is_taken(values, data_type):
    assert annotated(values, data_type) == values


def test_scores_are_no_verdict():
    code = (
        "class Mine(Filter):\n def judge(self, batch, context): return Verdict(pa.array([0.01] * len(batch)))"
    )
    with pytest.raises(BuildFailed, match="'remove' must hold bool, but was given double"):
        build(recipe(code), "in", "out")


def test_an_error_names_the_step_the_input_and_the_document():
    code = """class Mine(Mapper):
    def rewrite(self, batch, context): return [str(1 / (text != "four")) for text in batch[0].to_pylist()]"""
    with pytest.raises(BuildFailed, match=r"mine: shard a: ZeroDivisionError.*at the document a\.jsonl:4"):
        build(recipe(code), "in", "out")


def test_a_misspelt_decision_is_an_error():
    code = """class Mine(CorpusFilter):
    def keys(self, batch, docs, context): return pl.DataFrame({"doc": docs})
    def decide(self, corpus): return corpus.group(corpus.keys, "doc", self.all)
    def all(self, bucket): return bucket.collect().with_columns(reson=pl.lit("unwanted"))"""
    with pytest.raises(BuildFailed, match=r"'reson'.*Did you mean 'reason'"):
        build(recipe(code), "in", "out")


def test_shards_cannot_share_a_file():
    code = (
        "class Mine(Export):\n def write(self, shard, b, files, c): files.create('all.txt').write_text(shard)"
    )
    for _ in range(2):
        with pytest.raises(BuildFailed, match=r"all\.txt.*another shard"):
            build(recipe(code), "in", "out")


def test_a_mapper_may_add_columns_and_hash_and_size_follow_its_text():
    write_zip("repos/a.zip", {"a.py": "é = 1", "b.py": "stays"})
    code = """class Mine(Mapper):
    def adds(self): return {"signs": pa.int64()}
    def rewrite(self, batch, context):
        texts = batch["contents"].to_pylist()
        return {"contents": [t.replace("=", "==") for t in texts], "signs": [t.count("=") for t in texts]}"""
    assert build(recipe(code, "code2parquet"), "repos", "out")["mine"].stats["changed"] == 1
    assert rows("out", "mine").select(["signs", "size", "hash"]).to_pydict() == {
        "signs": [1, 0],
        "size": [6, 5],
        "hash": [sha256(text.encode()).hexdigest() for text in ("é == 1", "stays")],
    }


def test_a_users_own_hash_and_size_are_left_alone():
    Path("in/a.jsonl").write_text(json.dumps({"contents": "shoe", "size": 4, "hash": "of the picture"}))
    build(recipe("class Mine(Mapper):\n def rewrite(self, b, c): return ['boots'] * len(b)"), "in", "out")
    assert rows("out", "mine").select(["size", "hash"]).to_pylist()[0] == {
        "size": 4,
        "hash": "of the picture",
    }


WORDS = """class Mine(Annotator):
    @cached_property
    def word(self): return open("word.txt").read()
    def state(self): return {"word": self.word}
    def annotate(self, batch, context): return {}"""


def test_a_worker_with_another_model_gives_no_rows(monkeypatch):
    from resources.build import Build

    Path("word.txt").write_text("old")
    monkeypatch.setattr(Build, "tidy", lambda _: Path("word.txt").write_text("new"))
    with pytest.raises(BuildFailed, match=r"finds .*new.*but the run began with .*old"):
        build(recipe(WORDS), "in", "out")


def test_a_long_lived_pipeline_sees_an_edited_model():
    binding, seen = bind(recipe(WORDS), "in", "out"), []
    for word in ("old", "new"):
        Path("word.txt").write_text(word)
        with binding.open(writer=False) as session:
            seen.append(json.loads(session.graph.state(binding.steps[1]))["word"])
    assert seen == ["old", "new"]


def test_workers_take_the_drivers_commit_of_a_hub_model(tmp_path, monkeypatch):
    from resources.build import Build

    model = tmp_path / "hub/models--someone--words"
    for commit, word in (("a" * 40, "old"), ("b" * 40, "new")):
        write_texts(model / "snapshots" / commit / "word.txt", [word])
    (model / "refs").mkdir()
    (model / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(model.parent))
    monkeypatch.setattr(Build, "tidy", lambda _: (model / "refs/main").write_text("b" * 40))
    code = "from transforms.models import model_file\n" + WORDS.replace(
        'open("word.txt").read()', 'model_file("someone/words", "word.txt").read_text()'
    )
    code = code.replace("return {}", "context.note(self.word); return {}")
    (note,) = build(recipe(code), "in", "out")["mine"].stats["notes"]
    assert "old" in note


def test_a_stalled_worker_is_reported_with_what_it_holds(monkeypatch, caplog):
    monkeypatch.setattr("resources.tasks.stalls.PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(
        "logging.reported", lambda: "b.jsonl" in caplog.text.partition("mine: after")[2], raising=False
    )
    code = """import logging
class Mine(Annotator):
    def annotate(self, batch, context):
        while len(batch) == 1 and not logging.reported():
            time.sleep(0.01)
        return {}"""
    build(recipe(code), "in", "out")
    assert "a worker has still not finished the shard b (b.jsonl)" in caplog.text.partition("mine: after")[2]


KEY = "sk-" + random.Random(0).randbytes(12).hex()


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("api_key", "open-sesame", "open-sesame"),
        ("openai", KEY, KEY),
        ("service", "https://ann:open-sesame@example.com/rate", "open-sesame"),
        ("service", "https://example.com/rate?sig=open-sesame", "open-sesame"),
        ("headers", {"Authorization": "Bearer open-sesame"}, "open-sesame"),
    ],
)
def test_a_secret_is_in_no_file_and_no_message(name, value, secret):
    code = f"""class Mine(Annotator):
    {name}: str | dict = ""
    phrase: str = ""
    def annotate(self, batch, context):
        assert len(batch) > 1, f"refused {{self.{name}}}"
        return {{}}"""
    with pytest.raises(BuildFailed, match="refused") as failure:
        build(recipe(code, **{name: value}, phrase="click here"), "in", "out")
    command("report", "out")
    assert files_holding("out", secret) == []
    assert secret not in str([failure.value, failure.value.__notes__])
    assert "report.html" in files_holding("out", "click here")


def test_a_moved_project_is_up_to_date_and_tells_no_path(tmp_path):
    code = """class Mine(Annotator):
    def annotate(self, batch, context):
        context.open("../lists/flagged_words.json", "a.jsonl").close()
        return {}"""
    steps = [
        *recipe(code)["steps"],
        {"flagged_words_filter": {"flagged_words_dir": "lists/flagged_words.json"}},
    ]
    Path("recipe.yaml").write_text(json.dumps({"steps": steps}))
    Path("lists").mkdir()
    Path("lists/flagged_words.json").write_text('{"en": ["two"]}')
    build("recipe.yaml", "in", "out")
    command("report", "out")
    assert files_holding("out", tmp_path.name) == [
        "_meta/call.json",
        "_meta/catalog.json",
        "_meta/pipeline.json",
    ]
    assert "flagged_words_dir: lists/flagged_words.json" in Path("out/_publish/README.md").read_text()
    assert not files_holding("out/_meta/manifests", "flagged_words.json")

    moved = Path(shutil.move(tmp_path, f"{tmp_path}-moved"))
    assert not any(step.shards_computed for step in build("recipe.yaml", moved / "in", moved / "out").steps)
    Path("lists/flagged_words.json").write_text('{"en": ["six"]}')
    assert [step.shards_computed for step in build("recipe.yaml", "in", "out").steps] == [0, 2, 2]


def test_damage_in_one_part_takes_the_whole_input():
    texts = [random.Random(number).randbytes(100).hex() for number in range(400)]
    pq.write_table(pa.table({"contents": texts, "page": range(400)}), "in/big.parquet", row_group_size=100)
    start = pq.read_metadata("in/big.parquet").row_group(2).column(0).data_page_offset
    with open("in/big.parquet", "r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 40)

    whole, split = (
        build("ededup", "in", out, shard_size=size) for out, size in (("out", "1MB"), ("split", "15kB"))
    )
    assert split["ededup"].shards_computed > 4 and split["ededup"].rows_out == 6
    assert dataset("split") == dataset("out") and split.errors == whole.errors != []
    assert not build("ededup", "in", "split")["documents"].shards_computed
