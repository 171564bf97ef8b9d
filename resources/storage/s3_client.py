"""The connection to S3, set up by the usual AWS variables and files. Its failures become OSErrors."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

THREADS = 16
ATTEMPTS = 6
SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
WRITES = ("PutObject", "CompleteMultipartUpload", "DeleteObject")

_creating = threading.Lock()


class Changed(OSError):
    """The object is not the version that the request named."""


class EmptyObject(OSError):
    """It has no first byte to begin a range with."""


def client(before_write: Callable[[], None] | None = None, timeout: float = 30) -> Any:
    """`before_write` is called before each attempt at a request that changes what readers see."""
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    # Clients may be shared by threads, but not the session that makes them.
    with _creating:
        return _client(settings, before_write, timeout)


@lru_cache(maxsize=1)
def _session(settings: frozenset[tuple[str, str]]) -> Any:
    return boto3.Session()


@lru_cache(maxsize=8)
def _client(
    settings: frozenset[tuple[str, str]], before_write: Callable[[], None] | None, timeout: float
) -> Any:
    config = Config(
        retries={"mode": "standard", "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS", ATTEMPTS))},
        connect_timeout=min(timeout, 10),
        read_timeout=timeout,
        max_pool_connections=2 * THREADS,
        # Many stores other than Amazon's reject the checksum trailers that boto3 sends by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        made = _session(settings).client("s3", config=config)
    except ValueError:
        raise OSError("The S3 endpoint must be a URL such as https://s3.example.com:9000") from None
    if before_write:
        for operation in WRITES:
            made.meta.events.register(f"request-created.s3.{operation}", lambda **_: before_write())
    return made


@contextmanager
def os_errors(url: str) -> Iterator[None]:
    """The cause is left out of tracebacks, as it may quote a signed request."""
    try:
        yield
    except ClientError as error:
        code, message = (error.response.get("Error", {}).get(field, "") for field in ("Code", "Message"))
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        kinds = {403: PermissionError, 404: FileNotFoundError, 409: Changed, 412: Changed, 416: EmptyObject}
        raise kinds.get(status, OSError)(_redacted(f"{url}: {message} ({code})")) from None
    except (BotoCoreError, Boto3Error) as error:
        raise OSError(_redacted(f"{url}: {error}")) from None


def _redacted(message: str) -> str:
    for secret in filter(None, (os.environ.get(name, "").strip() for name in SECRETS)):
        message = message.replace(secret, "***")
    return " ".join(re.sub(r"(?<=://)[^/\s]*@|(?<=Credential=).*", "***", message).split())
