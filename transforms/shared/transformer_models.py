"""Finds a transformers model of text, and runs it so that no result depends on the rest of its batch."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from transforms.errors import UsageError
from transforms.models import file_digest, hub_cache, model_file

Result = TypeVar("Result")
Tokens = NDArray[np.int32]

GPU_BATCH = 32
WIDTH_STEP = 32
"""In a batch, a text is padded to the next multiple of this many tokens."""
CHARACTERS_AT_ONCE = 100_000
"""A tokenizer takes some hundred bytes of memory for each."""


@dataclass(frozen=True)
class Reading:
    """A whole text, in pieces of equal length that the model can take."""

    windows: list[Tokens]
    is_cut: bool
    unknown_characters: int
    """Those that the tokenizer's vocabulary lacks."""
    spelt_characters: int
    """Those that it takes one by one, since it knows no word or part of a word for them."""


@dataclass(frozen=True)
class TransformerModel:
    name: str
    """A Hub name or a folder. The weights are loaded when first used."""
    revision: str | None
    auto_class: str

    def state(self) -> dict[str, str]:
        if self._commit:
            return {"model_revision": self._commit}
        files = sorted(path for path in Path(self.name).iterdir() if path.is_file())
        return {path.name: file_digest(path) for path in files if not path.name.startswith(".")}

    def settings(self, filename: str) -> Any:
        """One of the model's JSON files."""
        path = model_file(self.name, filename, self._commit)
        try:
            return json.loads(path.read_bytes())
        except ValueError:
            raise UsageError(f"{path} is not JSON.") from None

    @cached_property
    def config(self) -> dict[str, Any]:
        if not isinstance(config := self.settings("config.json"), dict):
            raise UsageError(f"{self.name}/config.json is not the configuration of a model.")
        return config

    def limit(self, wanted: int) -> int:
        """That many tokens, or as many as the model has positions for."""
        # RoBERTa and its like keep the first two for padding.
        reserved = 2 if self.config["model_type"].endswith(("roberta", "camembert", "mpnet")) else 0
        return min(wanted, int(self.config.get("max_position_embeddings", wanted + reserved)) - reserved)

    def read(self, text: str, limit: int, only_start: bool = False) -> Reading:
        before, _, after = self._frame["input_ids"]
        room = limit - len(before) - len(after)
        pieces, unknown, spelt = [], 0, 0
        for part in _parts(text):
            found = self.tokenizer(part, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
            pieces.append(ids := np.array(found["input_ids"], np.int32))
            starts, ends = np.array(found["offset_mapping"], np.int64).reshape(-1, 2).T
            unknown += int((ends - starts)[ids == self.tokenizer.unk_token_id].sum())
            spelt += _spelt_out(part, starts[ends - starts == 1])
        ids = np.concatenate(pieces)
        windows = [ids[:room]] if only_start else np.array_split(ids, max(-(-len(ids) // room), 1))
        marked = [np.array([*before, *window.tolist(), *after], np.int32) for window in windows]
        return Reading(marked, only_start and len(ids) > room, unknown, spelt)

    def run(
        self,
        inputs: Sequence[Tokens],
        limit: int,
        batch_size: int | None,
        finish: Callable[[Any, int, int], Result],
    ) -> list[Result]:
        """For each input, what `finish` makes of the model's output, the input's seat in it and its length.

        A pass rounds differently with its shape and with an input's seat. So both follow from the input
        alone, and seats that stay empty are filled with copies.
        """
        import torch

        size = batch_size or (1 if self._network.device.type == "cpu" else GPU_BATCH)
        queues: dict[tuple[int, bool], list[list[int]]] = defaultdict(lambda: [[] for _ in range(size)])
        for row, ids in enumerate(inputs):
            width = max(len(ids) if size == 1 else min(len(ids) + -len(ids) % WIDTH_STEP, limit), 1)
            # transformers drops the mask of a batch without padding, and then runs another kernel.
            queues[width, len(ids) < width][crc32(ids.tobytes()) % size].append(row)
        results = {}
        with torch.inference_mode():
            for (width, _), seats in queues.items():
                for rows in zip_longest(*seats):
                    filler = next(row for row in rows if row is not None)
                    output = self._pass([inputs[filler if row is None else row] for row in rows], width)
                    for seat, row in enumerate(rows):
                        if row is not None:
                            results[row] = finish(output, seat, len(inputs[row]))
        return [results[row] for row in range(len(inputs))]

    def _pass(self, group: list[Tokens], width: int) -> Any:
        import torch

        ids = np.full((len(group), width), self.tokenizer.pad_token_id, np.int64)
        mask, types = np.zeros_like(ids), np.zeros_like(ids)
        before, own, after = self._frame.get("token_type_ids", ([], 0, []))
        for seat, tokens in enumerate(group):
            ids[seat, : len(tokens)], mask[seat, : len(tokens)] = tokens, 1
            types[seat, : len(tokens)] = [*before, *[own] * (len(tokens) - len(before) - len(after)), *after]
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        device = self._network.device
        return self._network(**{name: torch.from_numpy(given[name]).to(device) for name in self._frame})

    @cached_property
    def tokenizer(self) -> Any:
        import transformers

        tokenizer = transformers.AutoTokenizer.from_pretrained(
            self.name, truncation_side="right", **self._where
        )
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        return tokenizer

    @cached_property
    def _frame(self) -> dict[str, tuple[list[int], int, list[int]]]:
        """Each input of the model: its values before a text, for a token of the text, and after it."""
        found = dict(self.tokenizer("a", return_special_tokens_mask=True, return_attention_mask=True))
        own = np.flatnonzero(np.equal(found.pop("special_tokens_mask"), 0))
        return {name: (v[: own[0]], v[own[0]], v[own[-1] + 1 :]) for name, v in found.items()}

    @cached_property
    def _network(self) -> Any:
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        network, report = getattr(transformers, self.auto_class).from_pretrained(
            self.name, dtype=torch.float32, output_loading_info=True, **self._where
        )
        # transformers would fill the gaps with random numbers. A bare encoder's pooler is never used.
        if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
            raise UsageError(f"{self.name} lacks the weights {min(missing)}.")
        # A decoder reads its score at the last token that is not this one.
        network.config.pad_token_id = self.tokenizer.pad_token_id
        return network.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    @property
    def _where(self) -> dict[str, Any]:
        return {"revision": self._commit, "cache_dir": hub_cache(), "trust_remote_code": False}

    @cached_property
    def _commit(self) -> str | None:
        if Path(self.name).is_file():
            raise UsageError(f"{self.name} is a file. Name the model's folder.")
        path = model_file(self.name, "config.json", self.revision)
        return None if Path(self.name).is_dir() else path.parent.name


def _spelt_out(text: str, places: NDArray[np.int64]) -> int:
    """Given where the tokens of one character start. In Chinese or Korean, one for each is in order."""
    places, tokens = np.unique(places, return_counts=True)
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)[places]
    is_syllable = ((codes >= 0x3400) & (codes < 0xA000)) | ((codes >= 0xAC00) & (codes < 0xD7B0))
    return int(((tokens > 1) | ~is_syllable).sum())


def _parts(text: str) -> Iterator[str]:
    """Cut before spaces, where tokenizers cut too."""
    start = 0
    while len(text) > (end := start + CHARACTERS_AT_ONCE):
        end = space if (space := text.rfind(" ", start + 1, end)) > 0 else end
        yield text[start:end]
        start = end
    yield text[start:]
