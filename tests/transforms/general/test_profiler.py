import csv
import random
import string
from collections import Counter
from unicodedata import normalize

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tests.pipeline_kit import build, rows, write_texts
from tests.transform_kit import conformance
from transforms.general._word_counts import WORD, count_words
from transforms.shared.syllables import by_syllable


def plain_counts(texts):
    spaced = by_syllable(pa.array([normalize("NFC", text) for text in texts if text], pa.string()))
    return Counter(word.lower() for text in spaced.to_pylist() for word in WORD.findall(text))


def counted(texts):
    return dict(count_words(pa.chunked_array([texts], pa.string())).group_by("word").sum().iter_rows())


@given(st.lists(st.none() | st.text() | st.text(" \n\x1c\x85\xa0\u2028aZ1.,'’“-_+ΣσİKé"), min_size=1))
def test_counts_equal_the_plain_definition(texts):
    assert counted(texts) == plain_counts(texts)


def test_punctuation_parts_words_and_fuses_none():
    text = "os.path.join(a,file_name) “Don’t”—it's well-known: 3.14, 1,000+x. 你好。"
    assert (
        " ".join(sorted(counted([text])))
        == "1,000 3.14 a don’t file_name it's join os path well-known x 你 好"
    )


def test_words_that_data_prep_kit_does_not_fuse_have_its_counts(tmp_path):
    module = conformance("data-prep-kit/profiler")
    build("profiler", module / "input" / "upstream", tmp_path)
    found = dict(zip(*rows(tmp_path, "profiler").to_pydict().values(), strict=True))

    with (module / "expected" / "upstream" / "word_counts.csv").open(encoding="utf-8", newline="") as file:
        expected = {word: int(count) for word, count in csv.reader(file)}
    for token in " ".join(rows(tmp_path, "documents")["contents"].to_pylist()).split():
        if not (token.isascii() and token.strip(string.punctuation).isalnum()):
            for word in (
                token.lower().translate(dict.fromkeys(map(ord, string.punctuation))),
                *plain_counts([token]),
            ):
                expected.pop(word, None)
    assert len(expected) > 100
    assert {word: found[word] for word in expected} == expected


def test_the_table_is_sorted_across_buckets(tmp_path, monkeypatch):
    monkeypatch.setattr("resources.shuffle.tasks.MERGE_ROWS", 1)
    chance = random.Random(0)
    texts = [" ".join(f"w{int(chance.paretovariate(0.1))}" for _ in range(100)) for _ in range(600)]
    write_texts(tmp_path / "in" / "a.jsonl", texts)
    summary = build("profiler", tmp_path / "in", tmp_path / "out", shard_size="100KB")

    expected = sorted(plain_counts(texts).items(), key=lambda item: (-item[1], item[0]))
    assert list(zip(*rows(tmp_path / "out", "profiler").to_pydict().values(), strict=True)) == expected
    assert summary["profiler"].stats["top_words"][0] == list(expected[0])
