"""Cuts a stream of JSON into the texts of its records, without holding more than one."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from transforms.errors import MalformedInput
from transforms.ingest._documents.files import BUFFER_BYTES

TOO_LARGE = b""
"""Stands for a line over the limit. No real line is empty: a blank one has its line break."""

_SPACE = re.compile(r"\s*")


def lines(readline: Callable[[int], bytes], limit: int, stretch: int | None) -> Iterator[bytes]:
    """The lines that start within `stretch` bytes."""
    passed = 0
    while (stretch is None or passed < stretch) and (line := readline(limit + 1)):
        size = len(line)
        if size > limit and not line.endswith(b"\n"):
            size += pass_line(readline)
        passed += size
        yield TOO_LARGE if size > limit else line


def pass_line(readline: Callable[[int], bytes]) -> int:
    size = 0
    while piece := readline(BUFFER_BYTES):
        size += len(piece)
        if piece.endswith(b"\n"):
            break
    return size


class Values:
    """Streams the elements of a JSON array, or values that follow one another, each as its own text."""

    def __init__(self, stream: TextIO, limit: int) -> None:
        self.stream, self.limit = stream, limit
        self.text, self.at, self.lines_dropped = "", 0, 0
        self.decode: Callable[[str, int], tuple[Any, int]] = json.JSONDecoder(strict=False).raw_decode

    def __iter__(self) -> Iterator[bytes]:
        while self._peek():
            if not self._take("["):
                yield self._value()
                continue
            while not self._take("]"):
                yield self._value()
                if not self._take(",") and self._peek() != "]":
                    raise self._malformed("Expecting ',' or ']'", self.at)

    def _value(self) -> bytes:
        self._peek()
        while True:
            try:
                _, end = self.decode(self.text, self.at)
            except json.JSONDecodeError as error:
                if len(self.text) - self.at > self.limit:
                    raise self._malformed(f"{error.msg}, or over max_record_bytes", error.pos) from None
                if not self._read_more():
                    raise self._malformed(error.msg, error.pos) from None
            except (ValueError, RecursionError) as error:
                raise self._malformed(str(error), self.at) from None
            else:
                # A number at the end of the buffer, such as `1.5e`, may go on.
                if len(self.text) - end > 2 or not self._read_more():
                    start, self.at = self.at, end
                    return self.text[start:end].encode()

    def _peek(self) -> str:
        while True:
            self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
            if self.at < len(self.text) or not self._read_more():
                return self.text[self.at : self.at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self.at += found
        return found

    def _read_more(self) -> bool:
        more = self.stream.read(max(BUFFER_BYTES, len(self.text) - self.at))
        if more:
            self.lines_dropped += self.text.count("\n", 0, self.at)
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def _malformed(self, cause: str, at: int) -> MalformedInput:
        line = self.lines_dropped + self.text.count("\n", 0, at) + 1
        return MalformedInput(f"the JSON is damaged or cut short in line {line}: {cause}")
