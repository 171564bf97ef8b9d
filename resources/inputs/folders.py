"""An input as a source sees it: a file, or a folder whose version follows its files."""

import errno
import hashlib
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, BinaryIO, cast

from resources.storage import FileInfo, Folder
from resources.storage.folder import LINK
from transforms.source import InputFile, InputFolder


def folder_info(path: str, files: Mapping[str, FileInfo]) -> FileInfo:
    """`files` are all that lie below `path`."""
    listed = "".join(f"{name}\0{info.stamp}\0" for name, info in sorted(files.items()))
    stamp = hashlib.sha256(os.fsencode(listed)).hexdigest()[:32]
    return FileInfo(sum(info.size for info in files.values()), stamp, path)


def present_info(inputs: Folder, source: str, folder: str | None) -> FileInfo | None:
    return inputs.stat(source) if folder is None else folder_info(folder, inputs.list_unfollowed(folder))


def input_file(inputs: Folder, source: str, size: int, folder: str | None) -> InputFile:
    if folder is None:
        return InputFile(source, size, partial(inputs.open, source))
    listed, start = inputs.list_unfollowed(folder), len(folder) + bool(folder)
    files = {
        path[start:]: InputFile(path, info.size, partial(inputs.open, path))
        for path, info in sorted(listed.items())
        if info.stamp != LINK
    }
    links = sorted(path[start:] for path, info in listed.items() if info.stamp == LINK)
    return InputFolder(
        source, size, partial(_refuse, source), inputs.locate(folder).rstrip("/"), files, links
    )


def _refuse(source: str) -> BinaryIO:
    raise IsADirectoryError(errno.EISDIR, "Open one of the folder's files", source)


def sha256_of(file: InputFile) -> str:
    if isinstance(file, InputFolder):
        lines = [*(f"{name}\0{sha256_of(each)}" for name, each in file.files.items()), *file.links]
        return hashlib.sha256(os.fsencode("\0\0".join(lines))).hexdigest()
    with file.open() as stream:
        return hashlib.file_digest(cast(Any, stream), "sha256").hexdigest()
