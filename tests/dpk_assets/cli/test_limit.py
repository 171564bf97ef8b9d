"""`dpk run --limit N`."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpk_assets import UsageError
from tests.dpk_assets.explain.explain_kit import command
from tests.pipeline_kit import build, dataset, rows, write_texts, write_zip
from tests.transforms.mixing.mixing_kit import mixing, write_prose


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trial(recipe, limit, input="in"):
    return build(recipe, input, "out", limit=limit)


@pytest.mark.slow
def test_a_trial_and_the_full_output_never_share_a_folder():
    write_texts("in/a.jsonl", [f"text {n}" for n in range(50)])
    build("ededup", "in", "out")
    before = dataset("out")
    command("run", "ededup", "-i", "in", "-o", "out", "--limit", 5, "--workers", 1)
    assert len(rows("out.trial", "ededup")) == 5 and dataset("out") == before
    with pytest.raises(UsageError, match="belongs to the pipeline 'ededup_trial'"):
        build("ededup", "in", "out.trial")


def test_it_spreads_over_the_files_and_follows_the_limit():
    for number in range(40):
        write_zip(f"in/{number}.zip", {f"{n}.py": f"x = {number}, {n}" for n in range(5)} | {"a.png": b"\0"})
    for limit, files, documents in [(10, 10, 10), (80, 40, 80), (1000, 40, 200), (3, 3, 3)]:
        assert not trial("code2parquet", limit).errors
        sources = rows("out.trial", "code2parquet")["dpk_source"].to_pylist()
        assert (len(set(sources)), len(sources)) == (files, documents)


def test_only_the_start_of_a_large_file_is_looked_at(monkeypatch):
    monkeypatch.setattr("resources.inputs.trial.HEAD_BYTES", 10_000)
    write_prose("in/large.jsonl", 2000, 20)
    with Path("in/large.jsonl").open("a") as file:
        file.write('{"contents": "last", "late_column": 1}\n')
    assert not trial("documents", 7).errors
    table = rows("out.trial", "documents")
    assert table["dpk_position"].to_pylist() == [*range(7)] and "late_column" not in table.schema.names


def test_a_mix_keeps_its_weights_but_not_its_budget(tmp_path):
    write_prose("a/a.jsonl", 100, 20)
    write_prose("b/b.jsonl", 100, 20)
    summary = trial(
        mixing(tmp_path, {"mix": {"weights": {"a": 1, "b": 1}, "tokens": "2B"}}, "shuffle"), 50, None
    )
    assert summary["union"].rows_out == 100 and 0 < summary["shuffle"].rows_out <= 100


def test_its_card_says_that_it_is_a_trial():
    write_texts("in/a.jsonl", ["text"])
    trial("publish", 1)
    assert "# A trial sample of Dataset" in Path("out.trial/export/publish/README.md").read_text()


def test_an_export_to_a_place_of_its_own_is_not_overwritten(tmp_path):
    write_texts("in/a.jsonl", ["text"], "text")
    with pytest.raises(UsageError, match="A trial would overwrite"):
        build({"dataset_path": "in", "export_path": "result/kept.jsonl", "process": []}, limit=1)


def test_a_glob_reads_neither_the_trial_nor_the_full_output(tmp_path):
    pq.write_table(pa.table({"contents": ["one", "two"]}), tmp_path / "own.parquet")
    for limit in (9, None, 9):
        summary = build({"steps": ["documents"]}, tmp_path / "**/*.parquet", tmp_path / "all", limit=limit)
        assert summary["documents"].rows_out == 2
