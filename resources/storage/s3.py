"""A folder on an S3-compatible store."""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from resources.storage.folder import FileInfo, Folder, Item, Result
from resources.storage.s3_client import THREADS, client, os_errors
from resources.storage.s3_lease import Guard, Lease
from resources.storage.s3_reader import RangeReader

# A larger file goes up in parts. It appears with a last small request, just after a check of the lease.
ONE_REQUEST_BYTES = 8 << 20


def _info(size: int, etag: str) -> FileInfo:
    return FileInfo(size, f"{size}:" + etag.strip('"'))


@dataclass(frozen=True)
class S3Folder(Folder):
    guard: Guard | None = field(default=None, compare=False, repr=False)
    """Set while it is locked. It pickles too, so that workers stop writing when the lease is lost."""

    @property
    def _bucket(self) -> str:
        return self.url.removeprefix("s3://").partition("/")[0]

    def _key(self, path: str) -> str:
        return self.locate(path).removeprefix(f"s3://{self._bucket}/")

    @contextmanager
    def _request(self, path: str) -> Iterator[tuple[Any, dict[str, str]]]:
        with os_errors(self.locate(path)):
            yield client(self._bucket, self.guard), {"Bucket": self._bucket, "Key": self._key(path)}

    def exists(self) -> bool:
        with os_errors(self.url):
            page = client(self._bucket).list_objects_v2(Bucket=self._bucket, Prefix=self._key(""), MaxKeys=1)
        return bool(page.get("Contents")) or not self._key("")

    def list(self, prefix: str = "") -> dict[str, FileInfo]:
        root, below = self._key(""), self._key(f"{prefix}/" if prefix else "")
        with os_errors(self.locate(prefix)):
            paginator = client(self._bucket).get_paginator("list_objects_v2")
            return {
                entry["Key"].removeprefix(root): _info(entry["Size"], entry["ETag"])
                for page in paginator.paginate(Bucket=self._bucket, Prefix=below)
                for entry in page.get("Contents", [])
                # Consoles show such empty objects as folders.
                if entry["Size"] or not entry["Key"].endswith("/")
            }

    def stat(self, path: str) -> FileInfo | None:
        if not path:
            return None
        try:
            with self._request(path) as (s3, target):
                head = s3.head_object(**target)
        except FileNotFoundError:
            return None
        return _info(head["ContentLength"], head["ETag"])

    def open(self, path: str) -> BinaryIO:
        return io.BufferedReader(RangeReader(self._bucket, self._key(path)))

    @contextmanager
    def staging(self, near: str) -> Iterator[Path]:
        if self.guard:
            self.guard()  # Spares the work whose result could not be published.
        with TemporaryDirectory(prefix="dpk-") as folder:
            yield Path(folder, "staged")

    def publish(self, staged: Path, path: str, *, durable: bool = True) -> FileInfo:
        size = staged.stat().st_size
        with self._request(path) as (s3, target):
            if size <= ONE_REQUEST_BYTES:
                return _info(size, s3.put_object(Body=staged.read_bytes(), **target)["ETag"])
            s3.upload_file(str(staged), **target)
            return _info(size, s3.head_object(**target)["ETag"])

    def copy(self, path: str, target: str, near: str) -> None:
        with self._request(target) as (s3, place):
            s3.copy({"Bucket": self._bucket, "Key": self._key(path)}, **place)

    def delete(self, paths: Iterable[str]) -> None:
        # One by one, as stores disagree on the checksum that a request for many must carry.
        def delete_one(path: str) -> None:
            with self._request(path) as (s3, target):
                s3.delete_object(**target)

        self.each(delete_one, paths)

    @contextmanager
    def lock(self, path: str) -> Iterator[None]:
        lease = Lease(self._bucket, self._key(path))
        with lease.held():
            object.__setattr__(self, "guard", Guard(lease))
            try:
                yield
            finally:
                object.__setattr__(self, "guard", None)

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        with ThreadPoolExecutor(THREADS) as threads:
            return [*threads.map(function, items)]
