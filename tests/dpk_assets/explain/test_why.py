import hashlib
import re

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.dpk_assets.explain.explain_kit import (
    HOSTILE_NAME,
    MEMBERS,
    PLAIN,
    command,
    story,
    why,
    write_texts,
)
from tests.pipeline_kit import build, dpk, ledger, rows
from transforms.errors import UsageError

END_OF_TEXT = 50256


def titles(answer):
    return [document["title"] for document in answer["documents"]]


def test_a_kept_document_has_its_input_steps_and_values(code):
    told = story(code, "src/core.py")
    assert (told["fate"], told["address"]) == ("kept", "alpha.zip:1")
    assert told["sha256"] == hashlib.sha256((code.parent / "in/alpha.zip").read_bytes()).hexdigest()
    assert [(name, event["outcome"]) for name, event in told["steps"].items()] == [
        *((name, "passed") for name in ("code2parquet", "ededup", "fdedup", "code_quality", "filter")),
        ("tokenization", "passed"),
        ("megatron", "written"),
        ("pack", "written"),
    ]
    longest = max(map(len, MEMBERS["alpha.zip"]["src/core.py"].splitlines()))
    assert told["steps"]["code_quality"]["values"]["line_max"] == longest
    assert "tokens" not in told["steps"]["tokenization"]["values"]


def test_a_filtered_document_has_its_rule_and_value(code):
    told = story(code, "alpha.zip/bundle.js")
    assert (told["fate"], list(told["steps"])[-1]) == ("removed", "filter")
    removal = told["steps"]["filter"]["removal"]
    assert (removal["detail"], removal["measure"], removal["value"]) == ("line_max <= 100", "line_max", 311)
    assert "line_max is 311" in command("why", code, "alpha.zip/bundle.js").stdout


def test_a_near_duplicate_has_the_kept_document_the_similarity_and_a_diff(code):
    removal = story(code, "lib/core.py")["steps"]["fdedup"]["removal"]
    assert removal["value"] == ledger(code, "fdedup")["value"][0].as_py() < 1
    original = removal["duplicate_of"]
    assert (original["title"], original["same_text"]) == ("src/core.py", False)
    (change,) = original["difference"]["changes"]
    assert [change[side]["changed"] for side in ("kept", "removed")] == ["comput", "measur"]
    printed = command("why", code, "lib/core.py").stdout
    assert re.search(r"- +18  core_17 = compute\(17, 'core'\)\n +\+ +18  core_17 = measure\(17,", printed)


def test_a_duplicate_says_when_its_original_was_removed_too(code):
    original = story(code, "beta.zip/bundle.js")["steps"]["ededup"]["removal"]["duplicate_of"]
    assert (original["address"], original["same_text"], original["removed_by"]) == (
        "alpha.zip:4",
        True,
        "filter",
    )


def test_skipped_members_and_malformed_inputs_have_stories(code):
    assert story(code, "logo.png")["steps"]["code2parquet"]["removal"]["reason"] == "binary"
    for pattern in "broken.zip", "broken.zip:7":
        assert story(code, pattern)["steps"]["code2parquet"]["removal"]["reason"] == "malformed_input"


def test_every_place_holds_the_documents_tokens_and_leads_back_to_it(code):
    tokenized = rows(code, "tokenization").to_pylist()
    tokens = {(row["dpk_source"], row["dpk_position"]): [*row["tokens"], END_OF_TEXT] for row in tokenized}
    kept = [told for told in why(code, "*", "--limit", 100)["documents"] if told["fate"] == "kept"]
    assert len(kept) == len(tokens) > 15
    for told in kept:
        expected = tokens[told["source"], told["position"]]
        table, file, packed = (event["place"] for event in told["steps"][-3:])
        assert pq.read_table(code / table["file"])["tokens"][table["row"]].as_py() == expected[:-1]
        assert (
            np.fromfile(code / file["file"], "<u2")[file["offset"] :][: file["tokens"]].tolist() == expected
        )
        sequences = pq.read_table(code / packed["file"])["input_ids"].to_pylist()
        ids = np.concatenate(sequences[packed["row"] : packed["last_row"] + 1])[packed["offset"] :]
        assert ids[: packed["tokens"]].tolist() == expected and len(ids) - len(expected) < 64
    for told in kept[::4]:
        file = told["steps"][-2]["place"]
        for within in 0, file["tokens"] - 1:
            back = story(code, f"{file['file']}@{file['offset'] + within}")
            assert (back["address"], back["found_at"]["document_offset"]) == (told["address"], within)


