"""A file of a side input, as a transform's `prepare` gets it."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import pyarrow as pa

from transforms.compression import DAMAGE, decompressed
from transforms.errors import UsageError, first_line

_NOT_SPACE = re.compile(r"\S")


@dataclass(frozen=True)
class SideFile:
    name: str
    """Its path inside the folder that the option names, or else its last name."""
    open_raw: Callable[[], BinaryIO]

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Its bytes, unpacked if it is compressed."""
        try:
            with self.open_raw() as raw:
                yield decompressed(io.BufferedReader(cast(Any, raw)))
        except (*DAMAGE, pa.ArrowException) as error:
            raise UsageError(f"{self.name} cannot be read: {first_line(error)}") from error

    def lines(self) -> Iterator[str]:
        """Every line, without its ending."""
        with self.open() as stream:
            buffered = io.BufferedReader(cast(Any, stream))
            try:
                for line in io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4])):
                    yield line.removesuffix("\n")
            except UnicodeError:
                raise UsageError(f"{self.name} is not Unicode text. Save it as UTF-8.") from None

    def records(self) -> Iterator[Any]:
        """The rows of a Parquet file, the values of a JSON Lines file, or the items of a JSON list."""
        import pyarrow.parquet as pq

        with self.open() as stream:
            if stream.read(4) == b"PAR1":
                for batch in pq.ParquetFile(pa.BufferReader(b"PAR1" + stream.read())).iter_batches(1024):
                    yield from batch.to_pylist()
                return
        values = list(self._json_values())
        yield from values[0] if len(values) == 1 and isinstance(values[0], list) else values

    def _json_values(self) -> Iterator[Any]:
        text, decoder, position = "\n".join(self.lines()), json.JSONDecoder(strict=False), 0
        while start := _NOT_SPACE.search(text, position):
            try:
                value, position = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError) as error:
                raise UsageError(f"{self.name} is neither JSON Lines nor Parquet: {error}.") from None
            yield value


SideFiles = Mapping[str, Sequence[SideFile]]
"""By option."""
