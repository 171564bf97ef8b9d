"""Opens images. Whatever is wrong with one image raises BadImage; a failing disk or network does not."""

import errno
import io
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from transforms.base import Context

if TYPE_CHECKING:
    from PIL.Image import Image

Result = TypeVar("Result")

NO_SUCH_FILE = (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)
EXIF_ORIENTATION = 0x0112
SIDEWAYS = (5, 6, 7, 8)


class BadImage(Exception):
    """Removes one row, with this reason and detail in the ledger."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Picture:
    """One image of a row: its bytes if the row holds them, or else its file."""

    path: str | None
    content: bytes | None
    source: str
    context: Context

    @property
    def name(self) -> str:
        return self.path[:200] if self.path else "an embedded image"

    def file_size(self) -> int:
        with self._open() as stream:
            stream.seek(0, io.SEEK_END)
            return stream.tell()

    def shape(self) -> tuple[int, int]:
        """Width and height when upright, from the header."""
        return self._read(_upright_shape)

    def pixels(self) -> "Image":
        """The first frame, upright and in RGB."""
        return self._read(_upright_pixels)

    def _open(self) -> BinaryIO:
        if self.content is not None:
            return io.BytesIO(self.content)
        if not self.path or "\0" in self.path:
            raise BadImage("missing_image", "an entry of the image list is not a path")
        try:
            return self.context.open(self.path, self.source)
        except OSError as error:
            if error.errno in NO_SUCH_FILE or isinstance(error, FileNotFoundError):
                raise BadImage("missing_image", f"{self.name}: {error.strerror or 'No such file'}") from None
            raise

    def _read(self, look: Callable[[BinaryIO], Result]) -> Result:
        from PIL import Image, UnidentifiedImageError

        with self._open() as stream, _tolerant_pillow():
            try:
                return look(stream)
            except Exception:
                # Pillow raises OSError for bad data too. Trying again from memory tells the two apart.
                stream.seek(0)
                content = stream.read()
            try:
                return look(io.BytesIO(content))
            except Image.DecompressionBombError:
                limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
                raise BadImage("oversized_image", f"{self.name} has more than {limit:,} pixels") from None
            except UnidentifiedImageError:
                raise BadImage("broken_image", f"{self.name} is in no known image format") from None
            except MemoryError:
                raise
            except Exception as error:
                raise BadImage("broken_image", f"{self.name}: {error}") from None


def pictures_of(paths: Any, contents: Any, source: str, context: Context) -> list[Picture]:
    """From a row's two cells, each of which holds a list, one value or nothing."""
    embedded = [content if isinstance(content, bytes) and content else None for content in _listed(contents)]
    pairs = zip_longest(_listed(paths), embedded if any(embedded) else [])
    return [Picture(path, content, source, context) for path, content in pairs]


def _listed(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [cell] if cell else []


@contextmanager
def _tolerant_pillow() -> Iterator[None]:
    from PIL import ImageFile

    before, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = before


def _open_image(stream: BinaryIO) -> "Image":
    from PIL import Image

    image = Image.open(stream)
    if image.format == "EPS":
        raise ValueError("PostScript is a program, and is not run")
    return image


def _upright_pixels(stream: BinaryIO) -> "Image":
    from PIL import ImageOps

    image = _open_image(stream)
    ImageOps.exif_transpose(image, in_place=True)
    return image if image.mode == "RGB" else image.convert("RGB")


def _upright_shape(stream: BinaryIO) -> tuple[int, int]:
    image = _open_image(stream)
    width, height = image.size
    # Pillow turns a TIFF as it opens it, and decodes a whole PNG to look for EXIF behind the pixels.
    if image.format == "TIFF" or (image.format == "PNG" and not _png_may_have_exif(stream)):
        return width, height
    return (height, width) if image.getexif().get(EXIF_ORIENTATION) in SIDEWAYS else (width, height)


def _png_may_have_exif(stream: BinaryIO) -> bool:
    stream.seek(8)
    while len(head := stream.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            keyword = stream.read(min(length, 80))
            length -= len(keyword)
            if keyword.startswith((b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp")):
                return True
        elif kind in (b"eXIf", b"IEND"):
            return bool(kind == b"eXIf")
        stream.seek(length + 4, io.SEEK_CUR)
    return False
