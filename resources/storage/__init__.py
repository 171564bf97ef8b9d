"""Folders of files, on a local disk or on S3."""

import os
from pathlib import Path

from resources.storage.folder import FileInfo, Folder
from resources.storage.local import LocalFolder
from transforms.errors import UsageError

__all__ = ["FileInfo", "Folder", "absolute", "open_folder", "split_file"]


def absolute(location: str | os.PathLike[str]) -> str:
    """A path or URL in a form that means the same to every process."""
    text = os.fspath(location)
    return text.rstrip("/") if "://" in text else os.path.abspath(Path(text).expanduser())


def open_folder(location: str) -> Folder:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return LocalFolder(absolute(location))
    raise UsageError(f"Cannot open {scheme}:// locations. Use a local path or s3://.")


def split_file(location: str) -> tuple[Folder, str]:
    """The folder that holds a file, and the file's name in it."""
    parent, _, name = location.rpartition("/")
    return open_folder(parent or "/"), name
