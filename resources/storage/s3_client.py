"""The connection to S3, set up by the usual AWS variables and files. Its failures become OSErrors."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import boto3
import botocore.session
from boto3.exceptions import Boto3Error
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

THREADS = 16
ATTEMPTS = 6
SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
WRITES = ("PutObject", "CopyObject", "CompleteMultipartUpload", "DeleteObject")
PUBLIC_BUCKETS = "DPK_PUBLIC_BUCKETS"
# Many stores other than Amazon's reject the checksum trailers that boto3 sends by default.
# These are only other defaults: the user's variables and profile still win.
CHECKSUMS = {
    name: (name, f"AWS_{name.upper()}", "when_required", None)
    for name in ("request_checksum_calculation", "response_checksum_validation")
}

_creating = threading.Lock()


class Changed(OSError):
    """The object is not the version that the request named."""


class EmptyObject(OSError):
    """It has no first byte to begin a range with."""


def client(bucket: str, before_write: Callable[[], None] | None = None, timeout: float = 30) -> Any:
    """`before_write` is called before each attempt at a request that changes what readers see."""
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    # Clients may be shared by threads, but not the session that makes them.
    with _creating:
        return _client(settings, _is_listed_as_public(bucket), before_write, timeout)


def _is_listed_as_public(bucket: str) -> bool:
    return bucket in os.environ.get(PUBLIC_BUCKETS, "").replace(",", " ").split()


def _agrees_to_pay() -> bool:
    """By the variable that GDAL ("requester") and Rust's object_store ("true") read."""
    return os.environ.get("AWS_REQUEST_PAYER", "").lower() in ("requester", "true")


@lru_cache(maxsize=1)
def _session(settings: frozenset[tuple[str, str]]) -> Any:
    return boto3.Session(botocore_session=botocore.session.Session(CHECKSUMS))


@lru_cache(maxsize=8)
def _client(
    settings: frozenset[tuple[str, str]],
    public: bool,
    before_write: Callable[[], None] | None,
    timeout: float,
) -> Any:
    signed = not public and _session(settings).get_credentials() is not None
    config = Config(
        retries={"mode": "standard", "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS", ATTEMPTS))},
        connect_timeout=min(timeout, 10),
        read_timeout=timeout,
        max_pool_connections=2 * THREADS,
    )
    if not signed:
        config = config.merge(Config(signature_version=UNSIGNED))
    try:
        made = _session(settings).client("s3", config=config)
    except ValueError:
        raise OSError("The S3 endpoint must be a URL such as https://s3.example.com:9000") from None
    if signed and _agrees_to_pay():
        made.meta.events.register(
            "before-parameter-build.s3", lambda params, **_: params.update(RequestPayer="requester")
        )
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
        advice = _why_refused(url, code) if status == 403 else ""
        raise kinds.get(status, OSError)(_redacted(f"{url}: {message} ({code})") + advice) from None
    except (BotoCoreError, Boto3Error) as error:
        raise OSError(_redacted(f"{url}: {error}")) from None


def _why_refused(url: str, code: str) -> str:
    """A store gives the same answer for each of these causes."""
    bucket = url.removeprefix("s3://").partition("/")[0]
    if _is_listed_as_public(bucket):
        return f". No credentials were sent, as {PUBLIC_BUCKETS} names this bucket"
    if client(bucket).meta.config.signature_version is UNSIGNED:
        return (
            ". No AWS credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        )
    advice = f". If it is a public bucket, set {PUBLIC_BUCKETS}={bucket} to read it without your credentials"
    if code in ("AccessDenied", "403") and not _agrees_to_pay():
        advice += ". If its readers pay for their requests, agree to that with AWS_REQUEST_PAYER=requester"
    return advice


def _redacted(message: str) -> str:
    for secret in filter(None, (os.environ.get(name, "").strip() for name in SECRETS)):
        message = message.replace(secret, "***")
    return " ".join(re.sub(r"(?<=://)[^/\s]*@|(?<=Credential=).*", "***", message).split())
