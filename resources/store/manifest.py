"""The record of one finished piece of work."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

from pydantic import BaseModel

WHOLE = "_all"
"""Stands in for the shard in work that spans all of them."""


class Stage(StrEnum):
    KEYS = "keys"
    """A corpus-wide step's keys of one shard."""
    DECISIONS = "decisions"
    """What a corpus-wide step decided about one shard."""
    SHARD = "shard"
    """A step's result for one shard."""
    WHOLE = "whole"
    """A step's result that spans all shards."""


class Unit(NamedTuple):
    """The smallest piece of work that is done, kept or redone."""

    step: str
    stage: Stage
    shard: str = WHOLE


class StoredFile(BaseModel):
    size: int = 0
    stamp: str = ""
    checksum: str = ""


class Manifest(BaseModel):
    fingerprint: dict[str, str] = {}
    """All that the result follows from, by cause. Empty while the files are being put in place."""
    reads_digest: str = ""
    """Of the outside files that it opened, with their stamps. The list lies apart, as it may be long."""
    input_numbers: dict[str, int] = {}
    """The input numbers that it used."""

    files: dict[str, StoredFile] = {}
    """Ours to replace and delete."""
    folder: str | None = None
    """Where `files` lie, if not in the output folder."""
    digest: str = ""
    ledger_digest: str = ""

    rows_in: int = 0
    rows_out: int = 0
    added: int = 0
    """Rows beyond the first that each arriving row became."""
    bytes_in: int = 0
    bytes_out: int = 0
    """Bytes of UTF-8 text, for documents."""
    removed: dict[str, int] = {}
    """Ledger rows by reason."""
    errors: dict[str, str] = {}
    """Malformed inputs and their causes."""
    partly_read: list[str] = []
    """Those of them whose sound records are kept."""
    stats: dict[str, Any] = {}
    notes: list[str] = []
    """In one, `{name}` stands for that count of `stats`, which `total` fills in."""
    seconds: float = 0

    def checksums(self) -> dict[str, str]:
        return {path: file.checksum for path, file in self.files.items()}

    def locations(self) -> list[str]:
        """Its files: relative to the output folder, or in full if they lie elsewhere."""
        return [f"{self.folder}/{path}" if self.folder else path for path in self.files]


def lies_elsewhere(location: str) -> bool:
    return location.startswith("/") or "://" in location


def total(manifests: Iterable[Manifest]) -> Manifest:
    whole, removed = Manifest(), Counter[str]()
    for manifest in manifests:
        for count in ("rows_in", "rows_out", "added", "bytes_in", "bytes_out", "seconds"):
            setattr(whole, count, getattr(whole, count) + getattr(manifest, count))
        for name, value in manifest.stats.items():
            whole.stats[name] = whole.stats.get(name, 0) + value if isinstance(value, int) else value
        removed.update(manifest.removed)
        whole.notes += manifest.notes
        whole.errors |= manifest.errors
    whole.removed, whole.notes = dict(removed.most_common()), [*dict.fromkeys(whole.notes)]
    for name, value in whole.stats.items():
        if isinstance(value, int):
            whole.notes = [note.replace(f"{{{name}}}", f"{value:,}") for note in whole.notes]
    return whole
