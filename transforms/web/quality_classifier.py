import json
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, ClassVar
from zlib import crc32

from pydantic import Field, PositiveInt

from transforms.base import LocalPath
from transforms.errors import UsageError
from transforms.models import file_digest, hub_cache, model_file
from transforms.web._classifier import Classifier, check_label

GPU_BATCH = 32
WIDTH_STEP = 128
"""In a batch, a text is padded to the next multiple of this many tokens."""
MOST_CHARACTERS_PER_TOKEN = 32
"""Spares tokenizing all of a long text for the sake of its start."""


class QualityClassifier(Classifier):
    """Adds `quality_score` from a transformers text classifier, by default FineWeb-Edu's.

    The score is the model's one output, or else the probability of `label`. It is null for a null or blank
    text. A GPU is used where there is one. Put the threshold in a `filter` after this step: FineWeb-Edu keeps
    `quality_score > 2.5`.
    """

    requires: ClassVar[Mapping[str, str]] = {"torch": "classifiers", "transformers": "classifiers"}

    model_url: LocalPath = "HuggingFaceFW/fineweb-edu-classifier"
    """A Hugging Face Hub name or a folder."""
    model_revision: str | None = None
    """A branch, tag or commit on the Hub."""
    label: str | None = None
    """For a model with several outputs, the one to score."""
    max_tokens: int = Field(512, ge=8)
    """How much of each text's start the model reads, up to its own limit."""
    batch_size: PositiveInt | None = None
    """Texts in one pass of the model: by default 32 on a GPU, and 1 on a CPU, where more gain nothing."""

    def state(self) -> Mapping[str, str]:
        self._output  # noqa: B018 (a wrong model or label is refused before any work)
        if self._commit:
            return {"model_revision": self._commit}
        files = sorted(path for path in Path(self.model_url).iterdir() if path.is_file())
        return {path.name: file_digest(path) for path in files if not path.name.startswith(".")}

    def scores(self, texts: list[str]) -> list[float]:
        """A pass rounds differently with its shape and with a text's seat in it. So both follow from the text
        alone, and seats that stay empty are filled with copies."""
        if not texts:
            return []
        tokenizer, model = self._loaded
        size = self.batch_size or (1 if model.device.type == "cpu" else GPU_BATCH)
        limit = min(self.max_tokens, tokenizer.model_max_length, self._positions)
        queues: dict[tuple[int, bool], list[list[int]]] = defaultdict(lambda: [[] for _ in range(size)])
        starts = [text[: limit * MOST_CHARACTERS_PER_TOKEN] for text in texts]
        tokens = [tokenizer(start, truncation=True, max_length=limit) for start in starts]
        for row, start in enumerate(starts):
            length = len(tokens[row]["input_ids"])
            width = max(length if size == 1 else min(length + -length % WIDTH_STEP, limit), 1)
            # transformers drops the mask of a batch without padding, and then runs another kernel.
            queues[width, length < width][crc32(start.encode()) % size].append(row)
        scores: dict[int | None, float] = {}
        for (width, _), seats in queues.items():
            for rows in zip_longest(*seats):
                filler = next(row for row in rows if row is not None)
                group = [tokens[filler if row is None else row] for row in rows]
                scores.update(zip(rows, self._pass(group, width), strict=True))
        return [scores[row] for row in range(len(texts))]

    def _pass(self, group: list[Any], width: int) -> list[float]:
        import torch

        tokenizer, model = self._loaded
        inputs = tokenizer.pad(group, padding="max_length", max_length=width, return_tensors="pt")
        with torch.inference_mode():
            logits = model(**inputs.to(model.device)).logits.cpu().double()
        if self._output is None:
            return list(logits[:, 0].tolist())
        are_independent = self._config.get("problem_type") == "multi_label_classification"
        return [float((row.sigmoid() if are_independent else row.softmax(0))[self._output]) for row in logits]

    @cached_property
    def _config_path(self) -> Path:
        if Path(self.model_url).is_file():
            raise UsageError(
                f"{self.model_url} is a file. Name the model's folder, or use `fasttext_classifier`."
            )
        return model_file(self.model_url, "config.json", self.model_revision)

    @property
    def _commit(self) -> str | None:
        return None if Path(self.model_url).is_dir() else self._config_path.parent.name

    @cached_property
    def _config(self) -> dict[str, Any]:
        try:
            config = dict(json.loads(self._config_path.read_bytes()))
        except (ValueError, TypeError):
            raise UsageError(f"{self._config_path} is not the configuration of a model.") from None
        if not any(name.endswith("ForSequenceClassification") for name in config.get("architectures") or []):
            raise UsageError(f"{self.model_url} is no text classifier (`...ForSequenceClassification`).")
        return config

    @property
    def _positions(self) -> int:
        """RoBERTa and its like keep the first two for padding."""
        reserved = 2 if self._config["model_type"].endswith(("roberta", "camembert", "mpnet")) else 0
        return int(self._config.get("max_position_embeddings", self.max_tokens + reserved)) - reserved

    @cached_property
    def _output(self) -> int | None:
        """The index of `label`. None where the model has one output only."""
        # transformers does not save its default of two labels.
        names = self._config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        if len(names) == 1 and self.label in (None, *names.values()):
            return None
        indexes = {name: int(index) for index, name in names.items()}
        return indexes[check_label(self.label, list(indexes))]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        where = {"revision": self._commit, "cache_dir": hub_cache(), "trust_remote_code": False}
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            self.model_url, dtype=torch.float32, output_loading_info=True, **where
        )
        # transformers would fill the gaps with random numbers.
        if report["missing_keys"]:
            raise UsageError(f"{self.model_url} lacks the weights {min(report['missing_keys'])}.")
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            self.model_url, padding_side="right", truncation_side="right", **where
        )
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        # A decoder reads its score at the last token that is not this one.
        model.config.pad_token_id = tokenizer.pad_token_id
        return tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
