import math
from collections.abc import Mapping
from typing import Any, ClassVar

from transforms.base import LocalPath, Threshold
from transforms.image._captions import CaptionFilter


class ImageTextMatchingFilter(CaptionFilter):
    """Keeps rows by BLIP's probability that each caption matches its images, `image_text_matching_score`."""

    model_class: ClassVar[str] = "BlipForImageTextRetrieval"
    model_type: ClassVar[str] = "blip"

    hf_blip: LocalPath = "Salesforce/blip-itm-base-coco"
    """The model: a Hub name or a folder."""
    min_score: float = 0.003
    """The least score to keep."""
    max_score: float | None = 1.0
    """The greatest score to keep."""

    @property
    def model_name(self) -> str:
        return self.hf_blip

    def ranges(self) -> list[Threshold]:
        return [Threshold("image_text_matching_score", self.min_score, self.max_score)]

    def score(self, model: Any, inputs: Mapping[str, Any]) -> Any:
        return model(**inputs).itm_score.softmax(dim=-1)[:, 1]

    def score_without_images(self) -> float:
        # As in Data-Juicer: the mean of nothing fails every range, and the row's other captions decide.
        return math.nan if self.reduce_mode == "avg" else super().score_without_images()
