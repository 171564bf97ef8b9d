"""Finds providers' keys with Kingfisher's scanner, which is offline.

Its `Validator` and `Revoker` send keys to their providers: never use them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from transforms.caches import cache_folder
from transforms.screening._spans import Finder, Span, line_before

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Rules, Scanner

DISTRIBUTION = "kingfisher-secret-scanner"

# Most rules want a quote or a space after a key. Prose, markup and URLs put these there instead.
_CLOSERS = b",)<]}&*|!?\\" + bytes(range(0x80, 0x100))
_CLOSERS_TO_SPACES = bytes.maketrans(_CLOSERS, b" " * len(_CLOSERS))
_STOP = re.compile(rb"\.(?!\S)")
# These match a whole JSON object. Other rules find the values in it.
_CONTAINERS = {"gcp-service-account", "gcp-application-default-credentials"}
_PASSWORDS = {"generic-credential-uri", "mongodb-connection-string", "curl-auth-user"}
# Hidden findings are parts of another rule's credential: mostly account names, but also these.
_SECRET_PARTS = ("-secret", "-passphrase", "-security-token", "-consumer-key")
_PLACEHOLDER = re.compile(rb"(?i)pass(word|wd)?|pwd|[$%].*|.*(?:[<{].*[>}]|\$[({]).*|\[.*\]|[*x.]+")
_BASE64_RUN = re.compile(rb"[A-Za-z0-9+/]{16,}")


@cache
def scanners() -> tuple[Scanner, Scanner]:
    """One that looks inside Base64 too, and one that does not."""
    from kingfisher_sdk import Scanner

    rules = loading_rules().result()
    return Scanner(rules), Scanner(rules, base64=False)


@cache
def loading_rules() -> Future[Rules]:
    """It takes half a second without the interpreter's lock, in which other libraries can load."""
    thread = ThreadPoolExecutor(1)
    loading = thread.submit(_load_rules)
    thread.shutdown(wait=False)
    return loading


def _load_rules() -> Rules:
    from kingfisher_sdk import Rules

    folder = cache_folder() / "kingfisher"
    lock = FileLock(cache_folder() / "kingfisher.lock")
    # Compiling takes ten times as long as loading, so the first worker does it for all.
    if not any(folder.glob("*.vscdb")):
        with suppress(Timeout):  # Kingfisher stores nothing in a folder that it does not trust.
            lock.acquire(timeout=30)
    try:
        return Rules(cache_dir=folder)
    finally:
        lock.release()


def _find(text: bytes) -> Iterator[Span]:
    thorough, plain = scanners()
    # The scanner takes a text with many NULs for UTF-16.
    text = text.replace(b"\0", b" ")
    spaced = _STOP.sub(b" ", text.translate(_CLOSERS_TO_SPACES)).replace(b": ", b"  ")
    for finding in [*thorough.scan(text), *(f for f in plain.scan(spaced) if _is_one_word(f))]:
        if span := _value(finding, text):
            yield span


def _rule(finding: Finding) -> str:
    return finding.rule_id.removeprefix("betterleaks.")


def _is_one_word(finding: Finding) -> bool:
    return _rule(finding) not in _PASSWORDS and " " not in finding.secret


def _value(finding: Finding, text: bytes) -> Span | None:
    """Only the secret itself, so that the code around it still parses."""
    rule, start, end = _rule(finding), finding.location["start_offset"], finding.location["end_offset"]
    found = text[start:end]
    # Alone, this rule takes any 40 characters after `key`, such as a commit's hash.
    is_aws_secret = rule == "aws-secret-access-key" and b"secret" in line_before(text, start, 40).lower()
    if not (finding.visible or rule.endswith(_SECRET_PARTS) or is_aws_secret):
        return None
    if finding.is_base64_encoded:
        return Span(start, end, "PASSWORD" if rule in _PASSWORDS else "KEY")
    if rule in _CONTAINERS:
        return None
    # Code that handles keys names the first line and the last, with no key between.
    if rule == "private-key" and sum(map(len, _BASE64_RUN.findall(found))) < 0.6 * len(found):
        return None
    if rule not in _PASSWORDS:
        return Span(start, end, "KEY")
    if rule == "mongodb-connection-string":
        start, end = start + found.index(b":", found.index(b"://") + 1) + 1, start + found.index(b"@")
    elif rule == "curl-auth-user":
        password = found.partition(b":")[2]
        start, end = end - len(password.lstrip(b"\"'")), start + len(found.rstrip(b"\"'"))
    return (
        Span(start, end, "PASSWORD") if start < end and not _PLACEHOLDER.fullmatch(text[start:end]) else None
    )


# A call costs as much as 2 kB of text, so names, dates and bare digests are spared it.
PROVIDERS = Finder({"KEY", "PASSWORD"}, r"(?s)^.{200}|[A-Za-z0-9_+=-]{16}|://|curl ", _find)
