"""No script is at a disadvantage: not for its letters, its want of spaces or its Unicode form."""

import random
import sys
import unicodedata

import numpy as np
import pyarrow as pa
import pytest

from tests.data_juicer_kit import measured
from tests.transforms.text.prose import UNSPACED
from transforms.shared import canonical as composing
from transforms.shared import syllables as cutting
from transforms.shared.canonical import canonical
from transforms.shared.syllables import by_syllable, by_word


def test_letters_and_vowel_signs_are_letters():
    words = ["kırmızı", "søster", "ファッション", "一上士", "Где", "هذه", "πρωί", "हिन्दी", "বাংলা", "ที่นี่"]
    assert set(measured("special_characters_filter", words, "special_char_ratio")) == {0}
    assert set(measured("alphanumeric_filter", words, "alnum_ratio")) == {1}
    assert measured("alphanumeric_filter", ["❤\ufe0f", "a\u0336\u0337\u0338"], "alnum_ratio") == [0, 0.25]


@pytest.mark.parametrize(
    ("text", "syllables", "words"),
    [
        ("2021年，用Python写程序。", "2021 年 ， 用 Python 写 程 序 。", "2021年， 用 Python 写程 序。"),
        ("きょうはコーヒー", "きょ う は コー ヒー", "きょうは コーヒー"),
        ("ไปเที่ยวทะเล", "ไป เที่ ย ว ทะ เล", "ไปเที่ย วทะเล"),
        ("ខ្មែរ", "ខ្មែ រ", "ខ្មែរ"),
        ("བོད་ཡིག", "བོད ་ ཡིག", "བོད་ཡིག"),
        ("ሰላም፡ዓለም", "ሰላም፡ ዓለም", "ሰላም፡ ዓለም"),
        ("It’s 한국어, हिन्दी 🙂\n", "It’s 한국어, हिन्दी 🙂\n", "It’s 한국어, हिन्दी 🙂\n"),
    ],
)
def test_where_spaces_go(text, syllables, words):
    texts = pa.chunked_array([["cut off", "plain text"], [None, text, ""]])[1:]
    assert by_syllable(texts).to_pylist() == ["plain text", None, syllables, ""]
    assert by_word(texts).to_pylist() == ["plain text", None, words, ""]


def test_every_syllable_is_noticed_and_nothing_but_spaces_is_added():
    texts = [f"a{chr(point)}1" for point in np.flatnonzero(cutting._kinds() & cutting.OPENS)]
    assert by_syllable(pa.array(texts)).to_pylist() == [" ".join(text) for text in texts]


@pytest.mark.parametrize("text", UNSPACED.values(), ids=UNSPACED)
def test_words_and_their_repetition_are_measured(text):
    assert 40 < measured("words_num_filter", [text], "num_words")[0] < 90
    assert measured("words_num_filter", [text[:4]], "num_words")[0] <= 2
    prose, spam = measured("word_repetition_filter", [text, text[:9] * 30], "word_rep_ratio")
    assert prose == 0 and spam > 0.9


def test_canonical_form_is_pythons():
    characters = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    composed = [each for each in characters if not unicodedata.is_normalized("NFD", each)]
    marks = [*filter(unicodedata.combining, characters)]
    texts = composed + [unicodedata.normalize("NFD", each) for each in composed]
    texts += [text for mark in marks for text in (f"x\U0001d16d{mark}", f"x{mark}\u05b0")]
    pieces = [*"aeéệκкかカ한하कডেொெ \u0301\u0323\u0327\u093c\u094d\u09be\u0bbe\u3099\u1112\u1161\u11ab"]
    pick = random.Random(0).choices
    texts += ["".join(pick(pieces, k=4)) for _ in range(20_000)]
    assert canonical(pa.array(texts)).to_pylist() == [unicodedata.normalize("NFC", text) for text in texts]


def test_every_character_that_matters_is_a_suspect():
    points = np.flatnonzero(composing._table() & ~np.uint16(composing.TAKES_MORE))
    assert composing._suspects(*composing.text_buffers(pa.array(map(chr, points)))).all()


def test_normal_text_is_not_copied():
    texts = pa.array(["plain", None, "“Việt” é", "Где", "हिन्दी", "বাংলা", "தமிழா", "한국어", *UNSPACED.values()])
    assert canonical(texts) is texts
