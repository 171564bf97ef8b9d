"""`dpk why` and `dpk diff` on branches, named inputs, references, chunks, copies and splits."""

import json
from collections import Counter

import numpy as np
import pytest

from tests.dpk_assets.explain.explain_kit import TOKENIZER, command, diff, story, why, write_texts
from tests.pipeline_kit import build, rows

LINES = """
from dpk_assets import Splitter

class Lines(Splitter):
    by: str = "\\n"

    def split(self, batch, context):
        return [[*filter(None, text.upper().split(self.by))] for text in batch["contents"].to_pylist()]
"""


def length(name, **options):
    return {"text_length_filter": {"as": name, "min_len": 1, **options}}


def fates(answer):
    removed = {tally["step"]: tally["documents"] for tally in answer["removed"]}
    assert (
        answer["kept"] + answer["pending"] + answer["reference"] + sum(removed.values()) == answer["matches"]
    )
    return answer["kept"], removed


def test_a_document_has_one_fate_however_many_branches_judge_it(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["long enough for both", "for one", "no"])
    steps = ["documents", length("strict", min_len=10), length("lax", min_len=5, after="documents")]
    build({"steps": steps}, tmp_path / "in", tmp_path / "out", until="strict")
    answer = why(tmp_path / "out", "*")
    assert (fates(answer), answer["pending"]) == ((1, {}), 2)
    build({"steps": steps}, tmp_path / "in", tmp_path / "out")
    assert fates(why(tmp_path / "out", "*")) == (2, {"lax": 1})
    assert "kept; on another branch removed by strict" in command("why", tmp_path / "out", "a.jsonl:2").stdout


@pytest.fixture(scope="module")
def united(tmp_path_factory):
    folder = tmp_path_factory.mktemp("united")
    write_texts(folder / "books/x.jsonl", [{"contents": "a shared text", "title": "Book"}, "no", "held out"])
    write_texts(folder / "books/web/y.jsonl", ["a book about the web"])
    write_texts(folder / "pages/x.jsonl", ["a shared text", {"contents": "a page", "url": "https://a.org/p"}])
    write_texts(folder / "tests/t.jsonl", ["held out"])
    (folder / "pages/notes.xyz").write_text("?")
    for name, least in ("out", 5), ("lax", 1):
        steps = [
            {"documents": {"input": "text", "as": "text"}},
            length("length", min_len=least),
            {"documents": {"input": "web", "as": "web"}},
            {"union": {"after": ["length", "web"]}},
            {"ededup": {"against": str(folder / "tests")}},
        ]
        inputs = {"text": str(folder / "books"), "web": str(folder / "pages")}
        build({"inputs": inputs, "steps": steps}, output=folder / name)
    return folder / "out"


def test_a_story_follows_its_own_branch_into_a_union(united):
    book, page = (story(united, f"{name}/x.jsonl:1") for name in ("text", "web"))
    assert (list(book["steps"]), list(page["steps"])) == (
        ["text", "length", "union", "ededup"],
        ["web", "union", "ededup"],
    )
    assert (book["title"], book["fate"], page["excerpt"]) == ("Book", "kept", "a shared text")
    original = page["steps"]["ededup"]["removal"]["duplicate_of"]
    assert (original["title"], original["same_text"], original["is_reference"]) == ("Book", True, False)
    assert fates(why(united, "*")) == (3, {"length": 1, "ededup": 2})
    for query in ("--text", "a page"), ("--url", "a.org"):
        assert command("why", united, *query).stdout.startswith("web/x.jsonl:2  kept")


