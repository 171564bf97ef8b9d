"""Here tokenizers is the 0.2x that transformers needs."""

import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from transformers import AutoTokenizer

from tests.tokens.recorded_ids import DIGESTS, TEXTS, digest
from transforms.tokens import _tokenizer
from transforms.tokens._tokenizer import Tokenizer


@pytest.mark.parametrize("name", DIGESTS)
def test_ids_are_those_of_tokenizers_1(name):
    assert digest(name) == DIGESTS[name]


@pytest.mark.parametrize("name", DIGESTS)
def test_ids_are_those_of_transformers(name, monkeypatch):
    monkeypatch.setattr(_tokenizer, "PIECE", 2048)
    texts = [*TEXTS, Path(shutil.__file__).read_text()]
    expected = AutoTokenizer.from_pretrained(name)(texts)["input_ids"]
    assert Tokenizer(name, parse_special_tokens=True).encode(pa.array(texts)).to_pylist() == expected
