"""The tokens that a model's files declare, put together as transformers does it.

tokenizer.json is only one of the places, and each of them may be older than the others.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_CLASSES_THAT_LOAD_THE_FILE = (None, "PreTrainedTokenizer", "PreTrainedTokenizerFast", "TokenizersBackend")


@dataclass(frozen=True)
class Declared:
    spec: Json
    """tokenizer.json."""
    settings: Callable[[str], Json]
    """A file beside it; empty if there is none."""

    @cached_property
    def ids(self) -> dict[str, int]:
        return self._pieces | {token["content"]: token["id"] for token in self.added}

    @cached_property
    def added(self) -> list[Json]:
        """What tokenizer.json's `added_tokens` would be if it were up to date."""
        tokens = self._numbered
        roles = {*(_content(self._config.get(role)) for role in ROLES), self.end}
        if self.end is not None and self.end not in tokens:
            tokens = tokens | {self.end: _token(self.end, True) | {"id": self._pieces[self.end]}}
        return [token | {"special": token["special"] or name in roles} for name, token in tokens.items()]

    @cached_property
    def end(self) -> str | None:
        """The token that ends a document."""
        return next((name for name in self._ends() if name in self._numbered or name in self._pieces), None)

    def _ends(self) -> Iterator[str | None]:
        yield _content(self._config.get("eos_token"))
        yield _content(self.settings("special_tokens_map.json").get("eos_token"))
        yield _content(self._config.get("sep_token"))
        model = self.settings("config.json")
        numbers: list[Any] = []
        for config in model, model.get("text_config") or {}, self.settings("generation_config.json"):
            found = config.get("eos_token_id")
            numbers += found if isinstance(found, list) else [found]
        # A number that is left from another vocabulary is likely to name an ordinary piece.
        for names in {token["id"]: name for name, token in self._numbered.items()}, _inverse(self._pieces):
            yield from map(names.get, numbers)

    @cached_property
    def _pieces(self) -> dict[str, int]:
        vocab = self.spec["model"]["vocab"]
        return {piece: at for at, (piece, _) in enumerate(vocab)} if isinstance(vocab, list) else vocab

    @cached_property
    def _config(self) -> Json:
        config = self.settings("tokenizer_config.json")
        if "added_tokens_decoder" in config:
            return config
        extra = config.get("extra_special_tokens") or config.get("additional_special_tokens")
        return (
            config
            | self.settings("special_tokens_map.json")
            | ({"extra_special_tokens": extra} if extra else {})
        )

    @cached_property
    def _special(self) -> list[str | Json]:
        config = self._config
        extra = config.get("extra_special_tokens") or config.get("additional_special_tokens") or []
        own = [value for key, value in config.items() if key.endswith("_token") and isinstance(value, str)]
        found: list[Any] = [
            *map(config.get, ROLES),
            *own,
            *(extra.values() if isinstance(extra, dict) else extra),
        ]
        return [token for token in found if _content(token)]

    @cached_property
    def _numbered(self) -> dict[str, Json]:
        """By content. The ids in the files only give an order: a new token takes the next free one."""
        own = {token["id"]: _token(token, False) for token in self.spec.get("added_tokens") or []}
        if "added_tokens_decoder" in self._config:
            later = {
                int(at): _token(token, False) for at, token in self._config["added_tokens_decoder"].items()
            }
            if self._config.get("tokenizer_class") not in _CLASSES_THAT_LOAD_THE_FILE:
                # Such a class builds the tokenizer anew, and so a reserved token can be renamed here alone.
                own = dict(sorted((own | later).items()))
        else:
            special = set(map(_content, self._special))
            older = self.settings("added_tokens.json")
            later = {at: _token(name, name in special) for name, at in older.items()} | own
        tokens: dict[str, Json] = {}
        for token in [*own.values(), *(later[at] for at in sorted(later))]:
            was_special = tokens.get(token["content"], token)["special"]
            tokens[token["content"]] = token | {"special": token["special"] or was_special}
        for token in (_token(each, True) for each in self._special):
            tokens.setdefault(token["content"], token | {"special": True})
        first_free = len(self.spec["model"]["vocab"])
        new = {name: at for at, name in enumerate((n for n in tokens if n not in self._pieces), first_free)}
        return {name: token | {"id": new.get(name, self._pieces.get(name))} for name, token in tokens.items()}


def _content(token: str | Json | None) -> str | None:
    return token["content"] if isinstance(token, dict) else token


def _token(declared: str | Json, special: bool) -> Json:
    given: Json = declared if isinstance(declared, dict) else {"content": declared}
    if not isinstance(given["content"], str):
        raise TypeError(f"{given['content']} is not a text")
    special = given.get("special", special)
    usual = {
        "single_word": False,
        "lstrip": False,
        "rstrip": False,
        "normalized": not special,
        "special": special,
    }
    return {"content": given["content"]} | {flag: given.get(flag, value) for flag, value in usual.items()}


def _inverse(pieces: dict[str, int]) -> dict[int, str]:
    return {number: piece for piece, number in pieces.items()}


def without_control_pieces(spec: Json, end: str | None) -> Json:
    """A model may find `</s>` among its ordinary pieces, so give such pieces names that no text has."""
    model = spec["model"]
    if isinstance(model["vocab"], list):
        special = {token["content"] for token in spec["added_tokens"] if token["special"]}
        names = _hidden({piece for piece, _ in model["vocab"]} & special)
        changes: Json = {"vocab": [[names.get(piece, piece), score] for piece, score in model["vocab"]]}
    elif end and end in model["vocab"] and _can_spell(model, end):
        names = _hidden({end})
        changes = {"vocab": {names.get(piece, piece): number for piece, number in model["vocab"].items()}}
        if "merges" in model:
            changes["merges"] = [
                m for m in model["merges"] if not names.keys() & {*_sides(m), "".join(_sides(m))}
            ]
        if model.get("unk_token") in names:
            changes["unk_token"] = names[end]
    else:
        return spec
    added = [
        token | {"content": names.get(token["content"], token["content"])} for token in spec["added_tokens"]
    ]
    return spec | {"model": model | changes, "added_tokens": added}


def _hidden(pieces: set[str]) -> dict[str, str]:
    # A single character has no other spelling.
    return {piece: f"\U0010ffff {piece}" for piece in pieces if len(piece) > 1}


def _can_spell(model: Json, piece: str) -> bool:
    if "merges" not in model or model.get("ignore_merges"):
        return True
    cuts = [[piece[:at], piece[at:]] for at in range(1, len(piece))]
    possible = (cut for cut in cuts if cut[0] in model["vocab"] and cut[1] in model["vocab"])
    return any(cut in model["merges"] or " ".join(cut) in model["merges"] for cut in possible)


def _sides(merge: str | list[str]) -> list[str]:
    return merge.split(" ") if isinstance(merge, str) else merge
