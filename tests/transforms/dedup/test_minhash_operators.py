"""Data-Juicer's names for `fdedup`."""

import pytest

from tests.data_juicer_kit import operator
from tests.pipeline_kit import build, ledger, write_texts
from tests.transform_kit import conformance

TEXT = "Élan, said the fox; then it ran, far away: over hills, through woods, and home. The end"
COPIES = [TEXT, TEXT.upper(), TEXT.replace(",", ""), TEXT.replace(" ", ""), "Short", "Other", "?!", "..."]


def removed(tmp_path, options):
    write_texts(tmp_path / "in.jsonl", COPIES)
    build(
        {"steps": ["documents", {"ray_bts_minhash_deduplicator": options}]},
        tmp_path / "in.jsonl",
        tmp_path / "out",
    )
    return ledger(tmp_path / "out", "ray_bts_minhash_deduplicator")["dpk_position"].to_pylist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1]),
        ({"lowercase": False, "ignore_pattern": r"\p{P}"}, [2]),
        ({"tokenization": "character", "window_size": 3}, [1, 2]),
        ({"tokenization": "punctuation", "window_size": 1, "jaccard_threshold": 0.9}, [1]),
    ],
)
def test_what_counts_as_a_copy(tmp_path, options, expected):
    assert removed(tmp_path, options) == expected


def test_sentencepiece(tmp_path):
    pytest.importorskip("sentencepiece")
    model = str(conformance("data-juicer/standins/en.sp.model"))
    assert removed(
        tmp_path, {"tokenization": "sentencepiece", "tokenizer_model": model, "jaccard_threshold": 0.9}
    ) == [1]


def test_bands_stand_for_a_threshold_unless_one_is_given():
    bands = {"num_bands": 20, "num_rows_per_band": 5}
    assert operator("document_minhash_deduplicator", **bands).jaccard_similarity_threshold == 0.509
    given = operator("document_minhash_deduplicator", **bands, jaccard_threshold=0.8)
    assert given.jaccard_similarity_threshold == 0.8
