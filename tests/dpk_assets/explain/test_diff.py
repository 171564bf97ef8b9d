import json
import random
import re
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpk_assets.explain.diff import alignment, streams
from tests.dpk_assets.explain.explain_kit import HOSTILE, command, diff, write_texts
from tests.pipeline_kit import build, rows, write_zip
from tests.transforms.screening.screening_kit import gibberish, github_token
from transforms.errors import UsageError

COUNTS = ("added", "removed", "changed")


def recipe(*steps):
    return {"name": "compared", "steps": ["documents", *steps]}


def length(**options):
    return {"text_length_filter": {"as": "length", "min_len": 1, **options}}


def counts(answer):
    return tuple(answer[name] for name in COUNTS)


def reasons(answer, kind):
    return {(r["step"], r["reason"]): r["documents"] for r in answer["details"][kind]["by_reason"]}


def expected(a, b, step):
    """The plain definition, with both tables in memory."""
    old, new = ({(r["dpk_source"], r["dpk_position"]): r for r in rows(o, step).to_pylist()} for o in (a, b))
    changed = [k for k in old.keys() & new if any(old[k][c] != new[k][c] for c in old[k].keys() & new[k])]
    return len(new.keys() - old), len(old.keys() - new), len(changed)


def write_corpus(folder, seed=0):
    draw = random.Random(seed)
    for name, count in {"a": 400, "b": 3, "c": 150, "d/e": 40}.items():
        words = (
            draw.choices(["one", "two", "x@corp.io", "three  "], k=draw.randint(1, 9)) for _ in range(count)
        )
        write_texts(folder / f"{name}.jsonl", map(" ".join, words))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Other steps, limits, shard sizes and inputs."""
    folder = tmp_path_factory.mktemp("tuned")
    write_corpus(folder / "in")
    build(recipe("ededup", length(min_len=12, max_len=50)), folder / "in", folder / "a")
    (folder / "in/b.jsonl").unlink()
    write_texts(folder / "in/0.jsonl", ["a document that sorts first", HOSTILE[:39], HOSTILE[39:]])
    steps = "ededup", "whitespace_normalization_mapper", length(min_len=5, max_len=45)
    build(recipe(*steps), folder / "in", folder / "b", shard_size="4KB")
    assert len(list((folder / "b/length").iterdir())) > len(list((folder / "a/length").iterdir()))
    return folder / "a", folder / "b"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(streams, "BATCH_ROWS", 100)


def test_counts_are_those_of_the_tables(tuned):
    answer = diff(*tuned)
    steps = {step["step"]: step for step in answer["steps"]}
    assert list(steps) == ["documents", "ededup", "whitespace_normalization_mapper", "length"]
    for name in "documents", "ededup", "length":
        assert counts(steps[name]) == counts(diff(*tuned, "--step", name)) == expected(*tuned, name)
        assert steps[name]["documents_b"] == len(rows(tuned[1], name))
    assert counts(answer) == expected(*tuned, "length") and all(counts(answer))
    for kind in COUNTS:
        assert sum(answer["details"][kind]["by_source"].values()) == answer[kind]
    added, removed, changed = counts(answer)
    assert counts(diff(*reversed(tuned))) == (removed, added, changed)


def test_options_inputs_and_steps_that_differ(tuned):
    answer = diff(*tuned)
    assert answer["inputs"] == {"added": ["0.jsonl"], "removed": ["b.jsonl"], "changed": []}
    *_, mapper, limits = answer["steps"]
    assert limits["options"] == [{"name": "max_len", "a": 50, "b": 45}, {"name": "min_len", "a": 12, "b": 5}]
    before, after = (rows(tuned[1], name)["contents"].to_pylist() for name in ("ededup", mapper["step"]))
    assert (mapper["only_in"], mapper["documents_a"]) == ("b", len(rows(tuned[0], "ededup")))
    assert 0 < mapper["changed"] <= sum(map(str.__ne__, before, after))
    printed = command("diff", *tuned).stdout
    assert "length.min_len: 12 -> 5" in printed and "whitespace_normalization_mapper is only in B" in printed


def test_each_reason_is_the_other_outputs_and_has_examples(tuned):
    answer = diff(*tuned, "--examples", 3)
    for kind, holder, other in ("added", *reversed(tuned)), ("removed", *tuned):
        group = answer["details"][kind]
        assert sum(reasons(answer, kind).values()) == answer[kind]
        assert len(group["examples"]) == sum(min(3, count) for count in reasons(answer, kind).values())
        for example in group["examples"]:
            here, there = (command("why", o, example["address"], "--json").stdout for o in (holder, other))
            assert json.loads(here)["documents"][0]["fate"] == "kept"
            told = [story["steps"][-1] for story in json.loads(there)["documents"]]
            found = [(e["step"], e["removal"]["reason"], e["removal"]["value"]) for e in told]
            assert (found or [(None, "no_such_input", None)]) == [
                (example["step"], example["reason"], example["value"])
            ]
    assert len(reasons(answer, "added")) > 1 and len(reasons(answer, "removed")) > 1
    assert all(example["difference"]["changes"] for example in answer["details"]["changed"]["examples"])


def test_documents_cannot_command_the_terminal(tuned):
    printed = command("diff", *tuned, "--step", "documents", "--examples", 9, color=True).stdout
    plain = re.sub(r"\x1b\[\d+m", "", printed)
    assert r"\x1b[2J" in plain and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", plain)


def test_the_answer_is_the_same_at_any_shard_size_and_after_updates(tuned, tmp_path):
    steps = recipe("ededup", "whitespace_normalization_mapper", length(min_len=5, max_len=45))
    (tmp_path / "in/d").mkdir(parents=True)
    for name in "d/e", "0", "c", "a":
        (tmp_path / f"in/{name}.jsonl").write_bytes((tuned[0].parent / f"in/{name}.jsonl").read_bytes())
        build(steps, tmp_path / "in", tmp_path / "b")
    assert diff(tuned[0], tmp_path / "b") == diff(*tuned)
    assert {counts(step) for step in diff(tuned[1], tmp_path / "b")["steps"]} == {(0, 0, 0)}
    assert "both have the same documents" in command("diff", tuned[1], tmp_path / "b").stdout


@pytest.mark.slow
def test_one_output_may_lie_on_s3(tuned, bucket):
    bucket.upload(tuned[0], "a")
    assert diff(f"{bucket.url}/a", tuned[1]) == diff(*tuned)


@pytest.mark.parametrize("other", [length(min_len=9), {"clean_email_mapper": {"as": "length"}}])
def test_every_step_has_the_counts_of_its_tables_though_not_all_are_read(tmp_path, other):
    shared = "A paragraph that is long enough to count as a repeat, and that two of the documents hold."
    write_texts(tmp_path / "in/b.jsonl", ["short", "me@corp.io  wrote", f"own text\n\n{shared}"])
    rest = [
        length(**{"as": "again"}),
        "ededup",
        "paragraph_dedup",
        {"doc_id": {"int_column": "id"}},
        "noop",
        length(**{"as": "last"}),
    ]
    build(recipe(length(), *rest), tmp_path / "in", tmp_path / "a")
    write_texts(tmp_path / "in/a.jsonl", [f"other text\n\n{shared}"])
    build(recipe(other, *rest), tmp_path / "in", tmp_path / "b")
    steps = diff(tmp_path / "a", tmp_path / "b")["steps"]
    assert [counts(step) for step in steps] == [
        expected(tmp_path / "a", tmp_path / "b", s["step"]) for s in steps
    ]
    assert len({step["changed"] for step in steps}) > 2


def test_a_ledger_is_read_even_where_most_shards_are_the_same(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["a long enough text"])
    write_texts(tmp_path / "in/b.jsonl", ["another long text", "short"])
    for name, least in ("a", 1), ("b", 9):
        build(recipe(length(min_len=least)), tmp_path / "in", tmp_path / name)
    answer = diff(tmp_path / "a", tmp_path / "b")
    assert (counts(answer), answer["details"]["removed"]["by_source"]) == ((0, 1, 0), {"b.jsonl": 1})
    assert [step for step, _ in reasons(answer, "removed")] == ["length"]


@pytest.mark.parametrize("look_ahead", [20, alignment.LOOK_AHEAD])
def test_an_edited_input_is_lined_up(tmp_path, monkeypatch, look_ahead):
    monkeypatch.setattr(alignment, "LOOK_AHEAD", look_ahead)
    old = [f"line number {n}" if n % 10 else "a line that repeats" for n in range(300)]
    new = ["a new first line", *old[:100], *old[115:200], "line number 200, edited", *old[201:], "tiny"]
    for name, texts in ("a", old), ("b", new):
        write_texts(tmp_path / "in/a.jsonl", texts)
        write_texts(tmp_path / "in/b.jsonl", ["an input that stays"])
        build(recipe(length(min_len=5)), tmp_path / "in", tmp_path / name, shard_size="1KB")
    answer = diff(tmp_path / "a", tmp_path / "b")
    assert [counts(step) for step in answer["steps"]] == [(2, 15, 1), (1, 15, 1)]
    assert reasons(answer, "removed") == {(None, "no_such_record"): 15}
    (example,) = answer["details"]["changed"]["examples"]
    assert (example["address"], example["excerpt"]) == ("a.jsonl:187", "line number 200, edited")
    assert example["difference"]["changes"][0]["kept"]["changed"].startswith("a line")


def test_members_of_an_archive_are_paired_by_name(tmp_path):
    old = {"a.py": "a = 1\n", "b.py": "b = 1\n", "c.py": "c = 1\n", "d.py": "d = 1\n"}
    new = {"0.py": "z = 0\n", "a.py": "a = 2\n", "b2.py": "b = 2\n", "c.py": b"\0\0", "d.py": "d = 1\n"}
    for name, members in ("a", old), ("b", new):
        write_zip(tmp_path / "in/r.zip", members)
        build("code2parquet", tmp_path / "in", tmp_path / name)
    answer = diff(tmp_path / "a", tmp_path / "b")
    titles = [[example["title"] for example in answer["details"][kind]["examples"]] for kind in COUNTS]
    assert titles == [["0.py", "b2.py"], ["b.py", "c.py"], ["a.py"]]
    assert reasons(answer, "removed") == {(None, "no_such_record"): 1, ("code2parquet", "binary"): 1}
    (tmp_path / "in/r.zip").write_bytes((tmp_path / "in/r.zip").read_bytes()[:100])
    build("code2parquet", tmp_path / "in", tmp_path / "c")
    assert {reason for _, reason in reasons(diff(tmp_path / "a", tmp_path / "c"), "removed")} == {
        "malformed_input"
    }


@pytest.mark.parametrize("seed", range(20))
def test_pairs_rise_and_miss_no_row_that_stayed(seed):
    draw = np.random.default_rng(seed)
    values = np.where(draw.random(300) < 0.2, 0, np.arange(1, 301)).astype(np.uint64)
    in_a, in_b = draw.random((2, 300)) < 0.8
    a, b = values[in_a, None], values[in_b, None]
    pairs = alignment.pair(a, b)
    assert (np.diff(pairs, axis=0) > 0).all() and (a[pairs[:, 0]] == b[pairs[:, 1]]).all()
    assert {*a[pairs[:, 0], 0]} - {0} == {*values[in_a & in_b]} - {0}
    moved = alignment.pair(
        np.arange(9, dtype=np.uint64)[:, None], np.c_[[8, 0, 1, 2, 4, 5, 6, 7, 3]].astype(np.uint64)
    )
    assert moved[:, 0].tolist() == [0, 1, 2, 4, 5, 6, 7]


def test_values_of_any_type_are_compared_and_a_wider_type_is_no_change(tmp_path):
    def write(number_type, last):
        columns = {
            "key": pa.array([1, 2, 3], number_type),
            "score": [float("nan"), None, last],
            "tags": [["x", "y"], None, ["x"] * last],
            "meta": [{"a": [1], "b": None}, None, {"a": [last], "b": "z"}],
            "pairs": pa.array([[("k", 1)], [], [("k", last)]], pa.map_(pa.string(), pa.int8())),
            "price": pa.array([1, None, last], pa.decimal256(50, 2)),
            "blob": [b"\xff", None, b"\xfe" * last],
            "when": pa.array([0, None, last], pa.timestamp("ms", "UTC")),
        }
        pq.write_table(pa.table({"contents": ["a", "b", "c"], **columns}), tmp_path / "in/a.parquet")
        return list(columns)

    (tmp_path / "in").mkdir()
    for name, number_type, last in ("a", pa.int32(), 1), ("b", pa.float64(), 2):
        names = write(number_type, last)
        build(recipe(), tmp_path / "in", tmp_path / name)
    answer = diff(tmp_path / "a", tmp_path / "b")
    assert (counts(answer), answer["details"]["changed"]["by_column"]) == (
        (0, 0, 1),
        dict.fromkeys(names[1:], 1),
    )
    assert "score: 1 -> 2" in command("diff", tmp_path / "a", tmp_path / "b").stdout


def test_what_either_output_redacts_is_not_shown(tmp_path):
    token, password = github_token(), "x7" + gibberish(10)
    text = f'password = "{password}"\n{"word " * 22}{token} jo.doe@corp.io'
    records = [{"contents": text + "!" * extra, "title": f"log {password}"} for extra in (0, 90)]
    write_texts(tmp_path / "in/a.jsonl", records)
    build(recipe(length()), tmp_path / "in", tmp_path / "a")
    build(recipe("pii_redactor", length(max_len=200)), tmp_path / "in", tmp_path / "b")
    build(
        recipe({"pii_redactor": {"entities": ["EMAIL_ADDRESS"]}}, length()), tmp_path / "in", tmp_path / "c"
    )
    for pair in "ab", "ba", "cb":
        outputs = [tmp_path / name for name in pair]
        said = command("diff", *outputs).output + json.dumps(answer := diff(*outputs))
        assert sorted(counts(answer)) == [0, 1, 1] and "log <PASSWORD>" in said
        assert 'first in line 1:\n        | password = "<PASSWORD>"' in said
        assert [secret for secret in (token[:8], password, "jo.doe") if secret in said] == []


def test_steps_that_are_absent_unbuilt_or_give_no_documents(tuned, tmp_path):
    with pytest.raises(UsageError, match=r"Neither output has a step 'lenght'.*length"):
        diff(*tuned, "--step", "lenght")
    steps = recipe("ededup", length(), "data_juicer_export")
    build(steps, tuned[0].parent / "in", tmp_path / "b", until="ededup")
    answer = diff(tuned[1], tmp_path / "b")
    assert (answer["step_b"], counts(answer), answer["steps"][-2]["added"]) == ("ededup", (0, 0, 0), None)
    assert "B: Not built, or out of date: length" in command("diff", tuned[1], tmp_path / "b").stderr
    with pytest.raises(UsageError, match="length is not up to date in"):
        diff(tuned[1], tmp_path / "b", "--step", "length")
    build(steps, tuned[0].parent / "in", tmp_path / "b")
    assert counts(diff(tuned[1], tmp_path / "b", "--step", "data_juicer_export")) == expected(
        tuned[1], tmp_path / "b", "length"
    )


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parents[2].glob("released/*.tar.xz")), ids=lambda p: p.name
)
def test_an_output_of_an_earlier_release(archive, tmp_path, monkeypatch):
    with tarfile.open(archive) as members:
        members.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "numbered")
    Path("in/private.zip").unlink()
    build("recipe.yaml", "in", "fresh")
    compared = [step for step in diff("out", "fresh")["steps"] if step["added"] is not None]
    assert len(compared) > 1 and compared[0]["removed"]
    for step in compared:
        assert counts(step) == expected("out", "fresh", step["step"])
