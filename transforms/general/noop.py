import time
from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa
from pydantic import Field

from transforms.base import Annotator, Context
from transforms.columns import Values


class Noop(Annotator):
    """Passes every row through unchanged. Copy it to start a transform of your own."""

    operational: ClassVar[frozenset[str]] = frozenset({"pwd"})

    sleep_sec: float = Field(0, ge=0)
    """Seconds to wait for each batch, as a stand-in for work."""
    pwd: str = Field("nothing", repr=False)
    """An example of a secret: it is never stored, and changing it redoes nothing."""

    def needs(self) -> list[str]:
        """The columns to check for before any work. Leave this out to need the text column."""
        return []

    def adds(self) -> Mapping[str, pa.DataType]:
        """The new columns, such as `{"words": pa.int64()}`."""
        return {}

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        """For each new column, a value for each row of the batch."""
        time.sleep(self.sleep_sec)
        context.count("nrows", len(batch))
        return {}
