"""`megatron` and `pack` as steps of a recipe."""

from dataclasses import replace
from pathlib import Path

import pytest

from dpk_assets.recipe.bound import bind
from dpk_assets.run import prepared
from tests.dpk_assets.explain.explain_kit import story
from tests.pipeline_kit import InProcess, build, write_texts
from tests.transforms.tokens.export_kit import model, prefixes, recipe
from transforms.tokens.megatron import Megatron


@pytest.fixture
def run(tmp_path):
    """Builds, and gives each pair's name and time. 2,000 documents of 40 letters fill a pair."""
    steps = recipe(
        model(tmp_path / "model"), {"megatron": {"sequence_length": 32}}, {"pack": {"after": "tokenization"}}
    )

    def run(output="my out"):
        summary, output = build(steps, tmp_path / "in", tmp_path / output), tmp_path / output
        for name in ("megatron", "pack"):
            stats = summary[name].stats
            assert stats["tokens_in"] == stats["tokens_out"] == summary["tokenization"].stats["num_tokens"]
        files = sorted(output.rglob("*.bin"))
        assert files == sorted(Path(f"{prefix}.bin") for prefix in prefixes(output))
        assert sum(file.stat().st_size for file in files) == 2 * (stats["tokens_in"] + stats["eod_tokens"])
        return {file.stem: file.stat().st_mtime_ns for file in files}

    return run


def test_only_the_pairs_whose_tokens_changed_are_written_and_renamed(tmp_path, run):
    write_texts(tmp_path / "in/a.jsonl", ["a" * 40] * 3000)
    write_texts(tmp_path / "in/b.jsonl", ["b" * 40] * 2000)
    a, b = (first := run()).items()
    assert run() == first

    write_texts(tmp_path / "in/b.jsonl", ["c" * 40] * 2000)
    kept, edited = run().items()
    assert kept == a and edited[0] != b[0]

    write_texts(tmp_path / "in/small.jsonl", ["s"])
    write_texts(tmp_path / "in/empty.jsonl", [""])
    kept, joined = run().items()
    assert kept == a and "_and_1_more." in joined[0]
    assert run("fresh").keys() == {kept[0], joined[0]}

    (tmp_path / "in/small.jsonl").unlink()
    assert list(run()) == [a[0], edited[0]]


def test_a_damaged_pair_is_written_again(tmp_path, run):
    write_texts(tmp_path / "in/a.jsonl", ["a" * 40] * 2000)
    write_texts(tmp_path / "in/b.jsonl", ["b" * 40] * 2000)
    (a, written), (b, _) = run().items()
    file = tmp_path / f"my out/export/megatron/{b}.bin"
    right = file.read_bytes()
    file.write_bytes(bytes(len(right)))
    assert run()[a] == written and file.read_bytes() == right
    file.with_suffix(".idx").unlink()
    assert "megatron" not in story(tmp_path / "my out", "b.jsonl:1")["steps"]


def test_a_failed_run_leaves_no_pair_behind(tmp_path, run, monkeypatch):
    write_texts(tmp_path / "in/a.jsonl", ["one"])
    run()
    write_texts(tmp_path / "in/a.jsonl", ["two"])
    with monkeypatch.context() as patch, pytest.raises(Exception, match="ZeroDivisionError"):
        patch.setattr(Megatron, "listings", lambda *_: 1 / 0)
        run()
    write_texts(tmp_path / "in/a.jsonl", ["three"])
    assert len(run()) == 1


def test_shards_done_one_by_one_are_paired_after_the_last(tmp_path):
    steps = recipe(model(tmp_path / "model"), "megatron")
    for name in "ab":
        write_texts(tmp_path / f"in/{name}.jsonl", [name])
    build(steps, tmp_path / "in", tmp_path / "out", until="tokenization")
    binding = replace(bind(steps, tmp_path / "in", tmp_path / "out"), runtime=InProcess())
    with prepared(binding, None, writer=True) as (session, found):
        for shard, sizes in ("a", []), ("b", [8]):
            assert not session.run(found[-1].nodes[0], {shard})
            assert [file.stat().st_size for file in tmp_path.rglob("*.bin")] == sizes
