"""Cuts a WARC file into records, and finds its way back to them after damage.

FastWARC and warcio give a cut-off record as if it were whole, and stop at the first corrupt one.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from transforms.ingest._crawl.stretches import CHUNK_BYTES, Stretch, stretches

HEADER_BYTES = 1 << 16
BOOKKEEPING = frozenset({"warcinfo", "request", "metadata"})
"""Records that describe the crawl. Like the directories of an archive, they have no position."""

_START = re.compile(rb"WARC/\d\.\d{1,2}\r?\n")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD = re.compile(r"^([\w-]+):(.*)$", re.MULTILINE)
_NEWLINES = re.compile(rb"[\r\n]*")
_RECORD_END = re.compile(rb"\r\n\r\n|[\r\n]*(WARC/|\Z)")
_LOOKAHEAD = 16


@dataclass(frozen=True)
class Record:
    restart: int
    """Reading from this offset of the file reaches it. Several records may have the same."""
    fields: dict[str, str] = field(default_factory=dict)
    """The header, with names in lower case."""
    size: int | None = None
    block: bytes = b""
    """Only its start, if it is larger than was asked for."""
    checked: bool = False
    """Whether the compression's checksum has vouched for it."""
    damage: str | None = None

    @property
    def type(self) -> str:
        return self.fields.get("warc-type", "").lower()

    @property
    def url(self) -> str | None:
        # Wget puts it in angle brackets.
        return self.fields.get("warc-target-uri", "").strip("<>") or None


def records(file: io.BufferedReader, most_bytes: int, offset: int = 0) -> Iterator[Record]:
    """Every record but the bookkeeping, and one for each run of bytes that cannot be read."""
    for stretch in stretches(file, offset):
        for record in _Cutter(stretch, most_bytes).records():
            if record.damage or record.type not in BOOKKEEPING:
                yield record


class _Cutter:
    def __init__(self, stretch: Stretch, most_bytes: int) -> None:
        self.stretch, self.most_bytes = stretch, most_bytes
        self.chunks, self.buffer, self.position = stretch.chunks(), bytearray(), 0

    def records(self) -> Iterator[Record]:
        damaged = False
        while self._skip_newlines():
            record = self._record()
            yield record
            if damaged := bool(record.damage):
                self._skip_to_a_record()
        if self.stretch.damage and not damaged:
            yield Record(self.stretch.restart(self.position), damage=self.stretch.damage)

    def _record(self) -> Record:
        restart = self.stretch.restart(self.position)
        self._fill(HEADER_BYTES)
        blank = _BLANK_LINE.search(self.buffer, 0, HEADER_BYTES)
        if not (blank and _START.match(self.buffer)):
            return self._damaged(restart, {}, "there is no whole WARC header")
        header = self.buffer[: blank.start()]
        fields = {
            name.lower(): value.strip() for name, value in _FIELD.findall(header.decode(errors="replace"))
        }
        length = fields.get("content-length", "")
        if not re.fullmatch(r"[0-9]{1,15}", length) or "warc-type" not in fields or _START.search(header, 1):
            return self._damaged(restart, fields, "its header is incomplete")
        start, size = blank.end(), int(length)
        end, wrong_length = start + size, "it is not as long as its header says"
        held = size if size <= self.most_bytes else min(size, HEADER_BYTES)
        if held < size:
            # A wrong length must not swallow the records after it.
            ahead = self.stretch.peek(self.position + end - 1, _LOOKAHEAD)
            if ahead is not None and not (ahead and _RECORD_END.match(ahead, 1)):
                return self._damaged(restart, fields, wrong_length)
        self._fill(start + held + _LOOKAHEAD)
        block = bytes(memoryview(self.buffer)[start : start + held])
        while held < size and end > CHUNK_BYTES and self._fill(CHUNK_BYTES):
            end -= self._drop(CHUNK_BYTES)
        is_last = not self._fill(end + _LOOKAHEAD)
        if len(self.buffer) < end or not _RECORD_END.match(self.buffer, end, end + _LOOKAHEAD):
            return self._damaged(restart, fields, wrong_length)
        checked = self.stretch.checked >= self.position + end
        if is_last and self.stretch.damage and not checked and not self.buffer[end:].strip():
            return self._damaged(restart, fields, self.stretch.damage)
        self._drop(end)
        return Record(restart, fields, size, block, checked)

    def _damaged(self, restart: int, fields: dict[str, str], cause: str) -> Record:
        return Record(restart, fields, damage=self.stretch.damage or cause)

    def _skip_newlines(self) -> bool:
        """Whether anything follows them."""
        while self._fill(1):
            newlines = _NEWLINES.match(self.buffer)
            if not (newlines and self._drop(newlines.end())):
                return True
        return False

    def _skip_to_a_record(self) -> None:
        self._drop(1)
        while not (found := _START.search(self.buffer)):
            self._drop(max(len(self.buffer) - _LOOKAHEAD, 0))
            if not self._fill(len(self.buffer) + 1):
                self._drop(len(self.buffer))
                return
        self._drop(found.start())

    def _fill(self, size: int) -> bool:
        """Whether the buffer now holds that many bytes."""
        while len(self.buffer) < size:
            if (chunk := next(self.chunks, None)) is None:
                return False
            self.buffer += chunk
        return True

    def _drop(self, size: int) -> int:
        del self.buffer[:size]
        self.position += size
        return size
