"""A tokenizer with any special tokens, whose ids are easy to read."""

from tests.transforms.tokens.export_kit import added, model

STARCODER = ["<repo_name>", "<file_sep>", "<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
QWEN = ["<|repo_name|>", "<|file_sep|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
DEEPSEEK = [f"<\uff5cfim\u2581{word}\uff5c>" for word in ("begin", "hole", "end")]
FIRST = 130


def tokenizer(folder, tokens, *, special=True):
    """An ASCII character's id is its code. `tokens` are numbered from FIRST."""
    vocab = {chr(code): code for code in range(128)} | {"<unk>": 128, "</s>": 129}
    listed = [added(token, number, special) for number, token in enumerate(tokens, FIRST)]
    return model(
        folder,
        added_tokens=[added("<unk>", 128), added("</s>", 129), *listed],
        pre_tokenizer=None,
        model={"type": "BPE", "unk_token": "<unk>", "vocab": vocab, "merges": []},
    )


def shown(ids, tokens):
    """Real special tokens appear in square brackets."""
    return "".join(chr(number) if number < FIRST else f"[{tokens[number - FIRST]}]" for number in ids)
