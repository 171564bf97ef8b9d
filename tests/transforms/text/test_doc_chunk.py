from hashlib import sha256

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpk_assets.recipe.loading import load_recipe
from tests.pipeline_kit import build, ledger, rows
from tests.transforms.code.repository_kit import tokenizer
from tests.transforms.screening.screening_kit import write_records
from tests.transforms.text.prose import ENGLISH, UNSPACED
from transforms.errors import UsageError
from transforms.shared.tokenizer import Tokenizer
from transforms.text._chunks import TokenChunker, sections

REAL = [Tokenizer("openai-community/gpt2"), Tokenizer("google-bert/bert-base-uncased")]
PARTS = [
    ENGLISH,
    *UNSPACED.values(),
    " ",
    "\r\n",
    "\n    ",
    "\n" * 40,
    "x7Q" * 30,
    "e" + "\u0301" * 40,
    "👩‍🔬",
    "。",
]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(REAL), st.lists(st.sampled_from(PARTS), min_size=1, max_size=8), st.integers(16, 60))
def test_chunks_are_the_whole_text_and_never_too_long(real, parts, size):
    text = "".join(parts)
    chunks = TokenChunker(real, size, 0).chunks([text])
    assert "".join(chunks) == text and all(chunks)
    overlapping = TokenChunker(real, size, size // 2).chunks([text])
    assert text.startswith(overlapping[0]) and text.endswith(overlapping[-1])
    assert max(real.count(pa.array(chunks + overlapping))) <= size


def test_chunks_are_full_and_overlap_by_whole_words():
    text = " ".join(ENGLISH.split()[:20])
    assert TokenChunker(REAL[0], 16, 3).chunks([text]) == [
        "The harbour was dug by hand in a single summer, and for a hundred years",
        " a hundred years it gave work to most",
    ]


@pytest.mark.parametrize(
    "expected",
    [
        ["Lead\n\n", "# A\n#hashtag\n", "  ## B\r\n", "### C"],
        ["\ufeff\n# A\n```sh\n# code\n```\n", "# B\n~~~\n```\n# code\n~~~\n", "# C\n    # code\n"],
        ["# A\n````\n```\n# code\n```\n````\n```inline``` code\n", "# B\n```\n# never closed\n"],
    ],
)
def test_sections_start_at_headings_outside_code(expected):
    assert sections("".join(expected)) == expected


def test_long_sections_are_cut_with_the_tokenizer_of_the_step_below(tmp_path):
    texts = ["# A\nshort\n# B\nfifteen letters and more", " ", None]
    write_records(tmp_path / "in/a.jsonl", [{"contents": text, "document_id": 7, "n": 1} for text in texts])
    chunking = {"doc_chunk": {"chunking_type": "li_markdown", "chunk_size_tokens": 20}}
    steps = ["documents", chunking, {"tokenization": {"tokenizer": tokenizer(tmp_path / "model", [])}}]
    assert not build({"steps": steps}, tmp_path / "in", tmp_path / "out").errors

    table = rows(tmp_path / "out", "doc_chunk").to_pydict()
    assert table["contents"] == ["# A\nshort\n", "# B\nfifteen letters", " and more"]
    assert (table["chunk_id"], table["source_document_id"], table["n"]) == ([0, 1, 2], ["7"] * 3, [1] * 3)
    assert table["document_id"][2] == sha256(b" and more").hexdigest()
    assert rows(tmp_path / "out", "tokenization")["token_count"].to_pylist() == [10, 19, 9]
    assert ledger(tmp_path / "out", "doc_chunk")["reason"].to_pylist() == ["no_chunks"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chunking_type": "dl_json"}, "`dl_json` is lacking here"),
        ({"chunk_overlap_tokens": 128}, "must be less than"),
        ({"chunking_type": "li_markdown", "chunk_overlap_tokens": 5}, "needs `chunk_size_tokens`"),
        ({"output_chunk_column_id": "contents"}, "a column of their own"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        load_recipe("doc_chunk", {"doc_chunk": options})
