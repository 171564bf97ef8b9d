"""Users' mergers and composers, and the way from their tokens back to the documents."""

import json
import re

import numpy as np
import pyarrow as pa
import pytest

from dpk_assets.display import _funnel
from dpk_assets.explain.output import Output, open_store
from dpk_assets.explain.report.facts import Facts
from dpk_assets.explain.why.answer import why
from dpk_assets.explain.why.narration import narrate
from tests.pipeline_kit import build, ledger, rows, write_texts, write_zip
from tests.transform_kit import ROOT
from tests.transforms.code.repository_kit import STARCODER, shown, tokenizer
from transforms.shared.tokenizer import Tokenizer
from transforms.tokens._marked import encode_marked

MINE = """
import pyarrow as pa
from dpk_assets import Composer, Mapper, Merger, Token


class Threads(Merger):
    def needs(self):
        return [self.text_column, "thread"]

    def adds(self):
        return {"value": pa.int64()}

    def group(self, batch, context):
        return batch["thread"]

    def sort_keys(self, batch):
        return {"time": batch["time"]}

    def merge(self, members):
        return [f"{text};" for text in members[self.text_column].to_pylist()]

    def describe(self, members):
        return {"value": sum(members["time"].to_pylist())}


class Quote(Composer):
    token: str = "<file_sep>"

    def compose(self, batch, context):
        return [["é", Token(self.token), text] for text in batch[self.text_column].to_pylist()]


class Indent(Mapper):
    def rewrite(self, batch, context):
        return [f" {text}" for text in batch[self.text_column].to_pylist()]
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)

    def run(*steps, **keywords):
        (tmp_path / "recipe.yaml").write_text(json.dumps({"steps": steps}))
        return build(tmp_path / "recipe.yaml", tmp_path / "in", tmp_path / "out", **keywords)

    return run


@pytest.fixture
def tokenization(tmp_path):
    return {"tokenization": {"tokenizer": tokenizer(tmp_path / "model", STARCODER[:2])}}


def test_a_merger_joins_rows_across_inputs(run, tmp_path):
    (tmp_path / "in").mkdir()
    posts = {"a": [("late", 7, 9), ("alone", None, 1), ("too", None, 2)], "b": [("early", 7, 3), ("x", 8, 5)]}
    for name, listed in posts.items():
        records = (dict(zip(("contents", "thread", "time"), post, strict=True)) for post in listed)
        (tmp_path / f"in/{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    summary = run("documents", "./mine.py:Threads")
    merged = rows(tmp_path / "out", "threads").to_pydict()
    assert merged["contents"] == ["alone;", "too;", "early;late;", "x;"]
    assert merged["value"] == [1, 2, 12, 5]
    assert [tuple(member.values()) for member in merged["dpk_members"][2]] == [
        ("b.jsonl", 0, 0, 6),
        ("a.jsonl", 0, 6, 5),
    ]
    (row,) = ledger(tmp_path / "out", "threads").to_pylist()
    assert (row["reason"], row["kept_source"], row["kept_position"]) == ("merged", "b.jsonl", 0)
    assert (summary.errors, summary["threads"].merged) == ([], 1)
    shown_columns = {column.header: list(column.cells)[1] for column in _funnel(summary).columns}
    assert [shown_columns[name] for name in ("removed", "merged", "top reasons")] == ["", "1", ""]


def test_the_example_joins_each_files_cues(tmp_path):
    example = ROOT / "examples" / "other_kinds"
    steps = [f"{example}/subtitles.py:Subtitles", f"{example}/transcripts.py:Transcripts"]
    build({"steps": steps}, example / "data", tmp_path)
    first, _ = rows(tmp_path, "transcripts")["contents"].to_pylist()
    assert first == "- The ferry leaves at noon.\n- Bring the map.\n"


def test_only_the_tokens_that_a_composer_placed_are_real(run, tokenization, tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["a<file_sep>b"])
    run("documents", "./mine.py:Quote", tokenization)
    (ids,) = rows(tmp_path / "out", "tokenization")["tokens"].to_pylist()
    assert shown(ids[1:], STARCODER) == "[<file_sep>]a<file_sep>b"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["./mine.py:Quote", "./mine.py:Indent"], "Move that step above"),
        ([{"./mine.py:Quote": {"token": "<filesep>"}}], "no special token '<filesep>'"),
    ],
)
def test_a_token_that_cannot_be_placed_fails_the_step(run, tokenization, tmp_path, steps, message):
    write_texts(tmp_path / "in/a.jsonl", ["a"])
    with pytest.raises(Exception, match=message):
        run("documents", *steps, tokenization)


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "google-t5/t5-small", "google-bert/bert-base-uncased"]
)
def test_members_do_not_change_a_texts_ids(name):
    parts, encoder = ["def f():\n\n", "\n  # two\n", "", "unbeliev", "able end"], Tokenizer(name)
    starts = np.cumsum([0, *map(len, parts)]).tolist()
    members = [{"start": start, "length": len(part)} for start, part in zip(starts, parts, strict=False)]
    ids, stretches = encode_marked(encoder, "".join(parts), [], members)
    assert ids.tolist() == encoder.encode(pa.array(["".join(parts)]))[0].as_py()
    assert sum(stretch["length"] for stretch in stretches) == len(ids)
    assert [stretch["length"] > 0 for stretch in stretches] == [True, True, False, True, True]


@pytest.fixture
def repositories(run, tokenization, tmp_path):
    files = {"a.py": "import b\n" + "A" * 30, "b.py": "B" * 30, "c.py": "C" * 30, "copy.py": "C" * 30}
    write_zip(tmp_path / "in/r.zip", files)
    exports = {"pack": {"sequence_length": 32}}, {"megatron": {"after": "tokenization"}}
    run("code2parquet", "ededup", "repo_level_order", tokenization, *exports, shard_size=500)
    return Output(open_store(str(tmp_path / "out")))


def test_why_leads_from_a_file_to_its_tokens_and_back(repositories, tmp_path):
    packed = [token for ids in rows(tmp_path / "out", "pack")["input_ids"].to_pylist() for token in ids]
    for name, text in {
        "b.py": "B" * 30,
        "a.py": "import b\n" + "A" * 30,
        "c.py": "C" * 30 + chr(129),
    }.items():
        (story,) = why(repositories, f"r.zip/{name}", 5).documents
        assert story.fate == "kept"
        events = {event.step: event for event in story.steps}
        place, in_pack = events["megatron"].place, events["pack"].place
        ids = np.fromfile(tmp_path / "out" / place.file, np.uint16)[place.offset :][: place.tokens].tolist()
        assert re.fullmatch(rf"(\[<repo_name>\]r)?\[<file_sep>\]{name}\n{text}", shown(ids, STARCODER))
        assert packed[32 * in_pack.row + in_pack.offset :][: in_pack.tokens] == ids
        for offset in 0, place.tokens - 1:
            (found,) = why(repositories, f"{place.file}@{place.offset + offset}", 5).documents
            assert (found.title, found.found_at.document_offset) == (name, offset)
    assert [story.title for story in why(repositories, "pack@1", 5).documents] == ["b.py", "a.py"]
    assert "merged into the document that begins with b.py" in "\n".join(
        narrate(why(repositories, "r.zip/a.py", 5))
    )


def test_merged_rows_are_no_loss(repositories):
    answer = why(repositories, "*.py", 1)
    assert [(tally.step, tally.documents) for tally in answer.removed] == [("ededup", 1)]
    assert [(tally.step, tally.documents) for tally in answer.merged] == [("repo_level_order", 2)]
    (copy,) = why(repositories, "r.zip/copy.py", 1).documents
    assert copy.steps[-1].removal.duplicate_of.removed_by is None
    facts = Facts.of(repositories)
    assert list(facts.rules) == ["ededup"]
    assert (facts.steps["repo_level_order"].removed, facts.steps["repo_level_order"].merged) == (0, 2)
    assert [lost.removed for lost in facts.totals.worst_inputs] == [1]
