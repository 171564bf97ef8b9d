import csv
import random
import string
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.pipeline_kit import build, rows, write_texts
from tests.transform_kit import conformance
from transforms.general._word_counts import count_words


def plain_counts(texts):
    unpunctuated = str.maketrans("", "", string.punctuation)
    return Counter(word for text in texts if text for word in text.lower().translate(unpunctuated).split())


@given(st.lists(st.none() | st.text() | st.text(" \n\x1c\x85\xa0\u2028aZ.'-_ΣσİKé"), min_size=1))
def test_counts_equal_the_plain_definition(texts):
    found = count_words(pa.chunked_array([texts], pa.string())).group_by("word").sum()
    assert dict(found.iter_rows()) == plain_counts(texts)


@pytest.mark.parametrize("case", ["upstream", "edge"])
def test_counts_equal_data_prep_kits(tmp_path, case):
    module = conformance("data-prep-kit/profiler")
    build("profiler", module / "input" / case, tmp_path)

    with (module / "expected" / case / "word_counts.csv").open(encoding="utf-8", newline="") as file:
        expected = {word: int(count) for word, count in csv.reader(file)}
    assert dict(zip(*rows(tmp_path, "profiler").to_pydict().values(), strict=True)) == expected


def test_the_table_is_sorted_across_buckets(tmp_path, monkeypatch):
    monkeypatch.setattr("resources.tasks.summaries.MERGE_ROWS", 1)
    chance = random.Random(0)
    texts = [" ".join(f"w{int(chance.paretovariate(0.1))}" for _ in range(100)) for _ in range(600)]
    write_texts(tmp_path / "in" / "a.jsonl", texts)
    summary = build("profiler", tmp_path / "in", tmp_path / "out", shard_size="100KB")

    expected = sorted(plain_counts(texts).items(), key=lambda item: (-item[1], item[0]))
    assert list(zip(*rows(tmp_path / "out", "profiler").to_pydict().values(), strict=True)) == expected
    assert summary["profiler"].stats["top_words"][0] == list(expected[0])
