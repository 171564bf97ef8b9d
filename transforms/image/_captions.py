"""The base of filters that score each caption against its images with a transformers model."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Literal

import pyarrow as pa
from pydantic import Field, PositiveInt

from transforms.base import Context
from transforms.errors import UsageError
from transforms.image._operator import ImageFilter, Measured
from transforms.models import file_digest, hub_cache, model_file
from transforms.shared.pictures import BadImage, Picture

GPU_BATCH = 32
# Preprocessing scales the short side up to the model's size, and the long side with it.
MAX_ELONGATION = 2000


@dataclass(frozen=True)
class _Pair:
    row: int
    chunk: int
    caption: str
    pixels: Any


@dataclass(frozen=True)
class _Loaded:
    model: Any
    tokenizer: Any
    image_processor: Any


class CaptionFilter(ImageFilter):
    requires: ClassVar[Mapping[str, str]] = {"torch": "vision", "transformers": "vision"}
    model_class: ClassVar[str]
    """The name of a class in transformers."""
    model_type: ClassVar[str]
    """What that class's config.json calls it."""

    trust_remote_code: bool = False
    """Let transformers run the code in the model's repository."""
    horizontal_flip: bool = False
    """Score the mirror image."""
    vertical_flip: bool = False
    """Score the image upside down."""
    reduce_mode: Literal["avg", "max", "min"] = "avg"
    """How the scores of a caption's images become one."""
    batch_size: PositiveInt | None = None
    """Images in one pass of the model: by default 32 on a GPU and 1 on a CPU. Above 1, a score's last
    digits depend on the images beside it."""
    image_special_token: str = Field("<__dj__image>", min_length=1)
    """Stands in the text for the row's next image. A text without one is the caption of all its images."""
    eoc_special_token: str = Field("<|__dj__eoc|>", min_length=1)
    """Ends a caption."""
    audio_special_token: str = "<__dj__audio>"
    """Is left out of captions."""
    video_special_token: str = "<__dj__video>"
    """Is left out of captions."""

    @property
    @abstractmethod
    def model_name(self) -> str: ...

    @abstractmethod
    def score(self, model: Any, inputs: Mapping[str, Any]) -> Any:
        """A tensor with the score of each text against the image at the same index."""

    def score_without_images(self) -> float:
        """For a caption whose image tokens come after the row's images have run out."""
        raise BadImage("missing_image", "the text has more image tokens than the row has images")

    def needs(self) -> list[str]:
        return [self.text_column]

    def state(self) -> Mapping[str, str]:
        if revision := self._revision():
            return {"model_revision": revision}
        files = sorted(path for path in Path(self.model_name).iterdir() if path.is_file())
        return {path.name: file_digest(path) for path in files if not path.name.startswith(".")}

    def measure_rows(self, batch: pa.Table, context: Context) -> list[Measured]:
        faults: dict[int, BadImage] = {}
        scores: list[dict[int, list[float]]] = [defaultdict(list) for _ in range(len(batch))]
        pairs = self._pairs(batch, context, scores, faults)
        # The model is loaded by the first pair, so data without images never needs it.
        for first in pairs:
            size = self.batch_size or (1 if self._loaded.model.device.type == "cpu" else GPU_BATCH)
            group = [first, *islice(pairs, size - 1)]
            for pair, score in zip(group, self._score_pairs(group), strict=True):
                scores[pair.row][pair.chunk].append(score)
        reduce: Any = {"avg": fmean, "max": max, "min": min}[self.reduce_mode]
        return [
            faults.get(row) or [(reduce(chunks[chunk]),) for chunk in sorted(chunks)]
            for row, chunks in enumerate(scores)
        ]

    def _pairs(
        self,
        batch: pa.Table,
        context: Context,
        scores: list[dict[int, list[float]]],
        faults: dict[int, BadImage],
    ) -> Iterator[_Pair]:
        """What the model must score. The rest is entered in `scores` or `faults`."""
        rows = zip(batch[self.text_column].to_pylist(), self.pictures(batch, context), strict=True)
        for row, (text, pictures) in enumerate(rows):
            if not pictures:
                continue
            unused = iter(pictures)
            try:
                for chunk, (caption, count) in enumerate(self._captions(text or "", len(pictures))):
                    own = list(islice(unused, count))
                    if not own:
                        scores[row][chunk].append(self.score_without_images())
                    for picture in own:
                        yield _Pair(row, chunk, caption, self._prepare(picture))
                # An image that no caption names must be sound too.
                for picture in unused:
                    picture.pixels()
            except BadImage as fault:
                faults[row] = BadImage(fault.reason, fault.detail)

    def _captions(self, text: str, images: int) -> Iterator[tuple[str, int]]:
        """Each caption, and how many images it takes."""
        chunks = text.split(self.eoc_special_token)
        if self.image_special_token not in text:
            chunks = [self.image_special_token * images + " ".join(chunk.strip() for chunk in chunks)]
        for chunk in chunks:
            if count := chunk.count(self.image_special_token):
                for token in self.image_special_token, self.audio_special_token, self.video_special_token:
                    chunk = chunk.replace(token, "").strip()
                yield chunk, count

    def _prepare(self, picture: Picture) -> Any:
        from PIL import ImageOps

        image = picture.pixels()
        if image.height == 1 or max(image.size) > MAX_ELONGATION * min(image.size):
            raise BadImage(
                "unusable_image", f"{picture.name} is {image.width}x{image.height}, too thin to score"
            )
        if self.horizontal_flip:
            image = ImageOps.mirror(image)
        if self.vertical_flip:
            image = ImageOps.flip(image)
        return self._loaded.image_processor(images=image, return_tensors="pt")["pixel_values"][0]

    def _score_pairs(self, pairs: list[_Pair]) -> list[float]:
        import torch

        model = self._loaded.model
        tokens = self._loaded.tokenizer(
            [pair.caption for pair in pairs],
            padding=True,
            truncation=True,
            max_length=model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
        inputs = {
            "input_ids": tokens["input_ids"],
            "attention_mask": tokens["attention_mask"],
            "pixel_values": torch.stack([pair.pixels for pair in pairs]),
        }
        with torch.inference_mode():
            return list(
                self.score(model, {name: each.to(model.device) for name, each in inputs.items()}).tolist()
            )

    def _revision(self) -> str | None:
        """The Hub commit in use, or None for a folder."""
        if Path(self.model_name).is_file():
            raise UsageError(f"{self.model_name} is a file. Name the model's folder.")
        config = model_file(self.model_name, "config.json")
        try:
            found = json.loads(config.read_bytes())["model_type"]
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{config} is not the configuration of a transformers model.") from None
        if found != self.model_type:
            raise UsageError(f"{self.model_name} is a {found} model, not {self.model_type}.")
        return None if Path(self.model_name).is_dir() else config.parent.name

    @cached_property
    def _loaded(self) -> _Loaded:
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        name, where = (
            self.model_name,
            {
                "revision": self._revision(),
                "trust_remote_code": self.trust_remote_code,
                "cache_dir": hub_cache(),
            },
        )
        model, report = getattr(transformers, self.model_class).from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **where
        )
        # transformers would fill the gaps with random numbers.
        if report["missing_keys"]:
            raise UsageError(f"{name} is not a {self.model_class}: it lacks {min(report['missing_keys'])}.")
        # Published thresholds were made with Pillow's resizing, from which torchvision's differs.
        pillow = {"use_fast": False} if transformers.__version__.startswith("4.") else {"backend": "pil"}
        return _Loaded(
            model.to("cuda" if torch.cuda.is_available() else "cpu").eval(),
            transformers.AutoTokenizer.from_pretrained(name, **where),
            transformers.AutoImageProcessor.from_pretrained(name, **pillow, **where),
        )
