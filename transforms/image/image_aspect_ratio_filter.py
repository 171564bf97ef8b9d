from transforms.base import Threshold
from transforms.image._operator import EachImageFilter
from transforms.shared.pictures import Picture


class ImageAspectRatioFilter(EachImageFilter):
    """Keeps rows by the width of their images over the height, `aspect_ratios`."""

    min_ratio: float = 0.333
    """The least ratio to keep."""
    max_ratio: float | None = 3.0
    """The greatest ratio to keep."""

    def ranges(self) -> list[Threshold]:
        return [Threshold("aspect_ratios", self.min_ratio, self.max_ratio)]

    def measure(self, picture: Picture) -> tuple[float, ...]:
        width, height = picture.shape()
        return (width / height,)
