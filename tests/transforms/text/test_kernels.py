"""The compiled kernels equal their plain definitions."""

import hashlib
import math
import re
import string
import sys
from collections import Counter
from itertools import combinations
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pytest
import regex
from hypothesis import example, given
from hypothesis import strategies as st

from tests.data_juicer_kit import mapped, measured, operator
from transforms.dedup._simhash import link_near
from transforms.shared import characters, scanning
from transforms.shared.syllables import by_syllable, by_word
from transforms.text import _repetition
from transforms.text._words import WordSet

AWKWARD = "ab AB\n\t\r.,1\0\x0b\x1c\x1f\x85\xa0éİΣσςГ一\u2028\u200b😀𐐀"
TEXT = st.one_of(
    st.text(AWKWARD, max_size=60),
    st.text(max_size=30),
    st.lists(st.sampled_from(["a ", "B ", "a. ", "(b)\n", "ΑΣ ", "ας ", "a.b\t", "- "]), max_size=60).map(
        "".join
    ),
)
TEXTS = st.lists(st.none() | TEXT, min_size=1, max_size=5)
EVERY_CHARACTER = [chr(point) for point in range(sys.maxunicode + 1)]


def share(part, whole):
    return part / whole if whole else 0.0


def spaced(text, cut=by_word):
    return cut(pa.array([text]))[0].as_py()


def words(text, lower=True):
    parts = re.split("[ \t\n]", text)
    trimmed = ((part.lower() if lower else part).strip(characters.special_characters()) for part in parts)
    return [word for word in trimmed if word]


def windows(items, width):
    return [tuple(items[at : at + width]) for at in range(len(items) - width + 1)]


def character_repetition(text, width):
    counts = Counter(windows(text, width))
    repeated = sorted((count for count in counts.values() if count > 1), reverse=True)
    return share(sum(repeated[: math.isqrt(len(counts))]), counts.total())


def word_repetition(text, width):
    counts = Counter(windows(words(spaced(text)), width))
    return share(sum(count for count in counts.values() if count > 1), counts.total())


DEFINITIONS = {
    ("alphanumeric_filter", "alnum_ratio"): lambda text: share(
        sum(each.isalnum() or characters.is_script_mark()[ord(each)] for each in text), len(text)
    ),
    ("special_characters_filter", "special_char_ratio"): lambda text: share(
        sum(map(characters.special_characters().__contains__, text)), len(text)
    ),
    ("words_num_filter", "num_words"): lambda text: len(words(spaced(text), lower=False)),
    ("text_length_filter", "text_len"): len,
    ("average_line_length_filter", "avg_line_length"): lambda text: share(len(text), len(text.splitlines())),
    ("maximum_line_length_filter", "max_line_length"): lambda text: max(
        map(len, text.splitlines()), default=0
    ),
}


def test_tables_follow_python():
    assert characters.is_alphanumeric().tolist() == [*map(str.isalnum, EVERY_CHARACTER)]
    assert characters.is_letter().tolist() == [*map(str.isalpha, EVERY_CHARACTER)]
    assert characters.lower_case().tolist() == [ord(each.lower()[0]) for each in EVERY_CHARACTER]
    assert [each for each in EVERY_CHARACTER if len(each.lower()) > 1] == ["İ"]
    assert characters.whitespace() == "".join(filter(str.isspace, EVERY_CHARACTER))


@pytest.mark.parametrize(("name", "statistic"), DEFINITIONS)
@given(TEXTS)
@example(["a\r\n\r\nbc\r", "\r", "\n"])
def test_counts(name, statistic, texts):
    assert measured(name, texts, statistic) == [DEFINITIONS[name, statistic](text or "") for text in texts]


@given(TEXTS, st.integers(1, 6))
def test_repetition(texts, width):
    found = measured("character_repetition_filter", texts, "char_rep_ratio", rep_len=width)
    assert found == [character_repetition(text or "", width) for text in texts]
    found = measured("word_repetition_filter", texts, "word_rep_ratio", rep_len=width)
    assert found == [word_repetition(text or "", width) for text in texts]


