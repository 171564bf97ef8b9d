import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.transform_kit import apply
from tests.transforms.text.prose import ENGLISH
from transforms.errors import UsageError
from transforms.text.readability import COUNTED, Readability

# What Data Prep Kit 1.1.8 gives for ENGLISH.
RECORDED = {
    "mcalpine_eflaw": 32.7,
    "automated_readability_index": 9.2,
    "coleman_liau_index": 5.98,
    "reading_time": 4.13,
    "flesch_ease": 81.97,
    "flesch_kincaid": 7.5,
    "gunning_fog": 10.36,
    "smog_index": 7.8,
    "dale_chall_readability_score": 7.29,
    "difficult_words": 4,
    "linsear_write_formula": 12.166666666666666,
    "text_standard": 8,
    "spache_readability": 4.58,
}


def scores(texts, names):
    return apply(Readability(score_list=names), {"contents": texts}).rows.select(names).to_pylist()


def test_every_score_is_data_prep_kits():
    pytest.importorskip("textstat")
    expected = {f"{name}_textstat": value for name, value in RECORDED.items()}
    assert scores([ENGLISH, None], list(expected)) == [expected, dict.fromkeys(expected)]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.lists(st.sampled_from([*"aé7_ .!?-'\n\xa0字\u0301", "the ", "word "]), max_size=40), min_size=1
    )
)
def test_the_kernel_follows_the_definition(pieces):
    def words(text):
        return re.sub(r"[^\w\s]", "", text).split()

    texts = ["".join(each) for each in pieces]
    for text, row in zip(texts, scores(texts, COUNTED), strict=True):
        sentences = max(1, sum(len(words(part)) > 2 for part in re.split("[.!?]", text)))
        eflaw = sum(1 + (len(word) <= 3) for word in words(text)) / sentences
        assert row["mcalpine_eflaw_textstat"] == pytest.approx(eflaw, abs=0.051)
        assert row["reading_time_textstat"] == pytest.approx(len("".join(text.split())) * 0.01469, abs=0.0051)


def test_only_scores_from_dictionaries_need_the_extra(monkeypatch):
    monkeypatch.setattr("transforms.text.readability.find_spec", lambda name: None)
    assert "textstat" not in Readability(score_list=COUNTED).state()
    with pytest.raises(UsageError, match=r"smog_index_textstat needs textstat.*\[readability\]"):
        Readability(score_list="smog_index_textstat").state()
