"""A small sample of an input, for `--limit`: the first documents of some of its files."""

from dataclasses import replace
from math import ceil

from resources.digests import digest
from resources.inputs.listing import Listing

HEAD_BYTES = 8 << 20
"""Of a file that can be split, only a part of about this size is opened."""
FEWEST_FILES, MOST_BYTES = 8, 64 << 20


def sampled(listing: Listing, limit: int) -> tuple[Listing, int]:
    """The files to read, which their names choose, and the most documents to take from each."""
    chosen: list[str] = []
    size = 0
    for path in sorted(listing.inputs, key=digest)[:limit]:
        if len(chosen) >= FEWEST_FILES and size >= MOST_BYTES:
            break
        chosen.append(path)
        size += listing.inputs[path].size
    inputs = {path: listing.inputs[path] for path in sorted(chosen)}
    return replace(listing, inputs=inputs), ceil(limit / len(chosen))
