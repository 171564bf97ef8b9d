import random
import shutil
import sysconfig
from functools import wraps
from pathlib import Path

import pytest

from dpk_assets import UsageError
from tests.pipeline_kit import build, dataset, ledger, rows, write_texts
from tests.transforms.dedup.jaccard import removals, similarity
from transforms.dedup.fdedup import Fdedup


def dedup(tmp_path, texts, name="out", shard_size="64MB", **options):
    write_texts(tmp_path / "in" / "texts.jsonl", texts)
    options = {"fdedup": {"jaccard_similarity_threshold": 0.7, **options}}
    build("fdedup", tmp_path / "in", tmp_path / name, options=options, shard_size=shard_size)
    found = ledger(tmp_path / name, "fdedup").to_pylist()
    return {row["dpk_position"]: (row["kept_position"], row["value"]) for row in found}


def words(start, end):
    return " ".join(f"w{number}" for number in range(start, end))


def edited_sources():
    """Real source files, and copies of them with more and more lines replaced."""
    chance = random.Random(1)
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[:120]
    texts = [path.read_text("utf-8")[:3000] for path in paths]
    for _ in range(500):
        lines = chance.choice(texts).splitlines()
        for _ in range(chance.randint(0, 8)):
            lines[chance.randrange(len(lines))] = f"value = {chance.random()}"
        texts.append("\n".join(lines))
    chance.shuffle(texts)
    return texts


def test_agrees_with_brute_force_whatever_the_shard_size(tmp_path):
    texts = edited_sources()
    found, expected = dedup(tmp_path, texts), removals(texts, 0.7)

    assert len(expected) > 200
    assert len(found.items() & expected.items()) >= 0.99 * len(expected)
    for position, (kept, value) in found.items():
        assert kept < position and kept not in found
        assert value == similarity(texts[position], texts[kept]) >= 0.7
    dedup(tmp_path, texts, "split", shard_size="100KB")
    assert dataset(tmp_path / "split") == dataset(tmp_path / "out")


def templated(count, own_words):
    """Pages of one template, any two of which MinHash takes for alike. A quarter are edited copies."""
    chance, pages = random.Random(1), []
    for page in range(count):
        own = [f"p{page}-{number}" for number in range(chance.choice(own_words))]
        if pages and chance.random() < 0.25:
            shared = chance.choice(pages).split()[80:][: chance.randrange(len(own))]
            own[: len(shared)] = shared
        pages.append(" ".join([words(0, 80), *own]))
    return pages


@pytest.mark.parametrize("own_words", [[20], range(8, 40)], ids=["of one length", "of many"])
def test_pages_of_one_template_agree_with_brute_force_in_few_comparisons(tmp_path, monkeypatch, own_words):
    monkeypatch.setattr("transforms.dedup._near_duplicates.CROWD", 100)
    texts = templated(500, own_words)
    expected = removals(texts, 0.7)
    assert 50 < len(expected) < 450
    assert dedup(tmp_path, texts) == expected
    assert dedup(tmp_path, texts, max_comparisons=30).keys() == expected.keys()


def test_the_run_counts_the_documents_whose_search_was_cut_short(tmp_path):
    chance = random.Random(1)
    blocks = [words(start, start + 20) for start in range(0, 200, 20)]
    for name in "ab":
        write_texts(
            tmp_path / "in" / f"{name}.jsonl", [" ".join(chance.sample(blocks, 7)) for _ in range(60)]
        )

    def stats(limit):
        options = {"fdedup": {"max_comparisons": limit}}
        return build("fdedup", tmp_path / "in", tmp_path / "out", options=options)["fdedup"].stats

    limited, whole = stats(2), stats(1000)
    missed = whole["removed_by_reason"]["near_duplicate"] - sum(limited["removed_by_reason"].values())
    assert 0 < missed <= (count := limited["kept_at_max_comparisons"])
    assert [note.split()[0] for note in limited["notes"]] == [str(count)]
    assert whole.keys() == {"removed_by_reason"}


def test_a_removed_document_removes_no_other(tmp_path):
    chain = [words(0, 104), words(12, 116), words(24, 128)]
    assert dedup(tmp_path, chain) == {1: (0, 88 / 112)}


