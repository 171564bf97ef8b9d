"""Folders of files, on a local disk, on S3 or on the Hugging Face Hub."""

import os
import posixpath
from importlib.util import find_spec
from pathlib import Path

from resources.storage.folder import FileInfo, Folder
from resources.storage.local import LocalFolder
from transforms.errors import UsageError, install_hint

__all__ = ["FileInfo", "Folder", "absolute", "open_folder", "split_file"]


def absolute(location: str | os.PathLike[str]) -> str:
    """A path or URL in a form that means the same to every process."""
    text = os.fspath(location)
    if "://" not in text:
        return os.path.abspath(Path(text).expanduser())
    if {":", "@"} & {*text.partition("://")[2].partition("/")[0]}:
        # Locations are stored and shown, so this one is not even repeated.
        raise UsageError(
            "A location names a bucket, with no credentials or endpoint: s3://BUCKET/PATH. "
            "Those go in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    return text.rstrip("/") if text.partition("://")[2].strip("/") else text


def open_folder(location: str) -> Folder:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return LocalFolder(absolute(location))
    if scheme == "hf":
        from resources.storage.hub import HubFolder, check_pinned

        check_pinned(location)
        return HubFolder(location.rstrip("/"))
    if scheme != "s3":
        raise UsageError(f"Cannot open {scheme}:// locations. Use a local path, s3:// or hf://.")
    if not location.removeprefix("s3://").partition("/")[0]:
        raise UsageError(f"{location} names no bucket.")
    if find_spec("boto3") is None:
        raise UsageError(f"s3:// locations need boto3. {install_hint('s3')}")
    from resources.storage.s3 import S3Folder

    return S3Folder(location.rstrip("/"))


def split_file(location: str) -> tuple[Folder, str]:
    """The folder that holds a file, and the file's name in it."""
    if location.startswith("s3://"):
        # Documents name their images as "./a.png" or "../images/a.png", but keys are taken literally.
        bucket, _, key = location.removeprefix("s3://").partition("/")
        location = f"s3://{bucket}{posixpath.normpath('/' + key.lstrip('/'))}"
    parent, _, name = location.rpartition("/")
    return open_folder(parent or "/"), name