def test_a_duplicate_of_a_reference_document_says_so(united):
    original = story(united, "text/x.jsonl:3")["steps"]["ededup"]["removal"]["duplicate_of"]
    assert (original["is_reference"], original["same_text"], original["removed_by"]) == (True, True, None)
    assert "t.jsonl:1, a document of the reference" in command("why", united, "text/x.jsonl:3").stdout
    assert (story(united, "t.jsonl:1")["fate"], why(united, "t.jsonl")["reference"]) == ("reference", 1)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("pages/x.jsonl:2", ["web/x.jsonl:2"]),
        ("./books/x.jsonl:2", ["text/x.jsonl:2"]),
        ("{folder}/books/web", ["text/web/y.jsonl:1"]),
        ("pages/", ["web/x.jsonl:1", "web/x.jsonl:2"]),
        ("pages/*.jsonl:1", ["web/x.jsonl:1"]),
        ("x.jsonl:2", ["text/x.jsonl:2", "web/x.jsonl:2"]),
    ],
)
def test_typed_paths_find_the_documents_of_named_inputs(united, typed, expected, monkeypatch):
    monkeypatch.chdir(united.parent)
    assert [
        told["address"] for told in why(united, typed.format(folder=united.parent))["documents"]
    ] == expected
    assert "web/notes.xyz was not read" in why(united, "pages/notes.xyz")["hints"][0]


def test_a_diff_finds_the_branch_that_made_the_difference(united):
    answer = diff(united, united.parent / "lax")
    added = {step["step"]: step["added"] for step in answer["steps"] if step["added"]}
    assert added == {"length": 1, "union": 1, "ededup": 1}
    assert [reason["step"] for reason in answer["details"]["added"]["by_reason"]] == ["length"]


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cut")
    (folder / "lines.py").write_text(LINES)
    book = "\n".join(f"line {n}" if n % 3 else "x" for n in range(30))
    write_texts(folder / "in/a.jsonl", [book, "x\ny", "\n", "a new line\nline 29", "one line"])
    for name, longest, least in ("out", 1000, 3), ("other", 100, 1):
        steps = [
            "documents",
            length("whole", max_len=longest),
            f"{folder}/lines.py:Lines",
            length("length", min_len=least),
            "ededup",
        ]
        build({"steps": steps}, folder / "in", folder / name)
    return folder / "out"


def test_a_document_that_was_cut_up_has_one_story(cut):
    told = story(cut, "a.jsonl:1")
    chunks = [told["steps"][name]["chunks"] for name in ("lines", "length", "ededup")]
    assert [(c["arrived"], c["left"], sum(c["removed"].values())) for c in chunks] == [
        (1, 30, 0),
        (30, 20, 10),
        (20, 20, 0),
    ]
    for event in chunks[-1]["shown"]:
        assert rows(cut, "ededup")["dpk_chunk"][event["place"]["row"]].as_py() == event["chunk"]
    printed = command("why", cut, "a.jsonl:1").stdout
    assert "kept in part as 20 chunks" in printed and "20 of 30 chunks passed; removed: 10" in printed
    assert story(cut, "a.jsonl:3")["steps"]["lines"]["removal"]["reason"] == "no_chunks"
    assert story(cut, "a.jsonl:2")["fate"] == "removed"
    assert fates(why(cut, "*")) == (3, {"lines": 1, "length": 1})
    assert "same text as chunk 29 of a.jsonl:1" in command("why", cut, "a.jsonl:4").stdout


def test_a_row_or_a_chunks_words_lead_to_the_whole_document(cut):
    told = story(cut, "ededup@19")
    assert (told["address"], told["found_in_chunks"][0]["chunk"]) == ("a.jsonl:1", 29)
    assert told["steps"]["ededup"]["place"]["row"] == 19
    found = json.loads(command("why", cut, "--text", "LINE 2", "--json").stdout)["documents"]
    assert [(each["position"], each["quote"]["step"]) for each in found] == [(0, "lines"), (3, "lines")]


def test_a_diff_counts_chunks_and_blames_the_step_that_removed_their_document(cut):
    answer = diff(cut, cut.parent / "other", "--step", "length")
    assert (answer["added"], answer["removed"], answer["changed"]) == (2, 20, 0)
    for kind, step in ("added", "length"), ("removed", "whole"):
        assert [reason["step"] for reason in answer["details"][kind]["by_reason"]] == [step]
    assert [(e["chunk"], e["excerpt"]) for e in answer["details"]["added"]["examples"]] == [
        (0, "X"),
        (1, "Y"),
    ]


