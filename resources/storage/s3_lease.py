"""The writer's lock on S3: an object that names its owner, and expires unless it is rewritten.

Every change to it is a conditional write. Its age is read from the store's clock alone.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import lru_cache
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from resources.storage.folder import Locked
from resources.storage.s3_client import Changed, client, os_errors

LEASE_SECONDS = 20.0
RENEWALS = 10
"""In the length of one lease."""
WRITABLE_SHARE = 0.6
"""Of a lease, in which a write may begin. The rest is its time to arrive."""


class LeaseLost(OSError):
    """Another run may be the writer by now."""


class _Record(BaseModel):
    owner: str = ""
    """Empty once it is released."""
    seconds: float = 0
    nonce: str = ""
    """Gives each renewal a new ETag."""


@dataclass(frozen=True)
class _Seen:
    record: _Record
    etag: str
    age: float


@dataclass(frozen=True)
class Lease:
    """Travels to the workers, which check it before they write."""

    bucket: str
    key: str
    owner: str = field(default_factory=lambda: uuid4().hex)
    seconds: float = field(default_factory=lambda: LEASE_SECONDS)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._take()
        done = threading.Event()
        renewing = threading.Thread(target=self._renew, args=(done,), daemon=True)
        try:
            self._check_store()
            renewing.start()
            yield
        finally:
            done.set()
            if renewing.is_alive():
                renewing.join(self.seconds / RENEWALS)
            # One that cannot be released expires.
            with suppress(OSError):
                self._replace_own(_Record())

    def check(self) -> None:
        """Raise LeaseLost unless a write that begins now is this writer's to make."""
        known = _writable(self)
        if known.start <= time.time() < known.end:
            return
        patience = time.monotonic() + self.seconds
        while True:
            asked, seen = time.time(), self._read()
            if seen is None or seen.record.owner != self.owner or time.monotonic() > patience:
                raise LeaseLost(
                    f"This run has lost its lease on {self._url} and stops writing, "
                    "as another run may have taken over. Run it again"
                )
            known.start, known.end = asked, asked + self.seconds * WRITABLE_SHARE - seen.age
            if time.time() < known.end:
                return
            # Nobody has taken it, so a driver that was only held up may still renew it.
            time.sleep(self.seconds / RENEWALS)

    def _take(self) -> None:
        """Only time tells a live owner from a dead one: the first renews, the second's lease runs out."""
        first = seen = self._read()
        give_up = time.monotonic() + (first.record.seconds if first else 0)
        while seen and seen.record.owner and seen.age <= seen.record.seconds and time.monotonic() < give_up:
            time.sleep(0.25)
            seen = self._read()
            if seen and first and seen.record.owner and seen.etag != first.etag:
                raise Locked
        try:
            self._write(self._record(), seen.etag if seen else None)
        except Changed:
            # A retry of a write whose answer was lost meets that write.
            if not ((seen := self._read()) and seen.record.owner == self.owner):
                raise Locked from None

    def _check_store(self) -> None:
        for false_condition in ({"IfNoneMatch": "*"}, {"IfMatch": f'"{uuid4().hex}"'}):
            with suppress(Changed):
                self._put(self._record(), **false_condition)
                raise OSError("the store ignores conditional writes, so it cannot keep two runs apart")
        with suppress(Changed):  # A retry of a write whose answer was lost meets that write.
            self._replace_own(self._record())

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(self.seconds / RENEWALS):
            with suppress(OSError):
                self._replace_own(self._record())

    def _replace_own(self, record: _Record) -> None:
        if (seen := self._read()) and seen.record.owner == self.owner:
            self._write(record, seen.etag)

    def _record(self) -> _Record:
        return _Record(owner=self.owner, seconds=self.seconds, nonce=uuid4().hex)

    @property
    def _url(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def _read(self) -> _Seen | None:
        try:
            with os_errors(self._url):
                response = client(self.bucket, timeout=5).get_object(Bucket=self.bucket, Key=self.key)
                body = response["Body"].read()
        except FileNotFoundError:
            return None
        try:
            record = _Record.model_validate_json(body)
        except ValidationError:  # The lock file of a local output that was copied here.
            record = _Record()
        now = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
        return _Seen(record, response["ETag"], (now - response["LastModified"]).total_seconds())

    def _write(self, record: _Record, etag: str | None) -> None:
        if etag is None:
            return self._put(record, IfNoneMatch="*")
        # HTTP quotes an ETag, but Ceph's gateway and DigitalOcean Spaces match only a bare one.
        for spelling in (etag, etag.strip('"')):
            try:
                return self._put(record, IfMatch=spelling)
            except Changed:
                if (seen := self._read()) is None or seen.etag != etag:
                    raise
        raise OSError("the store refuses conditional writes, so it cannot keep two runs apart")

    def _put(self, record: _Record, **condition: str) -> None:
        with os_errors(self._url):
            client(self.bucket, timeout=5).put_object(
                Bucket=self.bucket, Key=self.key, Body=record.model_dump_json(), **condition
            )


@dataclass
class _Span:
    """By the wall clock, which unlike the monotonic one goes on while a machine sleeps."""

    start: float = 0
    end: float = 0


@lru_cache(maxsize=8)
def _writable(lease: Lease) -> _Span:
    """When this process may write without asking again."""
    return _Span()


@dataclass(frozen=True)
class Guard:
    """`lease.check` as a callable that equals its copies, so that a worker keeps one client."""

    lease: Lease

    def __call__(self) -> None:
        self.lease.check()
