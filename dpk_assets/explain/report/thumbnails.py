"""Small copies of the images that an image step judged, to embed in the page."""

import errno
import io
from base64 import b64encode
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import BinaryIO, cast

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from resources.planning.integrity import outside_location
from resources.storage import open_folder, split_file
from resources.storage.inputs import InputFolders
from transforms.base import Context
from transforms.errors import UsageError
from transforms.shared.picture_columns import pictures_of
from transforms.shared.pictures import BadImage, Picture

SIDE = 160
PER_DOCUMENT = 2


@dataclass(frozen=True)
class Thumbnail:
    name: str
    data_url: str | None
    """None for an image that is broken or out of reach, since the inputs may lie on another machine."""


@dataclass(frozen=True)
class _InputFolder:
    urls: Mapping[str, str]

    def open(self, path: str, source: str) -> BinaryIO:
        inputs = InputFolders.of({name: open_folder(url) for name, url in self.urls.items()})
        folder, name = split_file(outside_location(inputs, path, source))
        # As in a run, only regular files are opened.
        if folder.stat(name) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file", path)
        return folder.open(name)


def thumbnails(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, list[Thumbnail]]:
    if "image_column" not in step.options or not step.parent:
        return {}
    columns = step.options["image_column"], step.options.get("image_bytes_column", "")
    inputs, found = cast(Context, _InputFolder(output.record.inputs)), {}
    for doc, row in output.rows(output.steps[step.parent]).find(output.ranking, docs, columns).items():
        paths, contents = (row.values.get(column) for column in columns)
        pictures = pictures_of(paths, contents, output.ranking.identity(doc)[0], inputs)
        found[doc] = [_thumbnail(picture) for picture in pictures[:PER_DOCUMENT]]
    return found


def _thumbnail(picture: Picture) -> Thumbnail:
    try:
        image = picture.pixels()
    except (BadImage, OSError, UsageError):
        return Thumbnail(picture.name, None)
    image.thumbnail((SIDE, SIDE))
    image.info.clear()  # Comments and the like are not ours to pass on.
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=70)
    return Thumbnail(picture.name, f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}")
