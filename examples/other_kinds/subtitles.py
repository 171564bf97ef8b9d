import re

import pyarrow as pa

from dpk_assets import Extent, Inspection, MalformedInput, Skipped, Source

SCHEMA = pa.schema([("contents", pa.string())])


class Subtitles(Source):
    """Reads each cue of a SubRip file as a document."""

    def accepts(self, path):
        return path.lower().endswith(".srt")

    def measure(self, file):
        return Extent(file.size)

    def inspect(self, file, part):
        return Inspection(SCHEMA)

    def merge_schemas(self, inputs):
        return SCHEMA

    def read(self, file, part, schema, context):
        with file.open() as stream:
            try:
                text = stream.read().decode("utf-8-sig")
            except UnicodeError:
                raise MalformedInput("it is not UTF-8") from None
        for position, cue in enumerate(re.split(r"\n\s*\n", text.strip())):
            if spoken := " ".join(cue.splitlines()[2:]):
                yield pa.table({"contents": [spoken], "dpk_position": [position]})
            else:
                yield Skipped(position, "silent")
