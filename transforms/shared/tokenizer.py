"""A Hugging Face tokenizer over Arrow columns, with the same ids on tokenizers 1.0 and 0.2x."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.errors import UsageError
from transforms.models import file_digest, model_file
from transforms.shared.code_markers import ALL_MARKERS
from transforms.shared.declared_tokens import Declared, without_control_pieces
from transforms.shared.tokenizer_files import side_file

Ids: TypeAlias = NDArray[np.int64]

# The library can take 100 bytes of memory for each character, so it is given about this many at once.
PIECE = 1 << 18
# The characters on each side of a cut that are looked at to see whether a token ends there.
CONTEXT = 256
WORD_END = re.compile(r"\w(?=\W)")


@dataclass(frozen=True)
class _Summary:
    vocab_size: int
    eod_id: int | None
    added: list[dict[str, Any]]
    amendments: dict[str, Any]
    """Where tokenizer.json is not to be taken at its word."""
    text: str | None
    """What to load, if not that file."""


@dataclass(frozen=True)
class Tokenizer:
    """Never truncates or pads. Nothing is read until it is first needed."""

    name: str
    """A Hub name, a folder, or a tokenizer.json."""
    revision: str | None = None
    token: str | None = field(default=None, repr=False)
    add_special_tokens: bool = True
    """Whether the tokenizer's own marks, such as `[CLS]` and `[SEP]`, go around each text."""
    parse_special_tokens: bool = False
    """Whether `<|endoftext|>` in a text becomes the control token, as a rendered chat template needs."""

    def encode(self, texts: pa.Array | pa.ChunkedArray, *, bare: bool = False) -> pa.ListArray:
        """The ids of each text, as list<int64>; if `bare`, without `marks`. A null is an empty text."""
        counts, ids = [0], [np.empty(0, np.int64)]
        for group in _groups(texts):
            if len(group[0]) > 2 * PIECE:
                pieces = list(self._encode_long(group[0]))[slice(1, -1) if bare else slice(None)]
                counts.append(sum(map(len, pieces)))
                ids += pieces
            else:
                encodings = self._encodings(group, self.add_special_tokens and not bare)
                counts += map(len, encodings)
                ids.append(_joined_ids(encodings))
        return pa.ListArray.from_arrays(pa.array(np.cumsum(counts), pa.int32()), np.concatenate(ids))

    def encode_each(self, texts: Iterable[str]) -> list[Ids]:
        """As `encode`, for texts that are not in Arrow and need not go there."""
        ids = []
        for group in _in_groups(texts):
            if len(group[0]) > 2 * PIECE:
                ids.append(np.concatenate([*self._encode_long(group[0])]))
            else:
                ids += map(_own_ids, self._encodings(group, self.add_special_tokens))
        return ids

    def encode_in_pieces(self, text: str, cuts: Iterable[int]) -> Iterator[tuple[int, Ids]]:
        """The bare ids of one text, cut at the first end of a token from each of `cuts` on.

        Each piece comes with the character at which it starts.
        """
        start = 0
        ends = (self._first_clean_cut(text, range(cut, min(cut + 100, len(text)))) for cut in cuts)
        for end in chain(filter(None, ends), [len(text)]):
            if end > start:
                lead = text[max(0, start - CONTEXT) : start]
                ids = self.encode(pa.array([lead + text[start:end]], pa.large_string()), bare=True)
                yield start, ids.values.to_numpy()[len(self._bare_ids(lead)) :]
                start = end

    def count(self, texts: pa.Array | pa.ChunkedArray) -> Ids:
        """The number of ids that `encode` gives for each text."""
        counts: list[int] = []
        for group in _groups(texts):
            if len(group[0]) > 2 * PIECE:
                counts.append(sum(map(len, self._encode_long(group[0]))))
            else:
                counts += map(len, self._encodings(group, self.add_special_tokens))
        return np.array(counts, np.int64)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """The vocabulary's spelling of each id."""
        return [self._backend.id_to_token(number) for number in ids]

    def state(self) -> dict[str, str]:
        """For `Transform.state`. Raises UsageError where the tokenizer is missing or is none."""
        state = {"tokenizer_sha256": file_digest(self.path), "vocab_size": str(self.vocab_size)}
        if amendments := self._summary.amendments:
            state["amendments_sha256"] = hashlib.sha256(json.dumps(amendments).encode()).hexdigest()
        if self.path.parent.parent.name == "snapshots":
            state["tokenizer_revision"] = self.path.parent.name
        return state

    @cached_property
    def path(self) -> Path:
        return model_file(self.name, "tokenizer.json", self.revision, self.token)

    @property
    def vocab_size(self) -> int:
        """One more than the largest id."""
        return self._summary.vocab_size

    @property
    def eod_id(self) -> int | None:
        """The id that ends a document, where the files beside the tokenizer name one."""
        return self._summary.eod_id

    @property
    def added_tokens(self) -> list[dict[str, Any]]:
        """The special tokens, and others that were added to the vocabulary, as tokenizer.json lists them."""
        return self._summary.added

    @cached_property
    def added_ids(self) -> Mapping[str, int]:
        return {token["content"]: token["id"] for token in self.added_tokens}

    def file_beside(self, filename: str) -> Path | None:
        return side_file(self.name, self.path, filename, self.revision, self.token)

    def settings(self, filename: str) -> dict[str, Any]:
        """A JSON file beside the tokenizer; empty if there is none."""
        return _read_json(path) if (path := self.file_beside(filename)) else {}

    @cached_property
    def _summary(self) -> _Summary:
        # Reading the JSON takes a tenth of the time of loading it, and every run needs this much.
        spec = _read_json(self.path)
        if not isinstance(spec.get("model"), dict) or not spec["model"].get("vocab"):
            raise UsageError(f"{self.path} is not a tokenizer.json: it has no vocabulary.")
        # The files beside one of another name may well be another tokenizer's.
        declared = Declared(spec, self.settings if self.path.name == "tokenizer.json" else lambda _: {})
        try:
            ids, added, end = declared.ids, declared.added, declared.end
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise UsageError(f"the files in {self.path.parent} declare a token wrongly: {error!r}") from error
        if not self.parse_special_tokens:
            added = [
                token | {"special": True} if token["content"] in ALL_MARKERS else token for token in added
            ]
        amendments: dict[str, Any] = {} if added == spec.get("added_tokens") else {"added_tokens": added}
        if spec["model"].get("dropout"):
            amendments["model"] = {"dropout": None}  # It serves training, and would leave the ids to chance.
        amended = spec | amendments | {"model": spec["model"] | amendments.get("model", {})}
        final = amended if self.parse_special_tokens else without_control_pieces(amended, end)
        text = json.dumps(final) if amendments or final is not amended else None
        return _Summary(max(ids.values()) + 1, None if end is None else ids[end], added, amendments, text)

    @cached_property
    def _backend(self) -> Any:
        import tokenizers

        path, text = self.path, self._summary.text
        try:
            backend: Any = (
                tokenizers.Tokenizer.from_str(text) if text else tokenizers.Tokenizer.from_file(str(path))
            )
            if hasattr(backend, "compile"):
                return backend.compile()
        except Exception as error:
            raise UsageError(f"the tokenizer in {path} cannot be loaded: {error}") from error
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = not self.parse_special_tokens
        return backend

    def _encodings(self, texts: list[str], add_special_tokens: bool) -> Any:
        if type(self._backend).__name__ != "CompiledTokenizer":
            return self._backend.encode_batch_fast(texts, add_special_tokens=add_special_tokens)
        return self._backend.encode_batch(
            texts,
            add_special_tokens=add_special_tokens,
            encode_special_tokens=not self.parse_special_tokens,
            padding=None,
            truncation=None,
        )

    def _bare_ids(self, text: str) -> Ids:
        return _joined_ids(self._encodings([text], False))

    @cached_property
    def marks(self) -> tuple[Ids, Ids]:
        """The ids that the tokenizer puts before and after a text."""
        bare, marked = self._bare_ids("a"), _joined_ids(self._encodings(["a"], self.add_special_tokens))
        start = next(at for at in range(len(marked) + 1) if np.array_equal(marked[at:][: len(bare)], bare))
        return marked[:start], marked[start + len(bare) :]

    def _encode_long(self, text: str) -> Iterator[Ids]:
        """The ids of a long text, piece by piece.

        A piece is encoded behind the end of the one before it, whose ids are then dropped, since
        many tokenizers treat the start of a text specially.
        """
        before, after = self.marks
        yield before
        start = overlap = 0
        while start < len(text):
            cut = self._next_cut(text, start + PIECE) if len(text) - start > 2 * PIECE else len(text)
            end = cut or start + 2 * PIECE
            repeated = len(self._bare_ids(text[start - overlap : start]))
            yield self._bare_ids(text[start - overlap : end])[repeated:]
            start, overlap = end, CONTEXT if cut else 0
        yield after

    def _next_cut(self, text: str, first: int) -> int | None:
        """A place from `first` on where what follows does not change the tokens before it."""
        word_ends = (match.end() for match in WORD_END.finditer(text, first, first + PIECE))
        return self._first_clean_cut(text, chain(islice(word_ends, 100), range(first, first + 100)))

    def _first_clean_cut(self, text: str, cuts: Iterable[int]) -> int | None:
        for cut in cuts:
            start = max(0, cut - CONTEXT)
            left = self._bare_ids(text[start:cut])
            if np.array_equal(left, self._bare_ids(text[start : cut + CONTEXT])[: len(left)]):
                return cut
        return None


