"""JSON Lines, JSON arrays and indented JSON objects, told apart by how the file begins."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TextIO

import msgspec
import pyarrow as pa

from transforms.errors import MalformedInput
from transforms.ingest._documents.files import BUFFER_BYTES, Suffixes, open_bytes, open_text, read_head
from transforms.ingest._documents.json_types import Survey
from transforms.ingest._documents.reader import Reader, Record, batches, tables
from transforms.source import Extent, Inspection, Part, Skipped

_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*[{\]]")
_INDENTED_OBJECT = re.compile(r'\s*\{ *[\r\n]\s*"')
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class _Layout:
    encoding: str
    lines: bool
    utf8_with_lf: bool
    """Whether lines can be found, from any offset, without decoding."""


class JsonReader(Reader):
    def measure(self) -> Extent:
        whole = super().measure()
        if Suffixes.of(self.file.path).compression or not (self._layout.lines and self._layout.utf8_with_lf):
            return whole
        return Extent(whole.bytes, max_parts=max(1, whole.bytes))

    def inspect(self, part: Part) -> Inspection:
        survey, records, span = Survey(self.string_columns), 0, 0

        def counted() -> Iterator[bytes | int]:
            nonlocal span
            for text in self._texts(part):
                span += 1
                yield text

        for batch in batches(self._parse(counted(), 0)):
            survey.add(batch.records, batch.positions)
            records += len(batch.records) + len(batch.skipped)
        notes = {"unit": "line" if self._layout.lines else "record", "found": survey.found()}
        return Inspection(pa.schema([]), records, span, notes)

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        return tables(self._parse(self._texts(part), part.first_position), schema)

    @cached_property
    def _layout(self) -> _Layout:
        head, encoding = read_head(self.file, self.encoding)
        array = _ARRAY_OF_OBJECTS.match(head) or (
            Suffixes.of(self.file.path).format == ".json" and head.lstrip().startswith("[")
        )
        lines = not (array or _INDENTED_OBJECT.match(head))
        return _Layout(encoding, lines, encoding.startswith("utf-8") and ("\n" in head or "\r" not in head))

    def _texts(self, part: Part) -> Iterator[bytes | int]:
        """The UTF-8 text at each position of the part, or only its size where that is over the limit."""
        layout, limit = self._layout, self.max_record_bytes
        if layout.lines and layout.utf8_with_lf:
            start, end = (self.file.size * index // part.count for index in (part.index, part.index + 1))
            with open_bytes(self.file) as stream:
                # A line belongs to the part in which it starts.
                if start:
                    stream.seek(start - 1)
                    start += _pass_line(stream.readline) - 1
                yield from _lines(stream.readline, limit, end - start if part.count > 1 else None)
        else:
            with open_text(self.file, layout.encoding) as text:
                if layout.lines:
                    yield from _lines(lambda size: text.readline(size).encode(), limit, None)
                else:
                    yield from _Values(text, limit)

    def _parse(self, texts: Iterator[bytes | int], first_position: int) -> Iterator[Record | Skipped]:
        decode = msgspec.json.Decoder(dict).decode
        for position, text in enumerate(texts, first_position):
            if isinstance(text, int):
                yield self.too_large(position, text)
                continue
            try:
                yield position, len(text), decode(text)
            except (msgspec.DecodeError, ValueError, RecursionError):
                if text.decode("utf-8-sig", "replace").strip():
                    yield _second_look(position, text)


def _second_look(position: int, text: bytes) -> Record | Skipped:
    """Accepts NaN and Infinity, which Python writes, and a byte-order mark; else says what is wrong."""
    try:
        value = json.loads(text.decode("utf-8-sig").rstrip())
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeDecodeError as error:
        reason, detail = "bad_encoding", f"byte {error.start + 1} is not UTF-8; see the option `encoding`"
    except UnicodeEncodeError:
        reason, detail = "bad_encoding", "a string holds half of a surrogate pair"
    except json.JSONDecodeError as error:
        reason, detail = "bad_json", f"{error.msg}: column {error.pos + 1}"
    except (ValueError, RecursionError) as error:
        reason, detail = "bad_json", str(error)
    else:
        if isinstance(value, dict):
            return position, len(text), value
        reason, detail = "not_an_object", "a record must be a JSON object, in curly braces"
    return Skipped(position, reason, detail, bytes=len(text))


def _lines(readline: Callable[[int], bytes], limit: int, stretch: int | None) -> Iterator[bytes | int]:
    """The lines that start within `stretch` bytes."""
    passed = 0
    while (stretch is None or passed < stretch) and (line := readline(limit + 1)):
        size = len(line)
        if size > limit and not line.endswith(b"\n"):
            size += _pass_line(readline)
        passed += size
        yield size if size > limit else line


def _pass_line(readline: Callable[[int], bytes]) -> int:
    size = 0
    while piece := readline(BUFFER_BYTES):
        size += len(piece)
        if piece.endswith(b"\n"):
            break
    return size


class _Values:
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
