import json
import shutil
from functools import cache
from pathlib import Path

import pyarrow as pa
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.transforms.tokens.recorded_ids import DIGESTS, digest
from transforms.errors import UsageError
from transforms.shared import tokenizer as tokenizer_module
from transforms.shared.tokenizer import Tokenizer

GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"
BERT, T5 = "google-bert/bert-base-uncased", "google-t5/t5-small"
load = cache(Tokenizer)
UNCUT = {"truncation": None} if hasattr(tokenizers.Tokenizer, "compile") else {}  # From tokenizers 1.0.


@cache
def library(name):
    loaded = tokenizers.Tokenizer.from_file(str(load(name).path))
    if UNCUT:
        return loaded.compile()
    loaded.no_truncation()
    return loaded


def ids(tokenizer, *texts):
    return tokenizer.encode(pa.array(texts, pa.string())).to_pylist()


@pytest.mark.parametrize("name", [SMOL, BERT])
@settings(max_examples=40)
@given(texts=st.lists(st.none() | st.text() | st.text("ab \n1", min_size=300), max_size=5))
def test_ids_and_counts_are_the_librarys(name, texts):
    expected = [library(name).encode(text or "", **UNCUT).ids for text in texts]
    assert ids(load(name), *texts) == expected
    assert load(name).count(pa.array(texts, pa.large_string())).tolist() == list(map(len, expected))


@pytest.mark.parametrize("name", [GPT2, SMOL, BERT, T5])
def test_a_long_text_has_the_same_ids_in_pieces_as_whole(name, monkeypatch):
    monkeypatch.setattr(tokenizer_module, "PIECE", 512)
    code = Path(json.decoder.__file__).read_text() + Path(shutil.__file__).read_text()
    texts = [
        code,
        "short",
        "".join(code.split()),
        "数据准备，很快。" * 900,
        "it's e\u0301  \n\n" * 700,
        "1,22," * 900,
    ]
    expected = [library(name).encode(text, **UNCUT).ids for text in texts]
    assert ids(load(name), *texts) == expected
    assert load(name).count(pa.array(texts)).tolist() == list(map(len, expected))


@pytest.mark.parametrize("unit", ["a", " ", "=", "\n", "deadbeef", "😀"])
def test_a_long_text_without_words_still_decodes_to_itself(unit, monkeypatch):
    monkeypatch.setattr(tokenizer_module, "PIECE", 512)
    assert library(GPT2).decode(ids(load(GPT2), unit * 3001)[0]) == unit * 3001


@pytest.mark.parametrize(
    ("name", "spelling", "control"), [(GPT2, "<|endoftext|>", 50256), (BERT, "[SEP]", 102), (T5, "</s>", 1)]
)
def test_a_special_tokens_spelling_stays_text_unless_asked(name, spelling, control):
    assert control not in ids(Tokenizer(name, add_special_tokens=False), f"a {spelling} b{spelling}")[0]
    parsing = Tokenizer(name, add_special_tokens=False, parse_special_tokens=True)
    assert ids(parsing, spelling) == [[control]]


@pytest.mark.parametrize(
    ("name", "size", "eod"), [(GPT2, 50257, 50256), (SMOL, 49152, 0), (T5, 32100, 1), (BERT, 30522, None)]
)
def test_vocabulary_size_and_end_of_document(name, size, eod):
    assert (load(name).vocab_size, load(name).eod_id) == (size, eod)


def test_a_folder_or_file_is_never_truncated_and_its_state_follows_its_content(tmp_path):
    spec = json.loads(load(GPT2).path.read_bytes())
    spec["truncation"] = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    assert Tokenizer(str(tmp_path)).eod_id is None
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": {"content": "<|endoftext|>"}}')
    for local in Tokenizer(str(tmp_path)), Tokenizer(str(tmp_path / "tokenizer.json")):
        assert ids(local, "one two three four") == ids(load(GPT2), "one two three four")
        assert local.eod_id == 50256
        assert local.state()["tokenizer_sha256"] != load(GPT2).state()["tokenizer_sha256"]
        assert "tokenizer_revision" not in local.state()
    assert len(load(GPT2).state()["tokenizer_revision"]) == 40


@pytest.mark.parametrize(
    ("content", "message"), [("{", "not JSON"), ("{}", "no vocabulary"), (None, "has no")]
)
def test_a_folder_without_a_usable_tokenizer_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(UsageError, match=message):
        Tokenizer(str(tmp_path)).state()


@pytest.mark.parametrize("name", DIGESTS)
def test_ids_are_those_of_tokenizers_0_2x(name):
    assert digest(name) == DIGESTS[name]
