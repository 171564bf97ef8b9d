"""What every step that removes duplicates takes for the same text, and what it does not."""

import random
from unicodedata import normalize

import pytest

from tests.pipeline_kit import build, ledger, write_texts
from tests.transforms.text.prose import UNSPACED

STEPS = [
    ("ededup", {}),
    ("fdedup", {}),
    ("fdedup", {"shingle_option": "char"}),
    ("document_deduplicator", {}),
    ("document_deduplicator", {"lowercase": True, "ignore_non_character": True, "keep_hashes": True}),
    ("document_simhash_deduplicator", {}),
    ("document_simhash_deduplicator", {"ignore_pattern": r"\p{P}", "keep_hashes": True}),
    ("document_simhash_deduplicator", {"tokenization": "punctuation"}),
]


def copies(tmp_path, name, options, texts):
    write_texts(tmp_path / "in" / "a.jsonl", texts)
    build(name, tmp_path / "in", tmp_path / "out", options={name: options})
    return {row["dpk_position"]: row["kept_position"] for row in ledger(tmp_path / "out", name).to_pylist()}


@pytest.mark.parametrize(("name", "options"), [*STEPS, ("ededup", {"key": "loose"})])
def test_canonically_equal_texts_are_copies(tmp_path, name, options):
    texts = ["Chợ nổi họp từ sáng sớm trên khúc sông rộng", "한국어 문장입니다", "がっこうでパンを"]
    texts += [normalize("NFD", text) for text in texts]
    assert copies(tmp_path, name, options, [*texts, "x²", "x2"]) == {3: 0, 4: 1, 5: 2}


@pytest.mark.parametrize(("name", "options"), STEPS)
def test_unrelated_short_texts_are_no_copies(tmp_path, name, options):
    texts = [
        "A red barn",
        "Two dogs",
        "1999",
        "2021",
        ":-)",
        "?!",
        "",
        None,
        None,
        "今天下雨。",
        "我们吃饭。",
    ]
    assert copies(tmp_path, name, options, [*texts, "Two dogs"]) == {len(texts): 1}


def test_texts_of_two_windows_do_not_drift_together(tmp_path):
    pick = random.Random(0).choices
    texts = [" ".join(f"w{number}" for number in pick(range(10**6), k=7)) for _ in range(2000)]
    assert copies(tmp_path, "document_simhash_deduplicator", {"hamming_distance": 8}, texts) == {}


@pytest.mark.parametrize("name", ["fdedup", "document_simhash_deduplicator"])
def test_near_copies_without_spaces_are_found(tmp_path, name):
    texts = [*UNSPACED.values(), *(text[:-2] for text in UNSPACED.values())]
    options = {} if name == "fdedup" else {"hamming_distance": 8}
    assert copies(tmp_path, name, options, texts) == {3: 0, 4: 1, 5: 2}
