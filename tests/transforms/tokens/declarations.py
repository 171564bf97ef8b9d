"""Tokenizers whose files disagree. Both test environments read them, each with its own `tokenizers`."""

import random

from tests.transforms.tokens.export_kit import END, added, model

CONFIG, MAP, OLDER = "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}
OWN = [added("<unk>", 0), added("</s>", END)]
TEXT = "a<x><y>"
X, Y = [28, 25, 30], [28, 26, 30]  # Spelled out. The vocabulary ends at 30.


def decoder(*tokens, **more):
    return {
        CONFIG: PLAIN | {"added_tokens_decoder": {at: added(t, special=False) for at, t in tokens}} | more
    }


CASES = {  # The other files, changes to tokenizer.json, the ids of TEXT, and the end token's.
    "in the config only": (decoder((32, "<y>"), (31, "<x>")), {}, [2, 31, 32], None),
    "with a gap in the config": (decoder((40, "<x>")), {}, [2, 31, *Y], None),
    "with an old id in the config": (
        decoder((31, "<y>"), eos_token="<y>"),
        {"added_tokens": [*OWN, added("<x>", 31), added("<y>", 32)]},
        [2, 31, 32],
        32,
    ),
    "with a wrong id in tokenizer.json": (
        {CONFIG: PLAIN | {"eos_token": "<x>"}},
        {"added_tokens": [*OWN, added("<x>", 50)]},
        [2, 31, *Y],
        31,
    ),
    "in added_tokens.json": ({CONFIG: PLAIN, OLDER: {"<y>": 31}}, {}, [2, *X, 31], None),
    "in an old added_tokens.json": (decoder() | {OLDER: {"<y>": 31}}, {}, [2, *X, *Y], None),
    "only by its role": ({CONFIG: PLAIN | {"eos_token": "<y>", "bos_token": "<x>"}}, {}, [2, 31, 32], 32),
    "in the map": ({CONFIG: PLAIN | {"eos_token": "</s>"}, MAP: {"eos_token": "<x>"}}, {}, [2, 31, *Y], 31),
    "in an old map": (decoder(eos_token="</s>") | {MAP: {"eos_token": "<unk>"}}, {}, [2, *X, *Y], END),
    "in the map alone": (decoder() | {MAP: {"eos_token": {"content": "</s>"}}}, {}, [2, *X, *Y], END),
    "as an extra": ({CONFIG: PLAIN, MAP: {"additional_special_tokens": ["<y>"]}}, {}, [2, *X, 31], None),
    "beside an old config.json": (
        {
            CONFIG: PLAIN,
            "config.json": {"eos_token_id": 2},
            "generation_config.json": {"eos_token_id": [99, END]},
        },
        {},
        [2, *X, *Y],
        END,
    ),
    "in a part of config.json": (
        {CONFIG: PLAIN, "config.json": {"text_config": {"eos_token_id": END}}},
        {},
        [2, *X, *Y],
        END,
    ),
    "renamed for a class of its own": (
        decoder(
            (0, "<unk>"),
            (1, "</s>"),
            (31, "<y>"),
            tokenizer_class="GPT2Tokenizer",
            **dict.fromkeys(["bos_token", "eos_token", "unk_token"], "</s>"),
        ),
        {"added_tokens": [*OWN, added("<x>", 31)]},
        [2, *X, 31],
        END,
    ),
}


def random_model(folder, seed):
    """A folder in which each file knows some of the tokens, and a text that has them all."""
    draw, names = random.Random(seed), ["<v>", "<w>", "<x>", "<y>", "<z>", "</s>"]

    def some():
        return dict(enumerate(draw.sample(names[:-1], draw.randrange(4)), 31))

    def token(name, id=None):
        return added(name, id, special=draw.random() < 0.5) | {"single_word": draw.random() < 0.2}

    def roles(*keys):
        found = {key: draw.choice(names) for key in keys if draw.random() < 0.5}
        return found | ({"additional_special_tokens": list(some().values())} if draw.random() < 0.3 else {})

    config = PLAIN | roles("eos_token", "pad_token", "image_token", "bos_token")
    if draw.random() < 0.5:
        config["added_tokens_decoder"] = {at: token(name) for at, name in some().items()}
    files = {CONFIG: config, MAP: roles("eos_token", "unk_token"), OLDER: {n: at for at, n in some().items()}}
    own = [*OWN, *(token(name, at) for at, name in some().items())]
    return model(folder, files, added_tokens=own), " ".join(f"{name} a{name}b" for name in names)


_VOCAB = {piece: at for at, piece in enumerate(["<unk>", "</s>", *"abs</>", "</", "</s"])}
_BPE = {"type": "BPE", "unk_token": "<unk>", "vocab": _VOCAB, "merges": []}
CONTROL = {  # Ways in which a tokenizer finds </s> in a text.
    "not special": (_BPE, [added("</s>", END, special=False)]),
    "merges": (_BPE | {"merges": [["<", "/"], ["</", "s"], ["</s", ">"]]}, []),
    "older merges": (_BPE | {"merges": ["< /", "</ s", "</s >"]}, OWN),
    "whole words": (_BPE | {"ignore_merges": True}, OWN),
    "word level": ({"type": "WordLevel", "unk_token": "<unk>", "vocab": _VOCAB}, OWN),
    "unigram": ({"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in _VOCAB]}, []),
}


def spelling_model(folder, kind, **more):
    inner, tokens = CONTROL[kind]
    return model(folder, model=inner | more, added_tokens=tokens, pre_tokenizer={"type": "WhitespaceSplit"})
