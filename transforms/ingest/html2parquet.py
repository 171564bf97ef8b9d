import posixpath
from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version
from typing import ClassVar, Literal

import pyarrow as pa
from pydantic import ByteSize, Field

from transforms.ingest._archive_names import is_archive
from transforms.ingest._crawl import choosing, formats, refusal
from transforms.ingest._crawl.extractor import Extractor
from transforms.ingest._file_rows import FileRows, Row, is_hidden, is_zip
from transforms.ingest._members import Member, Refusal
from transforms.source import Choice, InputFile

_INCLUDED = ("include_tables", "include_images", "include_links", "include_formatting")


class Html2Parquet(FileRows):
    """Reads HTML files, and zips of them, as Markdown with headings, tables, links and images.

    The columns are `title` (the page's file name, or its path in the zip), `document` (the input's name),
    `contents`, `document_id` (SHA-256 of the text), `size` (in characters) and `date_acquired` (the member's
    date in a zip). A page without main text, and every other member, goes to the ledger. For plain prose to
    train on, `crawl` is much faster.
    """

    requires: ClassVar = {"trafilatura": "trafilatura"}

    output_format: Literal["markdown", "txt"] = "markdown"
    """The format that trafilatura writes."""
    favor_precision: bool = True
    """Prefer less text, with less boilerplate."""
    favor_recall: bool = True
    """Prefer more text where it is unsure. It wins over `favor_precision`."""
    max_extraction_memory: ByteSize = Field(ByteSize(1 << 30), ge=256 << 20)
    """The memory that extracting one page may take, on Linux."""

    def state(self) -> Mapping[str, str]:
        return {name: version(name) for name in ("trafilatura", "selectolax")}

    def accepts(self, path: str) -> bool:
        return (is_zip(path) or _is_page(path)) and not is_hidden(path)

    def choose(self, paths: Sequence[str]) -> Choice:
        others = [path for path in paths if not self.accepts(path) and not choosing.holds_no_text(path)]
        unread = [path for path in others if is_archive(path) or _is_for_crawl(path)]
        cause = (
            "`html2parquet` reads HTML files and zips. Unpack it or use `crawl`, or give a glob as the input"
        )
        return Choice([*filter(self.accepts, paths)], dict.fromkeys(unread, cause))

    def columns(self) -> list[tuple[str, pa.DataType]]:
        names = ("title", "document", self.text_column, "document_id", "size", "date_acquired")
        return [(name, pa.int64() if name == "size" else pa.string()) for name in names]

    def row(self, file: InputFile, member: Member, content: bytes) -> Row | Refusal:
        if not _is_page(member.path) or is_hidden(member.path):
            return Refusal("content_type", "it is no HTML page")
        try:
            text, _ = self._extractor.extract(formats.Payload(content, formats.HTML))
        except refusal.Refusal as error:
            return Refusal(error.reason, error.detail)
        document = posixpath.basename(file.path)
        return {
            "title": member.path if is_zip(file.path) else document,
            "document": document,
            self.text_column: text,
            "document_id": sha256(text).hexdigest(),
            "size": len(text.decode()),
            "date_acquired": member.date,
        }

    @cached_property
    def _extractor(self) -> Extractor:
        settings = self.model_dump(include={"output_format", "favor_precision", "favor_recall"})
        settings |= dict.fromkeys(_INCLUDED, True)
        return Extractor(settings, int(self.max_extraction_memory), int(self.max_member_size))


def _is_page(path: str) -> bool:
    return formats.BY_SUFFIX.get(formats.suffix_of(path)) == formats.HTML


def _is_for_crawl(path: str) -> bool:
    return choosing.is_warc(path) or formats.suffix_of(choosing.unpacked_name(path)) in formats.BY_SUFFIX
