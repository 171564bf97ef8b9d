"""The ids that tokenizers 1.0 and 0.2x must both give. Each test environment checks its version."""

from hashlib import sha256

import pyarrow as pa

from transforms.shared.tokenizer import Tokenizer

TEXTS = [
    "",
    "def f(x):\r\n\treturn x ** 1234.5  # it's\n\n\n",
    "a <|endoftext|> b [SEP] c </s> d <|im_start|>",
    "数据准备 e\u0301 É ß ﬁ 😀\u200d \x00\x7f \u2028",
    "the quick brown fox, 42 times. " * 40,
]
DIGESTS = {
    "HuggingFaceTB/SmolLM2-135M": "65c28b7e10a9c01f",
    "openai-community/gpt2": "ba1105a73748d8f6",
    "google-bert/bert-base-uncased": "9098d18c7aa8bde0",
    "google-t5/t5-small": "2062854910f3c4a7",
}


def digest(name):
    return sha256(str(Tokenizer(name).encode(pa.array(TEXTS)).to_pylist()).encode()).hexdigest()[:16]
