from typing import ClassVar

import pyarrow as pa

from transforms.base import Threshold
from transforms.image._operator import EachImageFilter
from transforms.shared.pictures import Picture


class ImageShapeFilter(EachImageFilter):
    """Keeps rows by `image_width` and `image_height`. An image passes if both are in range."""

    statistic_type: ClassVar[pa.DataType] = pa.int64()

    min_width: float = 1
    """The least width to keep, in pixels."""
    max_width: float | None = None
    """The greatest width to keep."""
    min_height: float = 1
    """The least height to keep."""
    max_height: float | None = None
    """The greatest height to keep."""

    def ranges(self) -> list[Threshold]:
        return [
            Threshold("image_width", self.min_width, self.max_width),
            Threshold("image_height", self.min_height, self.max_height),
        ]

    def measure(self, picture: Picture) -> tuple[float, ...]:
        return picture.shape()
