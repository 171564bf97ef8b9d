"""Here tokenizers is the 0.2x that transformers needs."""

import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from transformers import AutoTokenizer

from tests.transforms.tokens.declarations import CASES, CONTROL, TEXT, random_model, spelling_model
from tests.transforms.tokens.export_kit import END, model
from tests.transforms.tokens.recorded_ids import DIGESTS, TEXTS, digest
from transforms.shared import tokenizer as tokenizer_module
from transforms.shared.tokenizer import Tokenizer


@pytest.mark.parametrize("name", DIGESTS)
def test_ids_are_those_of_tokenizers_1(name):
    assert digest(name) == DIGESTS[name]


@pytest.mark.parametrize("name", DIGESTS)
def test_ids_are_those_of_transformers(name, monkeypatch):
    monkeypatch.setattr(tokenizer_module, "PIECE", 2048)
    texts = [*TEXTS, Path(shutil.__file__).read_text()]
    expected = AutoTokenizer.from_pretrained(name)(texts)["input_ids"]
    assert Tokenizer(name, parse_special_tokens=True).encode(pa.array(texts)).to_pylist() == expected


def assert_as_transformers(folder, text):
    theirs, ours = AutoTokenizer.from_pretrained(folder), Tokenizer(folder, parse_special_tokens=True)
    assert ours.encode(pa.array([text])).to_pylist() == [theirs(text)["input_ids"]]
    assert ours.vocab_size == len(theirs) and theirs.eos_token_id in (None, ours.eod_id)


@pytest.mark.parametrize("case", CASES)
def test_the_recorded_declarations_are_read_as_transformers_reads_them(tmp_path, case):
    files, spec, _, _ = CASES[case]
    assert_as_transformers(model(tmp_path, files, **spec), TEXT)


@pytest.mark.parametrize("seed", range(60))
def test_files_that_disagree_are_read_as_transformers_reads_them(tmp_path, seed):
    assert_as_transformers(*random_model(tmp_path, seed))


@pytest.mark.parametrize("kind", CONTROL)
def test_the_end_tokens_spelling_stays_text(tmp_path, kind):
    assert END not in Tokenizer(spelling_model(tmp_path, kind)).encode(pa.array(["a </s> b</s>"]))[0].as_py()


def test_dropout_is_off(tmp_path):
    folder = spelling_model(tmp_path, "merges", dropout=0.5)
    assert Tokenizer(folder).count(pa.array(["</ " * 100])).tolist() == [100]
