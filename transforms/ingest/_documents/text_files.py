"""Text and Markdown files, each of which is one document."""

import re
from collections.abc import Iterator

import pyarrow as pa

from transforms.ingest._documents.files import open_text, read_head
from transforms.ingest._documents.reader import Reader, Record, Records
from transforms.source import Inspection, Part, Skipped

_FRONT_MATTER = re.compile(r"---\n(.*?)\n---", re.DOTALL)
_CARD_KEY = re.compile(r"^(license|pretty_name|\w+_categories|dataset_info|configs):", re.MULTILINE)


class TextReader(Reader):
    def inspect(self, part: Part) -> Inspection:
        self._document()
        return Inspection(pa.schema([(self.options.text_column, pa.string())]), records=1)

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        return Records.of([self._document()]).in_schema(schema)

    def _document(self) -> Record | Skipped:
        _, encoding = read_head(self.file, self.options.encoding)
        with open_text(self.file, encoding) as stream:
            text = self.mended(stream.read(self.limit + 1))
        if len(text.encode()) > self.limit:
            return self.too_large(0)
        # Among Markdown pages, only its front matter tells a Hub dataset's card from a page.
        matter = _FRONT_MATTER.match(text) if self.file.path == "README.md" else None
        if matter and _CARD_KEY.search(matter[1]):
            return Skipped(0, "dataset_card", "it describes the dataset", bytes=self.file.size)
        return 0, {self.options.text_column: text}
