import itertools
import re
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.transform_kit import apply
from transforms.shared.syllables import by_word
from transforms.text.doc_quality import COLUMNS, DocQuality


def measured(*texts):
    table = {"contents": pa.array(texts, pa.string())}
    return apply(DocQuality(), table).rows.select(list(COLUMNS)).to_pylist()


def plain_definitions(text):
    text = by_word(pa.array([text]))[0].as_py()
    words = text.split()
    if not words:
        return dict.fromkeys(COLUMNS, 0)
    size = len("".join(words))
    all_lines = [tuple(line.split()) for line in text.splitlines()]
    lines = [line for line in all_lines if line]
    paragraphs = [sum(run, ()) for filled, run in itertools.groupby(all_lines, bool) if filled]
    spellings = {"".join(filter(str.isalpha, word)).lower() for word in words}
    found = {
        "total_words": len(words),
        "total_chars": size,
        "stop_word_count": len(spellings & {"the", "be", "to", "of", "and", "that", "have", "with"}),
        "mean_word_len": size / len(words),
        "symbol_to_word_ratio": max(text.count("#"), len(re.findall(r"\.{3}|…+", text))) / len(words),
        "alphabet_word_ratio": sum(any(map(str.isalpha, word)) for word in words) / len(words),
        "bullet_point_ratio": sum(line[0][0] in "•‣⁃◦▪▫●○■□-*" for line in lines) / len(lines),
        "ellipsis_line_ratio": sum(line[-1].endswith(("...", "…")) for line in lines) / len(lines),
    }
    for name, blocks in {"line": lines, "paragraph": paragraphs}.items():
        repeats = [block for index, block in enumerate(blocks) if block in blocks[:index]]
        found[f"dup_{name}_ratio"] = len(repeats) / len(blocks)
        found[f"dup_{name}_char_ratio"] = sum(len("".join(block)) for block in repeats) / size
    for n in range(2, 11):
        grams = [tuple(words[start : start + n]) for start in range(len(words) - n + 1)]
        if n <= 4:
            top = [gram for gram, times in Counter(grams).most_common(1) if times > 1]
            name, starts = "top", [start for start, gram in enumerate(grams) if gram in top]
        else:
            name, starts = "dup", [start for start, gram in enumerate(grams) if gram in grams[:start]]
        covered = {index for start in starts for index in range(start, start + n)}
        found[f"{name}_{n}gram_char_ratio"] = sum(len(words[index]) for index in covered) / size
    return {f"docq_{name}": value for name, value in found.items()}


PIECES = st.sampled_from(
    [
        *("a ", "b ", "é ", "語", "🙂", "1", "\0", "The", "with", "OF,", "th", "e", "xwith"),
        *(" ", "\t", "\xa0", "\x1f", "\n", "\n\n", "\r\n", "\r", "\x0c", "\u2028", "\x85"),
        *("#", ".", "...", "…", "•", "-", "*"),
    ]
)
PHRASES = st.lists(st.lists(PIECES, max_size=14).map("".join), min_size=1, max_size=5)
REPETITIVE = PHRASES.flatmap(lambda phrases: st.lists(st.sampled_from(phrases), max_size=20)).map("".join)
FEW_WORDS = st.lists(st.sampled_from(["a", "bb", "a\n", "ccc\n\n"]), min_size=20, max_size=90).map(" ".join)


@settings(max_examples=300)
@given(st.lists(REPETITIVE | FEW_WORDS | st.text(), min_size=1, max_size=4))
def test_the_kernels_equal_the_plain_definitions(texts):
    assert measured(*texts) == [plain_definitions(text) for text in texts]


def test_a_worked_example():
    (found,) = measured("- The cat sat on the mat...\n\n- The cat sat on the mat...\n#1 and 42\n")
    assert found == pytest.approx(
        {
            "docq_total_words": 17,
            "docq_total_chars": 49,
            "docq_stop_word_count": 2,
            "docq_mean_word_len": 49 / 17,
            "docq_symbol_to_word_ratio": 2 / 17,
            "docq_alphabet_word_ratio": 13 / 17,
            "docq_bullet_point_ratio": 2 / 3,
            "docq_ellipsis_line_ratio": 2 / 3,
            "docq_dup_line_ratio": 1 / 3,
            "docq_dup_line_char_ratio": 21 / 49,
            "docq_dup_paragraph_ratio": 0,
            "docq_dup_paragraph_char_ratio": 0,
            "docq_top_2gram_char_ratio": 8 / 49,
            "docq_top_3gram_char_ratio": 14 / 49,
            "docq_top_4gram_char_ratio": 20 / 49,
            **{f"docq_dup_{n}gram_char_ratio": 21 / 49 for n in (5, 6, 7)},
            **{f"docq_dup_{n}gram_char_ratio": 0 for n in (8, 9, 10)},
        }
    )


def test_blank_lines_are_not_repetition():
    (found,) = measured("one\n\n\n \n\ntwo\r\n\r\n\r\nthree\n\n")
    assert {value for name, value in found.items() if "_dup_" in name} == {0}


def test_null_and_empty_texts_measure_zero():
    assert measured(None, "", " \n") == [dict.fromkeys(COLUMNS, 0)] * 3
