"""Fuzzy dedup as it is defined, by brute force."""

from collections import Counter, defaultdict


def units(text, by_character=False):
    words = text.encode().lower().split()
    return list(b"".join(words).decode()) if by_character else words


def shingle_list(text, size=5, by_character=False):
    found = units(text, by_character)
    return [tuple(found[start : start + size]) for start in range(max(1, len(found) - size + 1))]


def similarity(one, other, **options):
    one, other = set(shingle_list(one, **options)), set(shingle_list(other, **options))
    return len(one & other) / len(one | other)


def removals(texts, threshold, **options):
    """Index -> (the earliest kept match, its similarity)."""
    holders, sizes, removed = defaultdict(list), {}, {}
    for index, text in enumerate(texts):
        shingles = set(shingle_list(text, **options))
        shared = Counter(kept for shingle in shingles for kept in holders[shingle])
        scores = ((kept, n / (len(shingles) + sizes[kept] - n)) for kept, n in sorted(shared.items()))
        if match := next((found for found in scores if found[1] >= threshold), None):
            removed[index] = match
            continue
        sizes[index] = len(shingles)
        for shingle in shingles:
            holders[shingle].append(index)
    return removed
