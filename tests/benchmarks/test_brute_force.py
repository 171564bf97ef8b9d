"""The judge of fuzzy dedups."""

import random
from itertools import combinations

from benchmarks.peers.brute_force import accuracy, similar_pairs


def test_pairs_equal_the_plain_definition():
    rng = random.Random(0)
    texts = [" ".join(rng.choice([f"w{i}", f"W{i}"] * 20 + ["x"]) for i in range(40)) for _ in range(40)]
    sets = [set(zip(*(text.lower().split()[i:] for i in range(5)), strict=False)) for text in texts]
    every = list(combinations(range(40), 2))
    expected = {(a, b) for a, b in every if len(sets[a] & sets[b]) / len(sets[a] | sets[b]) >= 0.7}
    assert 0 < len(expected) < len(every)
    assert set(similar_pairs(texts, 0.7)) == expected


def test_either_copy_may_stay_but_not_neither():
    pairs = [(0, 1), (2, 3)]
    assert accuracy(pairs, 5, kept={0, 3, 4}) == {"precision": 1, "recall": 1}
    assert accuracy(pairs, 5, kept={0, 2, 3}) == {"precision": 0.5, "recall": 0.5}
    assert accuracy(pairs, 5, kept={0, 4}) == {"precision": 1 / 3, "recall": 1}
