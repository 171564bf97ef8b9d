"""Opens images. Whatever is wrong with one image raises BadImage; a failing disk or network does not."""

import errno
import io
import struct
import warnings
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, TypeVar
from urllib.parse import unquote, unquote_to_bytes

from transforms.base import Context

if TYPE_CHECKING:
    from PIL.Image import Image

Result = TypeVar("Result")

NO_SUCH_FILE = (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)


class BadImage(Exception):
    """Removes one row, with this reason and detail in the ledger."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Picture:
    """One image of a row: its bytes or their Base64 if the row holds them, or else its file."""

    path: str | None
    content: bytes | str | None
    source: str
    context: Context

    @property
    def name(self) -> str:
        return self.path[:200] if self.path else "an embedded image"

    def file_size(self) -> int:
        with self.open() as stream:
            stream.seek(0, io.SEEK_END)
            return stream.tell()

    def shape(self) -> tuple[int, int]:
        """Width and height when upright, from the header."""
        return self._read(_upright_shape)

    def pixels(self) -> "Image":
        """The first frame, in RGB, as a viewer shows it."""
        return self._read(_shown_pixels)

    def open(self) -> BinaryIO:
        if self.content is not None:
            return io.BytesIO(_decoded(self.content) if isinstance(self.content, str) else self.content)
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

        with self.open() as stream, _strict_pillow():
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


def is_picture(encoded: str) -> bool:
    try:
        with _strict_pillow():
            _open_image(io.BytesIO(_decoded(encoded)))
    except Exception:
        return False
    return True


def _decoded(text: str) -> bytes:
    """From Base64 in either alphabet, with or without padding and line breaks, or from a data URL."""
    if text[:5].lower() == "data:":
        header, _, text = text.partition(",")
        if not header.lower().endswith(";base64"):
            return unquote_to_bytes(text)
        text = unquote(text)
    digits = "".join(text.split()).rstrip("=")
    try:
        return b64decode(digits + "=" * (-len(digits) % 4), b"-_", validate=True)
    except ValueError:
        raise BadImage("broken_image", "an embedded image is text, but not Base64") from None


@contextmanager
def _strict_pillow() -> Iterator[None]:
    from PIL import ImageFile

    # Some libraries turn this on for the whole process. A trainer's Pillow may not have it on.
    before, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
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


def _shown_pixels(stream: BinaryIO) -> "Image":
    from transforms.shared.viewing import as_shown

    return as_shown(_open_image(stream))


def _upright_shape(stream: BinaryIO) -> tuple[int, int]:
    from transforms.shared.viewing import SIDEWAYS, orientation

    image = _open_image(stream)
    width, height = image.size
    # Pillow turns a TIFF as it opens it, and decodes a whole PNG to look for EXIF behind the pixels.
    if image.format == "TIFF" or (image.format == "PNG" and not _png_may_have_exif(stream)):
        return width, height
    return (height, width) if orientation(image) in SIDEWAYS else (width, height)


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
