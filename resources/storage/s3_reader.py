"""Reads one version of an object by ranges, which grow for as long as it is read from front to back."""

import errno
import io
import time
from typing import Any

from botocore.exceptions import BotoCoreError

from resources.storage.s3_client import ATTEMPTS, EmptyObject, client, os_errors

SMALLEST_RANGE = 64 << 10
LARGEST_RANGE = 16 << 20


class RangeReader(io.RawIOBase):
    def __init__(self, bucket: str, key: str) -> None:
        self.name = f"s3://{bucket}/{key}"
        self._request = {"Bucket": bucket, "Key": key}
        self._etag: str | None = None
        self._position = self._size = self._start = 0
        self._block, self._ahead = b"", SMALLEST_RANGE
        try:
            self._fetch(SMALLEST_RANGE)
        except EmptyObject:
            return

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Invalid argument")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        target = memoryview(buffer).cast("B")
        if not 0 <= self._position - self._start < len(self._block):
            goes_on = 0 <= self._position - self._start <= len(self._block) + SMALLEST_RANGE
            self._ahead = min(2 * self._ahead, LARGEST_RANGE) if goes_on else SMALLEST_RANGE
            self._fetch(min(len(target) + self._ahead, LARGEST_RANGE))
        piece = memoryview(self._block)[self._position - self._start :][: len(target)]
        target[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def _fetch(self, length: int) -> None:
        try:
            with os_errors(self.name):
                response, self._block = self._get(f"bytes={self._position}-{self._position + length - 1}")
        except EmptyObject:
            if self._etag is None:
                raise
            response = {}  # It has shrunk.
        # Compared here, since stores disagree on how If-Match spells an ETag, and some ignore it.
        if self._etag not in (None, response.get("ETag", "")):
            self._block = b""
            raise OSError(f"{self.name} changed while it was being read")
        self._start = self._position
        self._size = int(response.get("ContentRange", f"/{len(self._block)}").rpartition("/")[2])
        self._etag = response["ETag"]

    def _get(self, span: str, attempt: int = 1) -> tuple[dict[str, Any], bytes]:
        response = client(self._request["Bucket"]).get_object(Range=span, **self._request)
        try:
            return response, response["Body"].read()
        except BotoCoreError:
            # boto3 retries a request, but not an answer that breaks off.
            if attempt == ATTEMPTS:
                raise
        time.sleep(0.05 * 2**attempt)
        return self._get(span, attempt + 1)