def _groups(texts: pa.Array | pa.ChunkedArray) -> Iterator[list[str]]:
    return _in_groups(texts.fill_null("").to_numpy(zero_copy_only=False))


def _in_groups(texts: Iterable[str]) -> Iterator[list[str]]:
    """Consecutive texts, at most two pieces' worth at a time; a longer text comes alone."""
    group: list[str] = []
    size = 0
    for text in texts:
        if group and size + len(text) > 2 * PIECE:
            yield group
            group, size = [], 0
        group.append(text)
        size += len(text)
    if group:
        yield group


def _own_ids(encoding: Any) -> Ids:
    if len(encoding) and hasattr(type(encoding), "ids_dlpack"):
        return np.asarray(np.from_dlpack(encoding.ids_dlpack), np.int64)
    return np.array(encoding.ids, np.int64)


def _joined_ids(encodings: list[Any]) -> Ids:
    total = sum(map(len, encodings))
    # DLPack makes no Python integers, but has a cost for each text that short ones do not repay.
    if total > 64 * len(encodings) and hasattr(type(encodings[0]), "ids_dlpack"):
        return np.concatenate([np.from_dlpack(each.ids_dlpack) for each in encodings if len(each)])
    return np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int64, total)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}") from error
    if not isinstance(found, dict):
        raise UsageError(f"{path} is not a JSON object.")
    return found