def test_a_shards_name_stands_for_its_stretch_of_a_token_file(code):
    told = story(code, "gamma.bin@3")
    place = told["steps"]["megatron"]["place"]
    assert told["title"] == "main.py" and place["offset"] > 0
    assert (told["found_at"]["file"], told["found_at"]["offset"]) == (place["file"], place["offset"] + 3)
    with pytest.raises(UsageError, match=f"has {place['tokens']} tokens"):
        why(code, f"gamma.bin@{place['tokens']}")


def test_a_packed_sequence_leads_to_all_its_documents(code):
    sequences = pq.read_table(code / "pack")["documents"].to_pylist()
    number = max(range(len(sequences)), key=lambda at: (len(sequences[at]), at))
    found = why(code, f"pack@{number}", "--limit", 1)["documents"]
    assert len(found) > 1
    assert [
        (d["source"], d["position"], d["found_at"]["offset"], d["found_at"]["tokens"]) for d in found
    ] == [
        (piece["dpk_source"], piece["dpk_position"], piece["start"], piece["length"])
        for piece in sequences[number]
    ]
    assert (
        "of sequence 0 in pack/alpha.parquet" in command("why", code, f"{code}/pack/alpha.parquet@0").stdout
    )
    assert story(code, "alpha.bin:0")["title"] == story(code, "filter@0")["title"] == "src/core.py"


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("alpha.bin@99999999999999999999", r"has [\d,]+ tokens, counted from 0"),
        ("pack@9999", r"pack has \d+ rows"),
        ("alpha.parquet@0", "may be code2parquet/alpha.parquet or"),
        ("delta.bin@0", "no up-to-date token file"),
        ("[z-a]", "not a valid glob"),
        ("caf\udce9", "not UTF-8"),
    ],
)
def test_a_wrong_place_or_pattern_is_explained(code, pattern, message):
    with pytest.raises(UsageError, match=message):
        why(code, pattern)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("core.py", ["src/core.py", "lib/core.py"]),
        ("./src/", ["src/core.py", "src/test_core.py"]),
        ("_cor", ["src/test_core.py"]),
        ("*core.py", ["src/core.py", "src/test_core.py", "lib/core.py"]),
        ("beta.zip/**/core.p?", ["lib/core.py"]),
        ("part1[!0].py", ["many/part11.py"]),
        ("[id].py", ["[id].py"]),
        ("logo@2", ["logo@2"]),
        ("gamma.zip", ["LICENSE", "main.py"]),
        ("gamma.zip:2", ["main.py"]),
        ("*a.zip:3", ["LICENSE", "bundle.js"]),
        ("lib/core.py:18", ["lib/core.py"]),
        ("in/more/gamma.zip:2", ["main.py"]),
        ("{folder}/in/more/gamma.zip/main.py", ["main.py"]),
    ],
)
def test_patterns(code, pattern, expected, monkeypatch):
    monkeypatch.chdir(code.parent)
    assert titles(why(code, pattern.format(folder=code.parent))) == expected


def test_a_glob_means_the_same_from_inside_the_input_folder(code, monkeypatch):
    monkeypatch.chdir(code.parent / "in" / "more")
    assert titles(why(code, "*.js")) == ["bundle.js", "bundle.js"]
    assert titles(why(code, "./gamma.zip:2")) == ["main.py"]


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("bundel.js", "Did you mean bundle.js?"),
        ("license", "Did you mean LICENSE?"),
        ("notes.docx", "notes.docx was passed over"),
        ("nothing-like-it", "It may be in broken.zip, which is malformed"),
        ("gamma.zip:3", "the last of more/gamma.zip is number 2"),
        ("gamma.zip:0", "Records count from 1"),
    ],
)
def test_no_match_gets_a_hint(code, pattern, hint):
    result = command("why", code, pattern)
    assert (result.return_value, result.stdout) == (1, "")
    assert hint in result.stderr


