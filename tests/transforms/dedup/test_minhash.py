import numpy as np
import pyarrow as pa
from datasketch import MinHash
from hypothesis import given
from hypothesis import strategies as st

from tests.transforms.dedup.jaccard import shingle_list
from transforms.dedup._minhash import signatures
from transforms.dedup._shingles import as_sets, shingles
from transforms.dedup.fdedup import Fdedup

TEXTS = st.lists(st.text(" \t\n\r\x0b\x0c\x00\x1c\xa0abAB.éÉ中", max_size=40), min_size=1, max_size=6)


# Words around the 8 and 16 bytes that are hashed at once, in texts that span several stretches of 64.
WORDS = st.builds(
    lambda length, last, gap: "a" * length + last + gap,
    st.sampled_from([0, 6, 7, 8, 14, 15, 16, 23, 31, 32, 63, 130]),
    st.sampled_from(["a", "A", "b", "\0", "é", "@", "[", "`", "{", "\x08", "\x0e", "!"]),
    st.sampled_from([" ", "\r\n", " " * 64]),
)
LONG_TEXTS = st.lists(st.lists(WORDS).map("".join) | st.just("a " * 99 + "a"), min_size=1, max_size=4)


@given(TEXTS | LONG_TEXTS, st.integers(1, 6), st.booleans())
def test_hashes_are_equal_exactly_where_shingles_are(texts, size, by_character):
    hashes, offsets = shingles(pa.array(["cut off", *texts]).slice(1), size, by_character)
    expected = [shingle_list(text, size, by_character) for text in texts]

    assert np.diff(offsets).tolist() == [len(found) for found in expected]
    pairs = set(zip(hashes.tolist(), (shingle for found in expected for shingle in found), strict=True))
    assert len(pairs) == len({hash_ for hash_, _ in pairs}) == len({shingle for _, shingle in pairs})


def test_hashes_stay_as_stored_keys_have_them():
    texts = pa.array(["Def  f(x):\n\treturn 'a_rather_long_name_of_a_thing' + É中", ""])
    assert [shingles(texts, 3, by_character)[0][-3:].tolist() for by_character in (False, True)] == [
        [3085828635244928431, 17229387105561939127, 0],
        [15472202152110963906, 2938488839682004862, 0],
    ]


@given(TEXTS)
def test_sets_are_sorted_and_distinct(texts):
    hashes, offsets = shingles(pa.array(texts), 2, False)
    expected = [sorted(set(part.tolist())) for part in np.split(hashes, offsets[1:-1])]
    distinct, ends = as_sets(hashes, offsets)
    assert [part.tolist() for part in np.split(distinct, ends[1:-1])] == expected


@given(st.lists(st.lists(st.integers(0, 9) | st.integers(2**64 - 9, 2**64 - 1), min_size=1), min_size=1))
def test_hashes_with_equal_top_bits_are_sorted_too(parts):
    offsets = np.cumsum([0, *map(len, parts)])
    distinct, ends = as_sets(np.array([value for part in parts for value in part], np.uint64), offsets)
    assert [part.tolist() for part in np.split(distinct, ends[1:-1])] == [sorted(set(part)) for part in parts]


def test_signatures_equal_datasketchs():
    texts = [
        " ".join(f"w{i * 7 % 1009}-{i // 1009}" for i in range(n)) for n in (0, 1, 5, 50, 132, 4100, 9000)
    ]
    hashes, offsets = shingles(pa.array(texts), 5, False)
    ours = signatures(hashes, offsets, Fdedup().permutations)

    for signature, part in zip(ours, np.split(hashes, offsets[1:-1]), strict=True):
        theirs = MinHash(128, seed=42, hashfunc=lambda shingle: shingle >> 32)
        theirs.update_batch(part.tolist())
        assert signature.tolist() == theirs.hashvalues.tolist()


def test_the_state_follows_the_draw():
    assert (
        Fdedup(num_permutations=16, seed=7).permutations.tolist() == MinHash(16, seed=7).permutations.tolist()
    )
    assert Fdedup().state() == Fdedup(word_shingle_size=3).state() != Fdedup(seed=7).state()


def test_bands_follow_from_the_threshold():
    rows = {t: Fdedup(jaccard_similarity_threshold=t).band_rows for t in (0.5, 0.7, 0.8, 1.0)}
    assert rows == {0.5: 3, 0.7: 4, 0.8: 6, 1.0: 128}
