"""The mappers that cut words, sentences, tables, HTML and LaTeX."""

import re
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data_juicer_kit import mapped, operator
from tests.transform_kit import apply
from tests.transforms.text import mapper_cases as cases
from transforms.shared.characters import special_characters


@pytest.mark.parametrize(("name", "options", "text", "result"), cases.AGREED + cases.MENDED)
def test_a_text_gives_its_result_wherever_it_stands(name, options, text, result):
    if name == "chinese_convert_mapper":
        pytest.importorskip("opencc")
    texts = pa.chunked_array([pa.array(["cut off", text, None, "", text])[1:]])
    found = [each for each in mapped(name, texts, **options) if each]
    assert found == [result or text] * 2


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text("ab é.(1\n\t😊", max_size=25), min_size=1, max_size=4), st.integers(1, 3))
def test_words_go_as_the_plain_definition_says(texts, least):
    def fits(word):
        return least <= len(word) <= 3 or least <= len(word.strip(special_characters())) <= 3

    def is_clean(word):
        return not re.search(r"ab|\.é", word.strip(special_characters()))

    for name, options, stays in (
        (cases.LONG, {"min_len": least, "max_len": 3}, fits),
        (cases.SUBSTRINGS, {"substrings": ["ab", ".é"]}, is_clean),
    ):
        for text, result in zip(texts, mapped(name, texts, **options), strict=True):
            assert result.split() == [*filter(stays, text.split())]
            assert result == text or not all(map(stays, text.split()))


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [(cases.HEADER, "Only prose", "no_heading"), (cases.HTML, "<div>" * 20_000, "too_deep")],
    ids=["latex", "html"],
)
def test_a_text_that_cannot_be_mapped_goes_to_the_ledger(name, text, reason):
    applied = apply(operator(name), {"contents": [text, "\\section{A}"]})
    assert applied.rows["contents"].to_pylist() == ["\\section{A}"]
    assert applied.ledger.select(["reason", "bytes"]).to_pylist() == [{"reason": reason, "bytes": len(text)}]


def test_macros_that_double_at_each_level_stay_within_the_limit():
    names = [f"\\m{'x' * level}" for level in range(40)]
    text = "\\def\\m{1}" + "".join(f"\\def{new}{{{old}{old}}}" for old, new in pairwise(names))
    assert mapped(cases.MACROS, [f"{text}{names[-1]} {names[3]}"]) == [f"{text}{names[-1]} 11111111"]
