"""JSON Lines, and JSON in any other layout, as the texts of records that one parser reads."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from transforms.errors import MalformedInput
from transforms.ingest._documents import json_cursor, json_layouts
from transforms.ingest._documents.files import (
    HEAD_BYTES,
    Suffixes,
    is_packed,
    open_bytes,
    open_text,
    read_head,
)
from transforms.ingest._documents.json_cursor import TOO_LARGE, Cursor, DamagedJson
from transforms.ingest._documents.json_types import Survey, widest_list_item
from transforms.ingest._documents.reader import (
    SLOT_BYTES,
    Reader,
    Record,
    Records,
    batches,
    rows_at_once,
    with_positions,
)
from transforms.source import Extent, Inspection, Part, Skipped

_LIST_OF_RECORDS = re.compile(r"\s*\[\s*[{\]]")
# A first line that opens a list or an object, or that is followed by a key.
_FIRST_LINE_GOES_ON = re.compile(r'\s*(?=\{)[^\r\n]*(?:\[[ \t]*[\r\n]|[{,][ \t]*[\r\n]\s*["}])')
_LINE = re.compile(r"[^\r\n]+")
_decode = msgspec.json.Decoder(dict).decode
_NOT_STRICT_JSON = (msgspec.DecodeError, ValueError, RecursionError)
_NARROW = 16


class JsonReader(Reader):
    def measure(self) -> Extent:
        whole = super().measure()
        with open_bytes(self.file, HEAD_BYTES) as stream:
            divisible = not is_packed(stream) and self._surely_lines and self._utf8_with_lf
        return Extent(whole.bytes, max_parts=max(1, whole.bytes)) if divisible else whole

    def inspect(self, part: Part) -> Inspection:
        survey, count, span, size = Survey(self.string_columns), 0, 0, 0
        first_bad, any_good = None, self._surely_lines
        for texts in batches(self._texts(part), len):
            records = self._parse(texts, span)
            survey.add(records.values, records.positions)
            count, span = count + len(records.values) + len(records.skipped), span + len(texts)
            size += sum(map(len, texts))
            any_good = any_good or bool(records.values)
            first_bad = first_bad or next((s for s in records.skipped if s.reason != "too_large"), None)
        unit = "record" if self._layout else "line"
        if first_bad and not any_good:
            raise MalformedInput(
                f"it holds no JSON record. In {unit} {first_bad.position + 1}: {first_bad.detail}"
            )
        notes = {"unit": unit, "found": survey.found(), "items": survey.items(), "bytes": size}
        return Inspection(pa.schema([]), count, span, notes)

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        if self._layout and self._layout.description:
            self.note(f"A JSON file that is one object was read as {self._layout.description}.")
        position, width = part.first_position, widest_list_item(pa.struct(schema))
        size_of = len if width <= _NARROW else partial(_size_in_arrow, width)
        for texts in batches(self._texts(part), size_of, rows_at_once(schema)):
            if table := _parse_with_arrow(texts, schema):
                yield with_positions(table.columns, schema, np.arange(position, position + len(texts)))
            else:
                yield from self._parse(texts, position).in_schema(schema)
            position += len(texts)

    @cached_property
    def _head(self) -> tuple[str, str]:
        return read_head(self.file, self.options.encoding)

    @property
    def _utf8_with_lf(self) -> bool:
        """Whether lines can be found, from any offset, without decoding."""
        head, encoding = self._head
        return encoding.startswith("utf-8") and ("\n" in head or "\r" not in head)

    @cached_property
    def _begins_as_lines(self) -> bool:
        head, _ = self._head
        is_list = _LIST_OF_RECORDS.match(head) or (self._called_json and head.lstrip().startswith("["))
        return not (is_list or _FIRST_LINE_GOES_ON.match(head))

    @property
    def _called_json(self) -> bool:
        return Suffixes.of(self.file.path).format == ".json"

    @cached_property
    def _surely_lines(self) -> bool:
        """Whether the head shows that the file is JSON Lines, with at least one record."""
        lines = _LINE.findall(self._head[0].strip())
        if not self._begins_as_lines or not lines:
            return False
        if self._called_json:
            return len(lines) > 1 and _is_record(lines[0])
        goes_on = len(lines) == 1 and self.file.size > HEAD_BYTES and lines[0].startswith('{"')
        return goes_on or any(map(_is_record, lines))

    @cached_property
    def _layout(self) -> json_layouts.Layout | None:
        """None for JSON Lines."""
        if self._surely_lines or (self._begins_as_lines and not self._called_json):
            return None
        try:
            with self._cursor() as cursor:
                found = json_layouts.of_object(self.options, cursor) if cursor.peek() == b"{" else None
        except DamagedJson:
            # Only the first of many lines may be damaged.
            if not (self._begins_as_lines and any(map(_is_record, _LINE.findall(self._head[0])))):
                raise
            return None
        return found or (None if self._begins_as_lines else json_layouts.plain(self.options))

    @contextmanager
    def _cursor(self) -> Iterator[Cursor]:
        encoding = self._head[1]
        if encoding == "utf-8":
            with open_bytes(self.file) as stream:
                yield Cursor(stream.read)
        else:
            with open_text(self.file, encoding) as text:
                yield Cursor(lambda size: self._utf8(text.read(size)))

    def _utf8(self, text: str) -> bytes:
        try:
            return text.encode()
        except UnicodeEncodeError:
            return self.mended(text).encode()

    def _texts(self, part: Part) -> Iterator[bytes]:
        """The UTF-8 text at each position of the part."""
        if self._layout:
            with self._cursor() as cursor:
                yield from self._layout.texts(cursor)
        elif self._utf8_with_lf:
            start, end = (self.file.size * index // part.count for index in (part.index, part.index + 1))
            with open_bytes(self.file) as stream:
                # A line belongs to the part in which it starts.
                if start:
                    stream.seek(start - 1)
                    start += json_cursor.pass_line(stream.readline) - 1
                yield from json_cursor.lines(
                    stream.readline, self.limit, end - start if part.count > 1 else None
                )
        else:
            with open_text(self.file, self._head[1]) as text:
                yield from json_cursor.lines(lambda size: self._utf8(text.readline(size)), self.limit, None)

    def _parse(self, texts: list[bytes], first_position: int) -> Records:
        try:
            return Records(
                list(range(first_position, first_position + len(texts))), list(map(_decode, texts))
            )
        except _NOT_STRICT_JSON:
            return Records.of(self._parse_one_by_one(texts, first_position))

    def _parse_one_by_one(self, texts: list[bytes], first_position: int) -> Iterator[Record | Skipped]:
        for position, text in enumerate(texts, first_position):
            try:
                yield position, _decode(text)
            except _NOT_STRICT_JSON:
                if text == TOO_LARGE:
                    yield self.too_large(position)
                elif text.decode("utf-8-sig", "replace").strip():
                    yield self._settled(_second_look(position, text, strict=not self._layout))

    def _settled(self, item: Record | Skipped) -> Record | Skipped:
        if not isinstance(item, Skipped):
            return item[0], json.loads(self.mended(json.dumps(item[1], ensure_ascii=False)))
        # Without line ends to go by, there is no telling how many records a stray quote has swallowed.
        if self._layout and item.reason != "not_an_object":
            raise MalformedInput(f"record {item.position + 1} cannot be read: {item.detail}")
        return item


def _is_record(line: str) -> bool:
    return not isinstance(_second_look(0, line.encode(), strict=True), Skipped)


def _size_in_arrow(width: int, text: bytes) -> int:
    """At most: each object in a list, or null in its place, takes room for every key that any has."""
    return len(text) + SLOT_BYTES * width * (text.count(b"{") + text.count(b"null"))


def _parse_with_arrow(texts: list[bytes], schema: pa.Schema) -> pa.Table | None:
    """The fast way, for a batch in which every text is one strict JSON object that fits the schema."""
    # Arrow takes no notice of where lines end. Between `}` and `{`, though, a record must end too.
    if not all(text.startswith(b"{") and text.endswith((b"}\n", b"}\r\n", b"}")) for text in texts):
        return None
    # In Arrow's own memory: its I/O thread would abort an exiting process over a Python buffer.
    sink = pa.BufferOutputStream()
    sink.write(b"".join(texts))
    data = sink.getvalue()
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return table if len(table) == len(texts) else None


def _second_look(position: int, text: bytes, strict: bool) -> Record | Skipped:
    """Accepts what Python writes (NaN, Infinity, lone surrogates) and a byte-order mark."""
    try:
        value = json.loads(text.decode("utf-8-sig", "surrogatepass").rstrip(), strict=strict)
    except UnicodeDecodeError as error:
        reason, detail = "bad_encoding", f"byte {error.start + 1} is not UTF-8; see the option `encoding`"
    except json.JSONDecodeError as error:
        reason, detail = "bad_json", f"{error.msg}: column {error.pos + 1}"
    except (ValueError, RecursionError) as error:
        reason, detail = "bad_json", str(error)
    else:
        if isinstance(value, dict):
            return position, value
        reason, detail = "not_an_object", "a record must be a JSON object, in curly braces"
    return Skipped(position, reason, detail, bytes=len(text))
