"""Counts a prompt's tokens as the trainer will.

For a tokenizer that has a class of its own, transformers 5 takes only the vocabulary from tokenizer.json
and builds the rest anew. It cannot be asked, since it excludes the `tokenizers` that we may run on.
"""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from transforms.shared.tokenizer import Ids, Tokenizer

_FROM_THE_FILE = ("", "PreTrainedTokenizer", "TokenizersBackend")
_BY_MODEL_TYPE = {
    "gpt2": "GPT2Tokenizer",
    "gpt_neox": "GPTNeoXTokenizer",
    "cohere": "CohereTokenizer",
    "gemma": "GemmaTokenizer",
    "qwen3_5": "Qwen3_5Tokenizer",
    "qwen": "Qwen2Tokenizer",
}
_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_PLAIN_BPE = {"unk_token": None, "fuse_unk": False, "byte_fallback": False, "ignore_merges": False}


@dataclass(frozen=True)
class Lengths:
    tokenizer: Tokenizer

    def count(self, texts: pa.Array, limit: int) -> Ids:
        """Releases differ in which models they rebuild, so a text near the limit gets the larger count."""
        if self._rebuilt is None:
            return self.tokenizer.count(texts)
        counts = self._rebuilt.count(texts)
        if len(near := np.flatnonzero((counts > limit // 2) & (counts <= limit))):
            counts[near] = np.maximum(counts[near], self.tokenizer.count(texts.take(near)))
        return counts

    @cached_property
    def class_name(self) -> str:
        model = self.tokenizer.settings("config.json")
        model_type = str(model.get("model_type"))
        usual = next((name for start, name in _BY_MODEL_TYPE.items() if model_type.startswith(start)), "")
        named = self._settings.get("tokenizer_class") or model.get("tokenizer_class")
        # For these, transformers distrusts the name in the model's files.
        if model_type == "qwen2" or model_type.startswith("qwen3_5"):
            return usual
        return str(named or usual).removesuffix("Fast")

    @cached_property
    def changes(self) -> dict[str, Any] | None:
        """What the class puts in place of the parts of tokenizer.json. None for a class not known here."""
        return {} if self.class_name in _FROM_THE_FILE else _changes(self.class_name, self._settings)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return self.tokenizer.settings("tokenizer_config.json")

    @property
    def trainers(self) -> Tokenizer:
        """The tokenizer that transformers ends up with."""
        return self._rebuilt or self.tokenizer

    def rebuilt_spec(self) -> dict[str, Any] | None:
        """What its tokenizer.json would be, if not the model's own."""
        if not self.changes:
            return None
        spec: dict[str, Any] = json.loads(self.tokenizer.path.read_bytes())
        is_bytewise = "ByteLevel" in json.dumps(spec.get("pre_tokenizer"))
        if "merges" not in spec["model"] or (self.class_name == "LlamaTokenizer" and is_bytewise):
            return None
        return spec | self.changes | {"model": spec["model"] | self.changes["model"]}

    @cached_property
    def _rebuilt(self) -> Tokenizer | None:
        spec = self.rebuilt_spec()
        return with_spec(self.tokenizer, spec, _SETTINGS) if spec else None


def with_spec(tokenizer: Tokenizer, spec: dict[str, Any], side_files: Iterable[str] = ()) -> Tokenizer:
    """The tokenizer with another tokenizer.json, and those of the files beside it."""
    with TemporaryDirectory() as folder:
        Path(folder, "tokenizer.json").write_text(json.dumps(spec))
        for path in filter(None, map(tokenizer.file_beside, side_files)):
            shutil.copyfile(path, Path(folder, path.name))
        changed = replace(tokenizer, name=folder)
        changed.count(pa.array(["Loaded while its files are there."]))
    return changed


def _changes(class_name: str, settings: dict[str, Any]) -> dict[str, Any] | None:
    prefix = settings.get("add_prefix_space")
    nfc = {"type": "NFC"}
    bytewise = {
        "type": "ByteLevel",
        "add_prefix_space": bool(prefix),
        "trim_offsets": True,
        "use_regex": True,
    }
    match class_name:
        case "GPT2Tokenizer":
            return _parts(None, bytewise)
        case "GPTNeoXTokenizer":
            return _parts(nfc, bytewise)
        case "CohereTokenizer":
            return _parts(nfc, {"type": "Digits", "individual_digits": True}, bytewise)
        case "Qwen2Tokenizer" | "Qwen3_5Tokenizer":
            letters = r"\p{L}" if class_name == "Qwen2Tokenizer" else r"\p{L}\p{M}"
            words = (
                rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?[{letters}]+|\p{{N}}"
                rf"| ?[^\s{letters}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
            )
            return _parts(nfc, _split({"Regex": words}, "Isolated"), bytewise | {"use_regex": False})
        case "LlamaTokenizer":
            scheme = "never" if prefix is False else "always" if settings.get("legacy") else "first"
            spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
            return _parts(None, spaces) | {"model": {"byte_fallback": True, "ignore_merges": False}}
        case "GemmaTokenizer":
            spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
            parts = _parts(spaces, _split({"String": " "}, "MergedWithPrevious"))
            return parts | {"model": {"byte_fallback": True, "ignore_merges": False}}
    return None


def _parts(normalizer: dict[str, Any] | None, *steps: dict[str, Any]) -> dict[str, Any]:
    splitter = steps[0] if len(steps) == 1 else {"type": "Sequence", "pretokenizers": list(steps)}
    return {"normalizer": normalizer, "pre_tokenizer": splitter, "model": _PLAIN_BPE}


def _split(pattern: dict[str, str], behavior: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}
