"""Finds the document on which a transform raises."""

from collections.abc import Callable
from typing import TypeVar

import pyarrow as pa

from transforms.columns import POSITION, SOURCE
from transforms.errors import UsageError

Result = TypeVar("Result")


def blaming(function: Callable[[pa.Table], Result]) -> Callable[[pa.Table], Result]:
    """The same function of a batch, but its error has a note that names the document."""

    def call(batch: pa.Table) -> Result:
        try:
            return function(batch)
        except (UsageError, OSError, MemoryError):
            raise
        except Exception as error:
            error.add_note(describe(_narrowed(function, batch, type(error))))
            raise

    return call


def _narrowed(function: Callable[[pa.Table], object], batch: pa.Table, kind: type[Exception]) -> pa.Table:
    """Halves the batch for as long as a half fails too."""
    for half in (batch.slice(0, len(batch) // 2), batch.slice(len(batch) // 2)) if len(batch) > 1 else ():
        try:
            function(half)
        except Exception as error:
            if type(error) is kind:
                return _narrowed(function, half, kind)
    return batch


def describe(batch: pa.Table) -> str:
    first, last = (f"{batch[SOURCE][at]}:{batch[POSITION][at].as_py() + 1}" for at in (0, -1))
    if len(batch) > 1:
        return f"among the documents from {first} to {last}"
    title = batch["title"][0].as_py() if "title" in batch.schema.names else None
    return f"at the document {first}" + (f", {title[:200]}" if isinstance(title, str) else "")