def test_too_many_matches_are_counted_as_in_the_ledger(code):
    answer = why(code, "*", "--limit", 3)
    assert (answer["matches"], len(answer["documents"])) == (sum(map(len, MEMBERS.values())) + 1, 3)
    assert {(tally["step"], tally["reason"]): tally["documents"] for tally in answer["removed"]} == {
        (folder.name, count["values"]): count["counts"]
        for folder in (code / "_removed").iterdir()
        for count in ledger(code, folder.name)["reason"].value_counts().to_pylist()
    }
    assert why(code, "LICENSE", "--limit", 1)["removed"] == [
        {"step": "ededup", "reason": "duplicate", "documents": 2}
    ]
    result = command("why", code, "*.py")
    assert "src/core.py (alpha.zip:1)  kept" in result.stdout and "--limit" in result.stderr
    assert "1 path" in why(code, "core.py")["hints"][0]


def test_documents_cannot_command_the_terminal(code):
    printed = command("why", code, "onerror", color=True).stdout
    assert "\x1b[1m" in printed
    plain = re.sub(r"\x1b\[\d+m", "", printed)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", plain)
    assert r"alert(2)>\x1b[31m.py" in plain and r"[bold]\x1b[2J\x1b]0;title\x07\x9b\u202e" in plain
    assert command("why", code, "onerror", "--json").stdout.isascii()
    assert story(code, "onerror")["title"] == HOSTILE_NAME


def test_lines_are_found_in_any_part_and_row_group_of_a_split_input(tmp_path):
    write_texts(tmp_path / "in/big.jsonl", [f"line {n}" if n % 1000 else "no" for n in range(1, 100_001)])
    build(PLAIN, tmp_path / "in", tmp_path / "out", shard_size="1.1MB")
    files = list((tmp_path / "out/length").iterdir())
    assert len(files) > 1 and pq.ParquetFile(files[0]).num_row_groups > 1
    for line in 1, 32_769, 49_999, 51_001, 99_999:
        told = story(tmp_path / "out", f"big.jsonl:{line}")
        place = told["steps"]["length"]["place"]
        assert told["excerpt"] == f"line {line}"
        assert (
            pq.read_table(tmp_path / "out" / place["file"])["contents"][place["row"]].as_py()
            == f"line {line}"
        )
        assert story(tmp_path / "out", f"{place['file']}@{place['row']}")["position"] == line - 1
    removal = story(tmp_path / "out", "big.jsonl:80000")["steps"]["ededup"]["removal"]
    assert removal["duplicate_of"]["address"] == "big.jsonl:1000"


def test_branches_rewrites_and_exports(tmp_path):
    write_texts(tmp_path / "in/a.jsonl", ["mail me@example.com now", "short"])
    steps = [
        "documents",
        "clean_email_mapper",
        {"text_length_filter": {"min_len": 8, "as": "strict"}},
        {"text_length_filter": {"min_len": 1, "as": "lax", "after": "documents"}},
        "data_juicer_export",
    ]
    build({"steps": steps}, tmp_path / "in", tmp_path / "out")
    first, second = (story(tmp_path / "out", f"a.jsonl:{line}") for line in (1, 2))
    assert [told["steps"]["clean_email_mapper"]["changed_text"] for told in (first, second)] == [True, False]
    assert (second["fate"], second["steps"]["strict"]["outcome"]) == ("kept", "removed")
    assert second["steps"]["data_juicer_export"]["place"]["file"] == "export/data_juicer_export/"


@pytest.mark.slow
def test_exit_codes(code, tmp_path):
    assert [dpk("why", code, pattern).returncode for pattern in ("main.py", "absent")] == [0, 1]
    for arguments in ["why", tmp_path, "x"], ["report", tmp_path / "absent"]:
        result = dpk(*arguments)
        assert result.returncode == 2 and "is not an output of dpk-assets" in result.stderr
    assert not list(tmp_path.iterdir())