def test_the_earliest_match_is_named_not_the_closest(tmp_path):
    assert dedup(tmp_path, [words(0, 104), words(20, 124), words(15, 119)]) == {2: (0, 85 / 115)}


def test_a_similarity_of_exactly_the_threshold_removes(tmp_path):
    assert dedup(tmp_path, [words(0, 14), words(0, 11), words(0, 10)]) == {1: (0, 0.7)}


def test_short_texts_are_one_shingle_and_null_stays(tmp_path):
    texts = ["x = 1", "import os", "pass", "PASS\n", None, None, "x = 2"]
    assert dedup(tmp_path, texts) == {3: (2, 1.0)}


def test_a_long_chain_of_candidates_over_many_buckets(tmp_path):
    texts = [words(start, start + 44) for start in range(6000)]
    found = dedup(tmp_path, texts, shard_size="60KB")
    assert found == dedup(tmp_path, texts, "whole")
    assert abs(len(found) - len(removals(texts, 0.7))) <= 0.01 * len(found)


def test_shingles_of_characters(tmp_path):
    text = "".join(chr(0x100 + number) for number in range(100))
    texts = [text, text[:-1] + "."]
    assert dedup(tmp_path, texts) == {}
    assert dedup(tmp_path, texts, shingle_option="char") == {1: (0, 95 / 97)}


def test_other_modes_mark_or_keep_the_duplicates(tmp_path):
    texts = [words(0, 50), words(0, 51), "other"]
    assert dedup(tmp_path, texts, operation_mode="annotate") == {}
    assert rows(tmp_path / "out", "fdedup")["duplicate"].to_pylist() == ["", "d", ""]
    assert list(dedup(tmp_path, texts, operation_mode="filter_non_duplicates")) == [0, 2]


def test_a_threshold_that_minhash_cannot_serve_is_refused(tmp_path):
    with pytest.raises(UsageError, match="num_permutations"):
        dedup(tmp_path, ["a"], jaccard_similarity_threshold=0.01)


def test_only_groups_that_changed_are_read_again(tmp_path, monkeypatch):
    read, describe = [], Fdedup.describe

    def recording(self, batch, candidates):
        read.extend(batch["dpk_source"].to_pylist())
        return describe(self, batch, candidates)

    def update():
        """The inputs of the documents that were read, and of those removed with their matches."""
        build("fdedup", tmp_path / "in", tmp_path / "fresh")
        read.clear()
        build("fdedup", tmp_path / "in", tmp_path / "out")
        assert dataset(tmp_path / "out") == dataset(tmp_path / "fresh")
        shutil.rmtree(tmp_path / "fresh")
        removed = ledger(tmp_path / "out", "fdedup").to_pylist()
        return "".join(sorted(name[0] for name in read)), [
            r["dpk_source"][0] + r["kept_source"][0] for r in removed
        ]

    monkeypatch.setattr(Fdedup, "describe", wraps(describe)(recording))
    for name, start in {"b": 10, "c": 20, "x": 500, "y": 501}.items():
        write_texts(tmp_path / "in" / f"{name}.jsonl", [words(start, start + 104)])
    assert update() == ("bcxy", ["cb", "yx"])

    write_texts(tmp_path / "in" / "a.jsonl", [words(0, 104)])
    assert update() == ("abc", ["ba", "yx"])
    (tmp_path / "in" / "a.jsonl").unlink()
    assert update() == ("bc", ["cb", "yx"])
    write_texts(tmp_path / "in" / "x.jsonl", [words(502, 606)])
    assert update() == ("xy", ["cb", "yx"])
    for kind in ("decisions", "ties"):
        (tmp_path / "out" / "_meta" / "index" / "fdedup" / kind / "c.parquet").write_bytes(b"damaged")
        assert update() == ("bc", ["cb", "yx"])


@pytest.mark.parametrize(("step", "option"), [("ededup", "doc_id_column"), ("fdedup", "document_id_column")])
def test_an_option_that_does_nothing_is_named(tmp_path, step, option):
    write_texts(tmp_path / "in" / "texts.jsonl", ["text"])
    summary = build(step, tmp_path / "in", tmp_path / "out", options={step: {option: "id"}})
    assert [note.split()[0] for note in summary[step].stats["notes"]] == [f"`{option}`"]