@pytest.mark.parametrize("sorted_from", [2, 50_000, _repetition.LONG_TEXT_WINDOWS])
def test_long_texts_in_several_slices_and_chunks(monkeypatch, sorted_from):
    monkeypatch.setattr(_repetition, "LONG_TEXT_WINDOWS", sorted_from)
    random = np.random.default_rng(0)
    sizes = [0, 40_000, 3, 0, 150_000, 70_000, *[900] * 100]
    texts = ["".join(random.choice([*"abÉΣ  \n."], size)) for size in sizes]
    assert sum(sizes) > 5 * scanning.SLICE_BYTES
    column = pa.chunked_array([["skipped", *texts[:3]], texts[3:]])[1:]
    found = measured("character_repetition_filter", column, "char_rep_ratio", rep_len=7)
    assert found == [character_repetition(text, 7) for text in texts]
    found = measured("word_repetition_filter", column, "word_rep_ratio", rep_len=2)
    assert found == [word_repetition(text, 2) for text in texts]


@given(
    st.lists(TEXT, min_size=1, max_size=4),
    st.sets(st.text(AWKWARD, max_size=3) | st.sampled_from(["a.b", "ας", "b", "a b", "b a a"])),
)
def test_flagged_words(texts, entries):
    found, total = WordSet(entries, " \t\n").count(pa.array(texts))
    phrases = [tuple(words(entry)) for entry in entries]
    for text, count in zip(texts, found, strict=True):
        starts = [
            (at, run)
            for run in phrases
            for at, each in enumerate(windows(words(text), len(run)))
            if each == run
        ]
        assert count == len({at + step for at, run in starts for step in range(len(run))})
    assert total.tolist() == [len(words(text)) for text in texts]


@given(TEXTS)
def test_whitespace_normalization(texts):
    spaces = re.compile("[\t\x84\xa0\u2000-\u200b\u202f\u205f\u3000\ufffc]")
    assert mapped("whitespace_normalization_mapper", texts) == [
        t and spaces.sub(" ", t.strip()) for t in texts
    ]


@given(TEXT, st.booleans(), st.booleans())
def test_text_hash(text, lowercase, ignore):
    transform = operator("document_deduplicator", lowercase=lowercase, ignore_non_character=ignore)
    compared = normalize("NFC", text).lower() if lowercase else normalize("NFC", text)
    letters = regex.sub(rf"[\s\d{re.escape(string.punctuation)}]", "", compared)
    compared = letters if ignore and letters.strip() else compared
    expected = hashlib.md5(compared.strip().encode()).hexdigest()
    assert transform.text_hashes(pa.table({"contents": [text]})) == [expected]


def simhash(text, tokenization, width):
    tokens = {
        "character": text,
        "space": [token for token in spaced(text, by_syllable).split(" ") if token],
        "punctuation": regex.split(r"\p{P}", text),
    }[tokenization]
    width = width if len(tokens) >= width + 4 else max(len(tokens), 1)
    joined = (("" if tokenization == "character" else " ").join(run) for run in windows(tokens, width))
    hashes = [int.from_bytes(hashlib.md5(run.encode()).digest()[:8]) for run in joined]
    return sum(1 << bit for bit in range(64) if 2 * sum(each >> bit & 1 for each in hashes) > len(hashes))


@given(TEXT, st.sampled_from(["character", "space", "punctuation"]), st.integers(1, 5))
def test_simhash(text, tokenization, width):
    transform = operator("document_simhash_deduplicator", tokenization=tokenization, window_size=width)
    assert transform.hashes(pa.table({"contents": [text]})).tolist() == [
        simhash(normalize("NFC", text).lower(), tokenization, width)
    ]


def test_md5_across_block_boundaries():
    texts = [(string.ascii_lowercase * 8)[:length] for length in range(1, 200)]
    found = operator("document_simhash_deduplicator", window_size=1).hashes(pa.table({"contents": texts}))
    assert found.tolist() == [simhash(text, "space", 1) for text in texts]


def groups(count, links):
    group = list(range(count))
    for left, right in links:
        group = [
            min(group[left], group[right]) if each in (group[left], group[right]) else each for each in group
        ]
    return group


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 255)), min_size=1, max_size=40), st.integers(0, 3)
)
def test_near_hashes_are_connected(rows, distance):
    rows.sort(key=lambda row: row[0])
    keys, hashes = (np.array(column, np.uint64) for column in zip(*rows, strict=True))
    near = [
        (a, b)
        for a, b in combinations(range(len(rows)), 2)
        if keys[a] == keys[b] and (rows[a][1] ^ rows[b][1]).bit_count() <= distance
    ]
    assert groups(len(rows), zip(*link_near(keys, hashes << np.uint64(56), distance), strict=True)) == groups(
        len(rows), near
    )
