"""Keeps a long scan's memory at the size of its batches."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa


@contextmanager
def frugal_memory() -> Iterator[None]:
    """Arrow's own allocator holds on to what threads have freed: 100 MB and growing, for 17 MB in use."""
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(usual)
