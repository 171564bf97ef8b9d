from collections.abc import Mapping
from typing import Any, ClassVar

from transforms.base import LocalPath, Threshold
from transforms.image._captions import CaptionFilter


class ImageTextSimilarityFilter(CaptionFilter):
    """Keeps rows by how alike CLIP finds each caption and its images, `image_text_similarity`.

    The score is CLIP's logit over 100, which for the published models is the cosine.
    """

    model_class: ClassVar[str] = "CLIPModel"
    model_type: ClassVar[str] = "clip"

    hf_clip: LocalPath = "openai/clip-vit-base-patch32"
    """The model: a Hub name or a folder."""
    min_score: float = 0.1
    """The least score to keep."""
    max_score: float | None = 1.0
    """The greatest score to keep."""

    @property
    def model_name(self) -> str:
        return self.hf_clip

    def ranges(self) -> list[Threshold]:
        return [Threshold("image_text_similarity", self.min_score, self.max_score)]

    def score(self, model: Any, inputs: Mapping[str, Any]) -> Any:
        return model(**inputs).logits_per_text.diagonal() / 100
