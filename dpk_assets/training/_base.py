import logging
import multiprocessing
import os
import pickle
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

import datasets
import numpy as np
import torch
from torch.utils.data import Dataset

from dpk_assets.training._cache import text_digest
from dpk_assets.training._files import drop_outdated, local_copy, open_table
from dpk_assets.training._sides import SIDES

Row: TypeAlias = dict[str, Any]
Messages: TypeAlias = list[dict[str, Any]]

TRUNCATIONS = ("left", "right", "middle", "error")
# Starting a worker costs about as much as measuring this many prompts.
ROWS_PER_WORKER = 2000

logger = logging.getLogger("dpk_assets.training")


class BaseTrainDataset(Dataset[Row], ABC):  # type: ignore[misc]
    """Chat prompts from Parquet as left-padded tensors. A subclass supplies the four abstract hooks.

    `data_files` is a file, an asset's folder or a URL, or a list of them. `config` needs only `.get`.
    `processor` is ignored. `max_samples` keeps that many rows, before filtering; -1 keeps all.
    """

    _table_handle: bytes
    _table_length: int

    def __init__(
        self,
        data_files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        tokenizer: Any,
        config: Any,
        processor: Any = None,
        max_samples: int | None = -1,
    ) -> None:
        self.data_files = self._normalize_data_files(data_files)
        self.original_data_files = list(self.data_files)
        self.tokenizer = tokenizer
        self.config = config
        self.max_samples = max_samples
        self._load_config()
        if self.truncation not in TRUNCATIONS:
            raise ValueError(f"truncation is {self.truncation!r}, not one of {', '.join(TRUNCATIONS)}.")
        if self._setting("split", "all") not in SIDES:
            raise ValueError(f"split is {self.config.get('split')!r}, not one of {', '.join(SIDES)}.")
        if self.max_prompt_length < 1:
            raise ValueError(f"max_prompt_length is {self.max_prompt_length}, but must be at least 1.")
        self._load_dataset()

    @abstractmethod
    def _build_messages(self, example: Row) -> Messages:
        """The row's prompt, as dicts with a role and content."""

    @abstractmethod
    def _apply_chat_template(self, messages: Messages) -> str:
        """The text that the model will see, special tokens included."""

    @abstractmethod
    def _extract_ground_truth(self, row_dict: Row) -> str:
        """What the reward function compares an answer with."""

    @abstractmethod
    def _get_data_source(self, row_dict: Row) -> str:
        """The name that selects the reward function."""

    def _load_config(self) -> None:
        """Extend it to read keys of your own."""
        self.cache_dir = os.path.expanduser(self._setting("cache_dir", "~/.cache/verl/rlhf"))
        self.prompt_key = self._setting("prompt_key", "prompt")
        self.max_prompt_length = self._setting("max_prompt_length", 1024)
        self.return_raw_chat = self._setting("return_raw_chat", False)
        self.truncation = self._setting("truncation", "error")
        self.filter_overlong_prompts = self._setting("filter_overlong_prompts", True)
        cpus = os.cpu_count() or 1
        self.num_workers = min(self._setting("filter_overlong_prompts_workers", max(1, cpus // 4)), cpus)
        self.serialize_dataset = False

    def _setting(self, key: str, default: Any) -> Any:
        value = self.config.get(key, None)
        return default if value is None else value

    def _normalize_data_files(self, data_files: Any) -> list[str]:
        several = not isinstance(data_files, str | os.PathLike)
        return [os.fspath(file) for file in (data_files if several else [data_files])]

    def _download_files(self) -> None:
        self.data_files = [local_copy(file, Path(self.cache_dir).absolute()) for file in self.data_files]

    def _load_dataset(self) -> None:
        cache = Path(self.cache_dir).absolute()
        try:
            self._download_files()
        finally:
            drop_outdated(cache)
        self.dataframe, self._files_digest = open_table(self.data_files, cache, self._setting("split", None))
        self._row_numbers = np.arange(len(self.dataframe), dtype=np.uint32)
        if 0 < (wanted := self.max_samples or 0) < len(self.dataframe):
            # Even with no seed, a resumed run must get the same sample.
            generator = np.random.default_rng(self._setting("seed", 0))
            shuffle = self._setting("shuffle", False)
            self._keep(generator.choice(len(self), wanted, replace=False) if shuffle else np.arange(wanted))
        self.rejected: Counter[str] = Counter()
        if self.filter_overlong_prompts:
            self._filter_long_prompts()
        self._origin = self._describe_origin()

    def _keep(self, positions: np.ndarray) -> None:
        self.dataframe = self.dataframe.select(positions, new_fingerprint=uuid4().hex)
        self._row_numbers = self._row_numbers[positions]

    def _filter_long_prompts(self) -> None:
        workers = min(self.num_workers, len(self) // ROWS_PER_WORKER)
        lengths = self.dataframe.map(
            self._measure,
            batched=True,
            with_indices=True,
            num_proc=workers if workers > 1 and not multiprocessing.current_process().daemon else None,
            remove_columns=self.dataframe.column_names,
            # A cached length would outlive an edit to a hook.
            keep_in_memory=True,
            load_from_cache_file=False,
            new_fingerprint=uuid4().hex,
            desc=f"Measuring prompts against {self.max_prompt_length} tokens",
        ).to_dict()
        fitting = np.flatnonzero(np.array(lengths["length"]) <= self.max_prompt_length)
        if too_long := len(self) - len(fitting):
            self.rejected["too_long"] = too_long
            summary = f"{too_long} too_long (max_prompt_length is {self.max_prompt_length})."
            if not len(fitting):
                raise ValueError(f"No prompt is left: {summary}")
            logger.warning("Left out %d of %d prompts: %s", too_long, len(self), summary)
            self._keep(fitting)

    def _measure(self, columns: Mapping[str, list[Any]], positions: list[int]) -> dict[str, list[int]]:
        names, texts = list(columns), []
        for position, values in zip(positions, zip(*columns.values(), strict=True), strict=True):
            try:
                texts.append(self._render(self._build_messages(dict(zip(names, values, strict=True)))))
            except Exception as error:
                number = self._row_numbers[position]
                raise ValueError(f"Row {number} gives no prompt: {type(error).__name__}: {error}") from error
        return {"length": list(self._lengths(texts))}

    def _render(self, messages: Messages) -> str:
        text = self._apply_chat_template(messages)
        if not isinstance(text, str):
            raise TypeError(f"_apply_chat_template gave {type(text).__name__}, not str: pass tokenize=False.")
        return text

    def _encode(self, texts: list[str]) -> list[list[int]]:
        encoded = self.tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)
        return list(encoded["input_ids"])

    def _lengths(self, texts: list[str]) -> Iterable[int]:
        """Counting needs no character offsets and no Python lists, which are half the work of encoding."""
        if not getattr(self.tokenizer, "is_fast", False):
            return map(len, self._encode(texts))
        self._encode([""])  # Clears any padding or truncation that an earlier call left in the backend.
        return map(len, self.tokenizer.backend_tokenizer.encode_batch_fast(texts, add_special_tokens=False))

    def __len__(self) -> int:
        return len(self.dataframe)

    def __iter__(self) -> Iterator[Row]:
        # Python's own way would take a hook's IndexError for the end.
        return (self[position] for position in range(len(self)))

    def __getitem__(self, item: int) -> Row:
        row = self.dataframe[int(item)]
        messages = self._build_messages(row)
        ids = self._truncate(self._encode([self._render(messages)])[0])
        padding = self.max_prompt_length - len(ids)
        mask = (torch.arange(self.max_prompt_length) >= padding).long()
        result = {
            "input_ids": torch.tensor([self._pad_id()] * padding + ids, dtype=torch.int64),
            "attention_mask": mask,
            "position_ids": (mask.cumsum(0) - 1).clamp(min=0),
            "raw_prompt_ids": ids,
            "index": self._index(row, item),
            "extra_info": self._extra_info(row),
            "reward_model": nested(row, "reward_model") | {"ground_truth": self._extract_ground_truth(row)},
            "data_source": self._get_data_source(row),
        }
        return result | {"raw_prompt": messages} if self.return_raw_chat else result

    def _truncate(self, ids: list[int]) -> list[int]:
        limit = self.max_prompt_length
        if len(ids) <= limit:
            return ids
        if self.truncation == "error":
            # The odd type is verl's, which callers catch.
            raise NotImplementedError(
                f"A prompt has {len(ids)} tokens, but max_prompt_length is {limit}. "
                "Set filter_overlong_prompts, or another truncation."
            )
        head = {"left": 0, "right": limit, "middle": limit // 2}[self.truncation]
        return ids[:head] + ids[len(ids) - (limit - head) :]

    def _pad_id(self) -> int:
        for token_id in (self.tokenizer.pad_token_id, self.tokenizer.eos_token_id):
            if token_id is not None:
                return int(token_id)
        raise ValueError("The tokenizer has neither a pad token nor an EOS token to pad with.")

    def _extra_info(self, row: Row) -> Row:
        return deepcopy(row | nested(row, "extra_info"))

    def _index(self, row: Row, item: int) -> Any:
        for index in (row.get("index"), nested(row, "extra_info").get("index")):
            if index is not None:
                return index
        # A subclass that puts a table of its own in place has rows that the files do not number.
        return int(self._row_numbers[item]) if len(self._row_numbers) == len(self) else item

    def _describe_origin(self) -> dict[str, str]:
        """Digests of all that decides which item lies at a position."""
        template = [
            getattr(self.tokenizer, "chat_template", None),
            self.config.get("apply_chat_template_kwargs"),
        ]
        return {
            "files": self._files_digest,
            "tokenizer": text_digest(sorted(self.tokenizer.get_vocab().items())),
            "chat template": text_digest(template),
            "choice of rows": text_digest(self._row_numbers.tobytes()),
        }

    def state_dict(self) -> dict[str, str]:
        """What a `StatefulDataLoader` saves beside its position."""
        return dict(self._origin)

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Refuses a checkpoint whose position would now mean other items."""
        if changed := [name for name, digest in state.items() if self._origin.get(name) != digest]:
            message = f"Changed since the checkpoint: {', '.join(changed)}."
            if not self._setting("allow_changed_data", False):
                raise RuntimeError(f"{message} Set allow_changed_data to go on all the same.")
            logger.warning(message)

    def resume_dataset_state(self) -> None:
        """Reads and filters the original files again, and checks that they give the same items."""
        resumed = object.__new__(type(self))
        resumed.__dict__.update(self.__dict__, data_files=list(self.original_data_files))
        resumed._load_dataset()
        resumed.load_state_dict(self._origin)
        self.__dict__.update(resumed.__dict__)

    @cached_property
    def dataframe(self) -> datasets.Dataset:
        """The rows that passed the filter. An unpickled copy opens them when they are first needed."""
        try:
            return pickle.loads(self._table_handle)
        except FileNotFoundError:  # Another machine, or a cleared cache.
            self.resume_dataset_state()
        if len(self.dataframe) != self._table_length:
            del self.dataframe
            raise RuntimeError(f"The table is not in {self.cache_dir}, and the files now give another.")
        return self.dataframe

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        if self.serialize_dataset or ("dataframe" in state and not _is_cached(self.dataframe)):
            state["dataframe"] = datasets.Dataset(self.dataframe.with_format("arrow")[:])
        elif "dataframe" in state:
            # A mapped table pickles as its paths and row selection, so a subclass's changes to it survive.
            state.update(_table_handle=pickle.dumps(state.pop("dataframe")), _table_length=len(self))
        return state


def _is_cached(table: datasets.Dataset) -> bool:
    """A newer version takes a table's place in the cache, while its readers still have it mapped."""
    return all(os.path.exists(file["filename"]) for file in table.cache_files)


def nested(row: Row, column: str) -> Row:
    """The object in a column, or an empty one where the row has none."""
    value = row.get(column)
    return value if isinstance(value, dict) else {}
