"""JSON Lines, JSON arrays and indented JSON objects, told apart by how the file begins."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from transforms.ingest._documents import json_texts
from transforms.ingest._documents.files import Suffixes, open_bytes, open_text, read_head
from transforms.ingest._documents.json_types import Survey
from transforms.ingest._documents.reader import Reader, Record, Records, batches, with_positions
from transforms.source import Extent, Inspection, Part, Skipped

_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*[{\]]")
_INDENTED_OBJECT = re.compile(r'\s*\{ *[\r\n]\s*"')
_decode = msgspec.json.Decoder(dict).decode
_NOT_STRICT_JSON = (msgspec.DecodeError, ValueError, RecursionError)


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
        survey, count, span = Survey(self.string_columns), 0, 0
        for texts in batches(self._texts(part), len):
            records = self._parse(texts, span)
            survey.add(records.values, records.positions)
            count, span = count + len(records.values) + len(records.skipped), span + len(texts)
        notes = {"unit": "line" if self._layout.lines else "record", "found": survey.found()}
        return Inspection(pa.schema([]), count, span, notes)

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        position = part.first_position
        for texts in batches(self._texts(part), len):
            if table := _parse_with_arrow(texts, schema):
                yield with_positions(table.columns, schema, np.arange(position, position + len(texts)))
            else:
                yield from self._parse(texts, position).in_schema(schema)
            position += len(texts)

    @cached_property
    def _layout(self) -> _Layout:
        head, encoding = read_head(self.file, self.encoding)
        array = _ARRAY_OF_OBJECTS.match(head) or (
            Suffixes.of(self.file.path).format == ".json" and head.lstrip().startswith("[")
        )
        lines = not (array or _INDENTED_OBJECT.match(head))
        return _Layout(encoding, lines, encoding.startswith("utf-8") and ("\n" in head or "\r" not in head))

    def _texts(self, part: Part) -> Iterator[bytes]:
        """The UTF-8 text at each position of the part."""
        layout, limit = self._layout, self.max_record_bytes
        if layout.lines and layout.utf8_with_lf:
            start, end = (self.file.size * index // part.count for index in (part.index, part.index + 1))
            with open_bytes(self.file) as stream:
                # A line belongs to the part in which it starts.
                if start:
                    stream.seek(start - 1)
                    start += json_texts.pass_line(stream.readline) - 1
                yield from json_texts.lines(stream.readline, limit, end - start if part.count > 1 else None)
        else:
            with open_text(self.file, layout.encoding) as text:
                if layout.lines:
                    yield from json_texts.lines(lambda size: text.readline(size).encode(), limit, None)
                else:
                    yield from json_texts.Values(text, limit)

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
                if text == json_texts.TOO_LARGE:
                    yield self.too_large(position)
                elif text.decode("utf-8-sig", "replace").strip():
                    yield _second_look(position, text)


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
            return position, value
        reason, detail = "not_an_object", "a record must be a JSON object, in curly braces"
    return Skipped(position, reason, detail, bytes=len(text))
