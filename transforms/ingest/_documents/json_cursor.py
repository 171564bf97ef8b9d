"""Cuts a stream of JSON into the texts of its values, without holding more than one.

It only finds where values end. That lets it pass over one of any size in constant memory, and leaves
NaN, 64-bit integers and lone surrogates to the parser that reads JSON Lines too.
"""

import re
from collections.abc import Callable, Iterator

from transforms.errors import MalformedInput
from transforms.ingest._documents.files import BUFFER_BYTES

TOO_LARGE = b""
"""Stands for a text over the limit. No real one is empty: a blank line has its line break."""

_SPACE = re.compile(rb"[ \t\r\n]*")
_WORD = re.compile(rb'[^ \t\r\n,:"\[\]{}]*')
# Most values lie within one buffer and nest only a little, and so are crossed at one stroke.
# Before Python 3.11.5, a possessive group keeps part of a failed try unless `|(?!)` ends it.
_SHALLOW = _INSIDE = b"(?!)"
for _ in range(5):
    _INSIDE = rb'(?:[^"\[\]{}]++|"[^"]*+"|%s|(?!))*+' % _SHALLOW
    _SHALLOW = rb"[\[{]%s[\]}]" % _INSIDE
_WHOLE_VALUE = re.compile(rb'"[^"]*+"|' + _SHALLOW)
_WHOLE_VALUES = re.compile(_INSIDE)
_MAX_KEY_BYTES = 1 << 16


class DamagedJson(MalformedInput):
    """Its brackets, quotes or commas are out of order."""


def lines(readline: Callable[[int], bytes], limit: int, stretch: int | None) -> Iterator[bytes]:
    """The lines that start within `stretch` bytes. Their line breaks do not count towards the limit."""
    passed = 0
    while (stretch is None or passed < stretch) and (line := readline(limit + 2)):
        passed += len(line)
        if len(line) > limit:
            if not line.endswith(b"\n"):
                passed += pass_line(readline)
            if len(line.removesuffix(b"\n").removesuffix(b"\r")) > limit:
                line = TOO_LARGE
        yield line


def pass_line(readline: Callable[[int], bytes]) -> int:
    size = 0
    while piece := readline(BUFFER_BYTES):
        size += len(piece)
        if piece.endswith(b"\n"):
            break
    return size


class Cursor:
    """A place in a stream of UTF-8, which only moves forwards."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._data = self._masked = b""
        self._at = self._lines_passed = 0
        self._in_escape = False

    def peek(self) -> bytes:
        """The first character of what comes next, or nothing at the end."""
        if (first := self._data[self._at : self._at + 1]) > b" ":
            return first
        while True:
            self._skip(_SPACE)
            if self._at < len(self._data) or not self._read_more():
                return self._data[self._at : self._at + 1]

    def value(self, limit: int = 0) -> bytes:
        """The next value's text. With no limit, it is only passed over."""
        first = self.peek()
        if first in b",:]}":
            raise self.malformed("a value is missing")
        if whole := _WHOLE_VALUE.match(self._masked, self._at):
            start, self._at = whole.span()
            return self._data[start : self._at] if self._at - start <= limit else TOO_LARGE
        held, size, start = [], 0, self._at
        for _ in self._cross() if first in b'"[{' else self._cross_word():
            size += self._at - start
            if size <= limit:
                held.append(self._data[start : self._at])
            start = 0
        return b"".join(held) if size <= limit else TOO_LARGE

    def items(self, opening: bytes = b"[", closing: bytes = b"]") -> Iterator[None]:
        """Stops before each item of a list. The caller takes that value."""
        self._expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(b",")
        self._at += 1

    def members(self) -> Iterator[bytes]:
        """The text of each key of an object. The caller takes its value."""
        for _ in self.items(b"{", b"}"):
            if self.peek() != b'"' or not (key := self.value(_MAX_KEY_BYTES)):
                raise self.malformed("a key in double quotes is missing")
            self._expect(b":")
            yield key

    def malformed(self, cause: str) -> DamagedJson:
        line = self._lines_passed + self._data.count(b"\n", 0, self._at) + 1
        return DamagedJson(f"the JSON is damaged or cut short in line {line}: {cause}")

    def _expect(self, mark: bytes) -> None:
        if self.peek() != mark:
            raise self.malformed(f"'{mark.decode()}' is missing")
        self._at += 1

    def _cross(self) -> Iterator[None]:
        """Moves past a string, list or object. Stops at the end of each buffer, and of the value."""
        depth, in_string = 0, False
        while True:
            if in_string:
                end = self._masked.find(b'"', self._at)
                self._at, in_string = (len(self._data), True) if end < 0 else (end + 1, False)
            elif self._at < len(self._data):
                mark = self._masked[self._at]
                self._at += 1
                in_string = mark == ord('"')
                depth += (mark in b"[{") - (mark in b"]}")
            if not in_string:
                if not depth:
                    yield
                    return
                self._skip(_WHOLE_VALUES)
            if self._at == len(self._data):
                yield
                if not self._read_more():
                    raise self.malformed("it ends inside a value")

    def _cross_word(self) -> Iterator[None]:
        while True:
            self._skip(_WORD)
            yield
            if self._at < len(self._data) or not self._read_more():
                return

    def _skip(self, pattern: re.Pattern[bytes]) -> None:
        self._at = pattern.match(self._masked, self._at).end()  # type: ignore[union-attr]

    def _read_more(self) -> bool:
        self._lines_passed += self._data.count(b"\n")
        self._data, self._at = self._read(BUFFER_BYTES), 0
        # With the escaped quotes blotted out, each quote that is left begins or ends a string.
        escaped = self._in_escape and self._data.startswith((b"\\", b'"'))
        masked = b"_" + self._data[1:] if escaped else self._data
        self._masked = masked.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._in_escape = self._masked.endswith(b"\\")
        return bool(self._data)