def test_chunks_of_chunks_and_spans_cut_above_a_splitter(cut, tmp_path):
    shared = "A paragraph that is long enough to count as a repeat, and that both of these documents hold."
    write_texts(tmp_path / "in/a.jsonl", [f"first\n\n{shared}", f"aa bb cc\nx\ndd e\n\n{shared}"])
    lines = f"{cut.parent}/lines.py:Lines"
    steps = [
        "documents",
        "paragraph_dedup",
        lines,
        length("length", min_len=2),
        {lines: {"as": "words", "by": " "}},
    ]
    build({"steps": steps}, tmp_path / "in", tmp_path / "out")
    events = story(tmp_path / "out", "a.jsonl:2")["steps"]
    assert [cut["kept_address"] for cut in events["paragraph_dedup"]["cuts"]] == ["a.jsonl:1"]
    assert (events["words"]["chunks"]["arrived"], events["words"]["chunks"]["left"]) == (2, 5)


@pytest.fixture(scope="module")
def mixed(cut, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    write_texts(folder / "small/a.jsonl", [f"small {n} begins\nsmall {n} ends" for n in range(8)])
    write_texts(
        folder / "large/a.jsonl", [f"large {n} begins\nlarge {n} goes on\nit ends, {n}" for n in range(40)]
    )
    for name, tokens in ("out", 400), ("less", 250):
        steps = [
            *({"documents": {"input": name, "as": name}} for name in ("small", "large")),
            {"union": {"after": ["small", "large"]}},
            {"split": {"validation": 0.2}},
            f"{cut.parent}/lines.py:Lines",
            {"tokenization": {"tokenizer": TOKENIZER}},
            {"mix": {"weights": {"small": 1, "large": 1}, "tokens": tokens}},
            "shuffle",
        ]
        inputs = {name: str(folder / name) for name in ("small", "large")}
        build({"inputs": inputs, "steps": steps}, output=folder / name)
    return folder / "out"


def test_a_story_names_its_split_and_each_copys_place_in_the_shuffle(mixed):
    answer, table = why(mixed, "*", "--limit", 100), rows(mixed, "mix").to_pylist()
    copies = Counter((row["dpk_source"], row["dpk_position"]) for row in table)
    tokens = {(row["dpk_source"], row["dpk_position"], row["dpk_chunk"]): row["tokens"] for row in table}
    assert fates(answer) == (len(copies), {"mix": 48 - len(copies)}) and max(copies.values()) > 4
    assert [told["split"] for told in answer["documents"]] == rows(mixed, "split")["split"].to_pylist()
    for told in (told for told in answer["documents"] if told["fate"] == "kept"):
        identity, written = (told["source"], told["position"]), told["steps"][-1]["chunks"]
        assert (written["kind"], written["left"]) == ("copy", copies[identity])
        for event in written["shown"]:
            place = event["place"]
            stored = np.fromfile(mixed / place["file"], "<u2")[place["offset"] :][: place["tokens"] - 1]
            assert stored.tolist() == tokens[*identity, event["chunk"]] and told["split"] in place["file"]
    back = story(mixed, f"{place['file']}@{place['offset']}")
    assert (back["address"], back["found_in_chunks"][0]["chunk"]) == (told["address"], event["chunk"])


def test_a_diff_pairs_the_copies_of_each_chunk(mixed):
    more, less = (
        Counter(
            (r["dpk_source"], r["dpk_position"], r["dpk_parent_chunk"]) for r in rows(o, "mix").to_pylist()
        )
        for o in (mixed, mixed.parent / "less")
    )
    answer = diff(mixed, mixed.parent / "less")
    assert (answer["added"], answer["removed"], answer["changed"]) == (
        (less - more).total(),
        (more - less).total(),
        0,
    )
    gone = sum(count for piece, count in more.items() if piece not in less)
    removed = answer["details"]["removed"]
    reasons = {reason["reason"]: reason["documents"] for reason in removed["by_reason"]}
    assert reasons == {"over_budget": gone, "no_such_chunk": answer["removed"] - gone}
    texts = {
        (r["dpk_source"], r["dpk_position"], r["dpk_chunk"]): r["contents"]
        for r in rows(mixed, "lines").to_pylist()
    }
    parents = {
        (r["dpk_source"], r["dpk_position"], r["dpk_chunk"]): r["dpk_parent_chunk"]
        for r in rows(mixed, "mix").to_pylist()
    }
    for each in removed["examples"]:
        identity = each["source"], each["position"]
        assert each["excerpt"] == texts[*identity, parents[*identity, each["chunk"]]]
