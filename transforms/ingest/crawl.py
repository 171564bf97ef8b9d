import io
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice, pairwise
from typing import Literal

import pyarrow as pa
from pydantic import ByteSize, Field

from transforms.base import Context
from transforms.columns import POSITION
from transforms.compression import DAMAGE, decompressed
from transforms.errors import MalformedInput, UsageError, install_hint
from transforms.ingest._crawl import choosing, formats, warc
from transforms.ingest._crawl.extractor import Extractor
from transforms.ingest._crawl.formats import Payload
from transforms.ingest._crawl.refusal import Refusal
from transforms.ingest._crawl.stretches import restarts_anywhere
from transforms.ingest._file_rows import Row, in_batches
from transforms.shared.reading import Watched, is_lfs_pointer
from transforms.source import Choice, Extent, InputFile, Inspection, Part, Skipped, Source

_USUAL_COMPRESSION = 4
_SMALLEST_PART_BYTES = 1 << 10
_MOST_PARTS_OF_ONE_STREAM = 8
"""Each part of a file that was compressed as a whole must unpack all that comes before it."""
_AS_IN_FINEWEB = {"favor_precision": True, "include_comments": False}


class Crawl(Source):
    """Reads WARC and WET files, and HTML, PDF, Word, PowerPoint, Excel and text files, as their main text.

    Each page or document is a row with `url`, `date`, `id`, `media_type` and `truncated`. `title`
    is a record's name in ledgers and for `dpk why`: its URL. Every other response goes to the ledger.
    A damaged WARC gives its sound records, and fails the run.
    """

    extractor: Literal["resiliparse", "trafilatura"] = "resiliparse"
    """What finds the main text of HTML. `trafilatura` needs the extra of that name, and is far slower."""
    kinds: list[Literal["html", "text", "pdf", "office"]] = ["html", "text", "pdf", "office"]
    """What to read. `text` is WET records and text files; `office` needs the extra of that name."""
    max_page_bytes: ByteSize = Field(ByteSize(5 << 20), gt=0)
    """The size of the largest HTML page that is read, and of the longest text of any kind."""
    max_document_bytes: ByteSize = Field(ByteSize(64 << 20), gt=0)
    """The size of the largest PDF or Office file that is read."""
    max_extraction_memory: ByteSize = Field(ByteSize(1 << 30), ge=256 << 20)
    """The memory that extracting one page or document may take, on Linux."""
    verify_digests: bool = True
    """Take a record for damaged if it fails its `WARC-Block-Digest`, unless gzip's checksum holds."""

    def state(self) -> Mapping[str, str]:
        libraries = ["resiliparse", "selectolax", "pypdfium2", *["kreuzberg"] * self._reads_office]
        if self.extractor == "trafilatura":
            if not find_spec("trafilatura"):
                raise UsageError(f"trafilatura is not installed. {install_hint('trafilatura')}")
            libraries.append("trafilatura")
        return {name: version(name) for name in libraries}

    def accepts(self, path: str) -> bool:
        return not choosing.holds_no_text(path) and not self._why_unread(path)

    def choose(self, paths: Sequence[str]) -> Choice:
        causes = {path: self._why_unread(path) for path in paths if not choosing.holds_no_text(path)}
        unread = {path: cause for path, cause in causes.items() if cause}
        return Choice([path for path in causes if path not in unread], unread)

    def measure(self, file: InputFile) -> Extent:
        size = file.size * (_USUAL_COMPRESSION if choosing.unpacked_name(file.path) != file.path else 1)
        if not choosing.is_warc(file.path):
            return Extent(size)
        with _open(file) as stream:
            most = max(size // _SMALLEST_PART_BYTES, 1)
            return Extent(size, most if restarts_anywhere(stream) else min(most, _MOST_PARTS_OF_ONE_STREAM))

    def inspect(self, file: InputFile, part: Part) -> Inspection:
        """A page may quote a WARC, so only reading from the start shows where records begin."""
        if part.count == 1 or part.index:
            return Inspection(self._schema)
        with _open(file) as stream:
            restarts = array("q", (record.restart for record in warc.records(stream, self._record_bytes)))
        parts = []
        for first, end in pairwise(len(restarts) * index // part.count for index in range(part.count + 1)):
            offset = restarts[first] if first < end else 0
            notes = {"offset": offset, "skip": first - bisect_left(restarts, offset), "records": end - first}
            parts.append(Inspection(self._schema, end - first, end - first, notes))
        return Inspection(self._schema, parts=parts)

    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        return self._schema

    def read(
        self, file: InputFile, part: Part, schema: pa.Schema, context: Context
    ) -> Iterator[pa.Table | Skipped]:
        with _open(file) as stream:
            items = self._records(stream, part) if choosing.is_warc(file.path) else [self._file(file, stream)]
            yield from in_batches(items, schema)

    def _records(self, stream: io.BufferedReader, part: Part) -> Iterator[Row | Skipped]:
        from transforms.ingest._crawl.payloads import fails_digest, payload_of

        if not stream.peek(1):
            raise MalformedInput("the file is empty")
        records = warc.records(stream, self._record_bytes, part.notes.get("offset", 0))
        if part.notes:
            skip, count = part.notes["skip"], part.notes["records"]
            records = islice(records, skip, skip + count) if count else iter(())
        for position, record in enumerate(records, part.first_position):
            damage = record.damage
            if not damage and self.verify_digests and not record.checked and fails_digest(record):
                damage = "it fails its digest (`verify_digests: false` reads it all the same)"
            if damage:
                detail = f"damaged from byte {record.restart:,} or later: {damage}. Sound records are kept"
                yield Skipped(position, "damaged_record", detail, record.url, fails_run=True)
                continue
            try:
                row = self._row(payload_of(record, self._most_bytes), position)
            except Refusal as refusal:
                yield Skipped(position, refusal.reason, refusal.detail, record.url, record.size)
            else:
                date, id = record.fields.get("warc-date"), record.fields.get("warc-record-id")
                yield row | {"url": record.url, "title": record.url, "date": date, "id": id}

    def _file(self, file: InputFile, stream: io.BufferedReader) -> Row | Skipped:
        name = choosing.unpacked_name(file.path)
        stated = formats.BY_SUFFIX.get(formats.suffix_of(name), "")
        try:
            data = decompressed(stream).read(self._most_bytes(stated) + 1)
        except DAMAGE as error:
            if isinstance(stream.raw, Watched) and stream.raw.failure:
                raise stream.raw.failure from None
            raise MalformedInput(f"the file is damaged or cut short: {error}") from error
        if data.startswith(b"WARC/"):
            raise MalformedInput("it is a WARC file. Give it the suffix .warc or .warc.gz")
        try:
            media_type = formats.media_type(stated, data, name)
            if len(data) > min(self._most_bytes(stated), self._most_bytes(media_type)):
                raise formats.too_large(media_type)
            return self._row(Payload(data, media_type), 0)
        except Refusal as refusal:
            return Skipped(0, refusal.reason, refusal.detail, bytes=file.size)

    def _row(self, payload: Payload, position: int) -> Row:
        kind = formats.KINDS[payload.media_type]
        if kind not in self.kinds:
            raise Refusal("content_type", f"the option `kinds` leaves out {kind}")
        if kind == "office" and not self._reads_office:
            raise Refusal("content_type", "Word, PowerPoint and Excel files need the extra `office`")
        text, url = self._extractor.extract(payload)
        known = {"url": url, "media_type": payload.media_type, "truncated": payload.truncated}
        return {self.text_column: text, POSITION: position, **known}

    def _why_unread(self, path: str) -> str | None:
        return choosing.why_unread(path, lacks_office="office" in self.kinds and not self._reads_office)

    def _most_bytes(self, media_type: str) -> int:
        return self.max_page_bytes if formats.is_page(media_type) else self.max_document_bytes

    @property
    def _record_bytes(self) -> int:
        return max(self.max_page_bytes, self.max_document_bytes) + warc.HEADER_BYTES

    @cached_property
    def _reads_office(self) -> bool:
        return "office" in self.kinds and find_spec("kreuzberg") is not None

    @cached_property
    def _schema(self) -> pa.Schema:
        texts = (self.text_column, "url", "date", "id", "title", "media_type")
        return pa.schema([*((name, pa.string()) for name in texts), ("truncated", pa.bool_())])

    @cached_property
    def _extractor(self) -> Extractor:
        settings = _AS_IN_FINEWEB if self.extractor == "trafilatura" else None
        return Extractor(settings, int(self.max_extraction_memory), int(self.max_page_bytes))


@contextmanager
def _open(file: InputFile) -> Iterator[io.BufferedReader]:
    with file.open() as original:
        stream: io.BufferedReader = io.BufferedReader(Watched(original), 1 << 18)
        if is_lfs_pointer(stream.peek(1024)):
            raise MalformedInput("it is a Git LFS pointer, not the data. Fetch that with `git lfs pull`")
        yield stream
