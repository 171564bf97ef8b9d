import re
from typing import Annotated, ClassVar

import pyarrow as pa
from pydantic import BeforeValidator

from transforms.base import Threshold
from transforms.image._operator import EachImageFilter
from transforms.shared.pictures import Picture


def _in_bytes(size: object) -> object:
    if not isinstance(size, str):
        return size
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([KMGTPEZY])I?)?B?\s*", size.upper())
    if not match:
        raise ValueError(f"'{size}' is not a size such as 500, 124KB or 1.5MB")
    return float(match[1]) * 1024 ** " KMGTPEZY".index(match[2] or " ")


Size = Annotated[float, BeforeValidator(_in_bytes)]


class ImageSizeFilter(EachImageFilter):
    """Keeps rows by the bytes in their image files, `image_sizes`."""

    statistic_type: ClassVar[pa.DataType] = pa.int64()

    min_size: Size = 0
    """The least size to keep, such as `10KB`. As in Data-Juicer, KB and KiB both mean 1024 bytes."""
    max_size: Size | None = 1024**4
    """The greatest size to keep."""

    def ranges(self) -> list[Threshold]:
        return [Threshold("image_sizes", self.min_size, self.max_size)]

    def measure(self, picture: Picture) -> tuple[float, ...]:
        return (picture.file_size(),)
