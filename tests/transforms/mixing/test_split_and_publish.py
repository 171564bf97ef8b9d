"""`split`, `select` and `publish`, and the steps that a built-in recipe runs only on request."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from dpk_assets import UsageError
from dpk_assets.recipe.loading import load_recipe
from tests.pipeline_kit import build, files_holding, rows, write_texts, write_zip
from tests.transforms.mixing.mixing_kit import TOKENIZER, mixing, write_prose

SPLIT = {"split": {"validation": 0.1, "test": 0.2}}


def run(folder, *steps, output="out", **keywords):
    return build({"steps": ["documents", *steps]}, folder / "in", folder / output, **keywords)


def sides(folder, output="out"):
    return {row["contents"]: row["split"] for row in rows(folder / output, "split").to_pylist()}


def test_new_data_new_names_and_a_larger_share_move_nobody_between_held_out_sets(tmp_path):
    write_prose(tmp_path / "in/one.jsonl", 2000, 5)
    summary = run(tmp_path, SPLIT)
    before = sides(tmp_path)
    assert 160 < summary["split"].stats["documents_validation"] < 240
    assert 340 < summary["split"].stats["documents_test"] < 460
    (tmp_path / "in/one.jsonl").rename(tmp_path / "in/renamed.jsonl")
    write_prose(tmp_path / "in/more.jsonl", 100, 5)
    run(tmp_path, SPLIT)
    assert before.items() < sides(tmp_path).items()
    run(tmp_path, {"split": {"validation": 0.3, "test": 0.2}})
    after = sides(tmp_path)
    assert {(old, after[text]) for text, old in before.items() if old != after[text]} == {
        ("train", "validation")
    }


def test_a_group_and_the_chunks_of_a_document_stay_together(tmp_path):
    write_prose(tmp_path / "in/one.jsonl", 600, 30, repo=[None, *range(29)])
    chunk = {"doc_chunk": {"tokenizer": TOKENIZER, "chunk_size_tokens": 16, "chunk_overlap_tokens": 0}}
    run(tmp_path, chunk, {"split": {"validation": 0.5, "by": "repo"}})
    found = {}
    for row in rows(tmp_path / "out", "split").to_pylist():
        found.setdefault((row["repo"], row["repo"] is None and row["dpk_position"]), set()).add(row["split"])
    assert {len(each) for each in found.values()} == {1}
    assert {min(each) for (repo, _), each in found.items() if repo is None} == {"train", "validation"}


def test_an_empty_split_is_named(tmp_path):
    write_prose(tmp_path / "in/one.jsonl", 3, 5)
    notes = run(tmp_path, {"split": {"validation": 1e-6}})["split"].stats["notes"]
    assert notes == [
        "3 train, 0 validation",
        "validation is empty: there are too few documents for its share.",
    ]


@pytest.mark.parametrize("step", ["megatron", "pack"])
def test_no_export_puts_held_out_documents_among_the_others(tmp_path, step):
    write_prose(tmp_path / "in/one.jsonl", 3, 5, split=["a user's own"])
    tokenization = {"tokenization": {"tokenizer": TOKENIZER}}
    assert not run(tmp_path, tokenization, step).errors
    with pytest.raises(UsageError, match=r"held-out documents among those to train on. `shuffle"):
        run(tmp_path, SPLIT, tokenization, step)


def parents(recipe, **options):
    return {step.name: step.parent for step in load_recipe(recipe, options).steps}


@pytest.mark.parametrize("recipe", ["code", "repos", "language", "web", "mix"])
def test_one_option_gives_a_built_in_recipe_a_validation_set(recipe):
    plain, held = parents(recipe), parents(recipe, **{"split.validation": 0.01})
    assert not {"split", "publish"} & plain.keys()
    assert held["tokenization"] == "split" and held["split"] == plain["tokenization"]
    assert "shuffle" in held and "megatron" not in held
    assert parents(recipe, **{"publish.name": "Ours"})["publish"] == plain["tokenization"]


def test_an_extending_recipe_asks_for_a_step_by_naming_it_and_its_own_steps_are_published():
    steps = [
        "publish",
        {"split": {"test": 0.1}},
        {"noop": {"before": "tokenization"}},
        {"pack": {"after": "noop"}},
    ]
    found = parents({"extends": "web", "steps": steps})
    assert (found["noop"], found["tokenization"], found["publish"]) == ("split", "noop", "noop")
    assert parents({"extends": "web", "steps": ["megatron"]})["megatron"] == "tokenization"


def test_select_keeps_drops_and_renames(tmp_path):
    write_prose(tmp_path / "in/one.jsonl", 2, 5, a=[1], b=[2], c=[3])
    run(
        tmp_path,
        SPLIT,
        {"select": {"keep": ["c"], "rename": {"contents": "text", "a": "b"}}},
        {"select": {"drop": ["c"]}},
    )
    table = rows(tmp_path / "out", "select")
    assert table.schema.names == ["c", "text", "b", "dpk_source", "dpk_position", "split"]
    assert (
        table["b"].to_pylist() == [1, 1] and table["text"] == rows(tmp_path / "out", "documents")["contents"]
    )
    assert "c" not in rows(tmp_path / "out", "select_2").schema.names
    for options, message in [
        ({"rename": {"a": "b"}}, "two columns would be called 'b'"),
        ({"keep": ["d"]}, "there is no column 'd'"),
        ({"drop": ["dpk_source"]}, "identifies documents"),
    ]:
        with pytest.raises(UsageError, match=message):
            run(tmp_path, {"select": options}, output="refused")


def test_the_export_has_even_files_the_chosen_columns_and_a_true_card(tmp_path):
    hostile = "<script>|[x](http://a)"
    write_prose(
        tmp_path / "a/one.jsonl", 1000, 50, license=["MIT", None, hostile, "MIT"], lang=["en"], private=["x"]
    )
    write_prose(tmp_path / "b/two.jsonl", 1000, 50, lang=["de", "en"])
    recipe = mixing(tmp_path, before=["ededup", SPLIT])
    recipe["steps"][-1] = {"publish": {"file_size": "100kB", "name": "Two sorts"}}
    build(recipe, None, tmp_path / "out")
    folder, table = tmp_path / "out/export/publish", rows(tmp_path / "out", "split")

    train = [*map(pq.read_table, sorted(folder.glob("data/train-*-of-00005.parquet")))]
    sizes = [sum(len(value or "") for row in part.to_pylist() for value in row.values()) for part in train]
    assert len(train) == 5 and max(sizes) < 1.02 * min(sizes)
    expected = table.filter(pa.compute.equal(table["split"], "train")).select(["contents", "lang", "license"])
    assert pa.concat_tables(train).to_pylist() == expected.to_pylist()

    _, header, body = (folder / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["language"] == ["en", "de"]
    assert [each["split"] for each in yaml.safe_load(header)["configs"][0]["data_files"]] == [
        "train",
        "test",
        "validation",
    ]
    assert "1,250 of the 2,000 documents have no known licence" in body
    assert "| MIT | 500 |" in body and "| ededup | 2,000 | 2,000 |" in body and "| b | 1,000 |" in body
    assert "<script>" not in body.replace("\\<", "") and "](http://" not in body
    assert files_holding(folder, tmp_path.name) == files_holding(folder, "private") == []

    build(recipe, None, tmp_path / "small", shard_size="50kB")
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        assert (
            file.read_bytes() == (tmp_path / "small/export/publish" / file.relative_to(folder)).read_bytes()
        )


def test_rows_without_text_are_published_with_their_own_columns(tmp_path):
    (tmp_path / "in").mkdir()
    chat = {"messages": [{"role": "user", "content": "Hi"}], "score": 1.5}
    (tmp_path / "in/chat.jsonl").write_text(json.dumps(chat))
    build("publish", tmp_path / "in", tmp_path / "out")
    assert pq.read_table(tmp_path / "out/export/publish/data").to_pylist() == [chat]


@pytest.mark.parametrize(
    ("base", "steps", "options", "export"),
    [
        ("web", ["noop", "shuffle"], {}, "shuffle"),
        ("web", ["noop"], {"split.test": 0.1}, "shuffle"),
        ("language", [{"noop": {"after": "tokenization"}}, "shuffle"], {}, "shuffle"),
        ("language", [{"noop": {"before": "megatron"}}], {"split.test": 0.1}, "shuffle"),
        ("language", [{"noop": {"before": "shuffle"}}], {}, "megatron"),
        ("language", [{"noop": {"after": "filter"}}, "publish"], {}, "publish"),
    ],
)
def test_an_export_that_waited_does_not_miss_the_users_step(base, steps, options, export):
    assert parents({"extends": base, "steps": steps}, **options)[export] == "noop"


def test_with_a_tokenization_of_ones_own_the_text_is_published_and_the_tokens_shuffled():
    recipe = {"extends": "web", "without": ["tokenization"], "steps": ["noop", "tokenization", "publish"]}
    found = parents(recipe, **{"split.test": 0.1})
    assert (found["publish"], found["shuffle"]) == ("noop", "tokenization")


def test_a_misspelt_condition_does_not_switch_a_step_off():
    with pytest.raises(UsageError, match="names no step, but 'nop'"):
        parents({"steps": ["documents", "noop", {"pii_redactor": {"when": "nop"}}]})


def test_a_second_split_trains_on_nothing_that_the_first_held_out(tmp_path):
    write_prose(tmp_path / "in/one.jsonl", 40, 5)
    run(tmp_path, {"split": {"validation": 0.5}}, {"split": {"test": 0.5, "seed": 1}})
    sides = (rows(tmp_path / "out", step)["split"].to_pylist() for step in ("split", "split_2"))
    assert {*zip(*sides, strict=True)} == {("validation",) * 2, ("train",) * 2, ("train", "test")}


@pytest.mark.parametrize("lengths", [[1000, 10, 10, 10, 10], [10, 10, 10, 10, 1000]])
def test_a_large_document_leaves_no_gap_among_the_files(tmp_path, lengths):
    write_texts(tmp_path / "in/one.jsonl", ["x" * length for length in lengths])
    run(tmp_path, {"publish": {"file_size": 300}})
    files = sorted((tmp_path / "out/export/publish/data").iterdir())
    assert [file.name for file in files] == [f"train-0000{number}-of-00004.parquet" for number in range(4)]
    assert [len(row["contents"]) for file in files for row in pq.read_table(file).to_pylist()] == lengths


@pytest.mark.parametrize("steps", [[], [{"select": {"keep": ["contents"]}}]])
def test_the_card_knows_licences_in_lists_and_those_that_a_step_dropped(tmp_path, steps):
    write_prose(tmp_path / "in/one.jsonl", 4, 5, license=[["MIT", "ISC"], ["MIT"], ["MIT"], []])
    notes = run(tmp_path, *steps, "publish")["publish"].stats.get("notes", [])
    card = (tmp_path / "out/export/publish/README.md").read_text()
    assert "1 of the 4 documents have no known licence" in card and "| MIT, ISC | 1 |" in card
    assert ("those of the step documents" in card) == ("lacks license" in str(notes)) == bool(steps)


def test_a_users_own_step_called_split_leaves_megatron_in_place():
    recipe = {"extends": "language", "steps": [{"noop": {"as": "split", "before": "tokenization"}}]}
    found = parents(recipe, **{"split.num_cpus": 2})
    assert "megatron" in found and "shuffle" not in found


def test_published_code_comes_with_its_notices(tmp_path):
    notice = "# Copyright 2020 The Lamp Authors\n# SPDX-License-Identifier: MIT\n"
    write_zip(tmp_path / "a/lamp.zip", {"lamp.py": f"{notice}\ndef light(): ...\n"})
    write_prose(tmp_path / "b/pages.jsonl", 2, 5)
    steps = [
        {"code2parquet": {"input": "a"}},
        "license_select",
        "header_cleanser",
        {"documents": {"input": "b"}},
        {"union": {"after": ["header_cleanser", "documents"]}},
        {"publish": {"columns": ["contents"]}},
    ]
    build({"inputs": {"a": None, "b": None}, "steps": steps}, tmp_path, tmp_path / "out")
    folder = tmp_path / "out/export/publish"
    assert files_holding(folder, "The Lamp Authors") == ["NOTICE.txt", "attribution.jsonl"]
    assert "Permission is hereby granted" in (folder / "NOTICE.txt").read_text()
    assert files_holding(folder, "pages.jsonl") == []
