"""A document's story. These fields are the keys of `dpk why --json`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from dpk_assets.explain.differences import Difference
from dpk_assets.explain.marked import Example
from dpk_assets.explain.why.contents import Quote
from dpk_assets.explain.why.cuts import Cut
from dpk_assets.explain.why.token_offsets import Place, Sighting


@dataclass
class Original:
    """The document of which a removed one is a duplicate."""

    address: str
    source: str
    position: int
    title: str | None
    same_text: bool
    difference: Difference
    removed_by: str | None
    """A later step may have removed it too."""
    chunk: int | None = None
    is_reference: bool = False
    """Whether it belongs to the reference that the step compares with, and not to the dataset."""


@dataclass
class Removal:
    reason: str
    detail: str | None
    measure: str | None
    value: float | None
    duplicate_of: Original | None = None


@dataclass
class Head:
    """A merged document, which has the identity of its first member."""

    address: str
    source: str
    position: int
    title: str | None
    chunk: int | None = None


@dataclass
class Chunks:
    """What a step did with the rows of a document that was cut up or repeated."""

    kind: Literal["chunk", "copy"]
    arrived: int
    left: int
    made_here: bool
    removed: dict[str, int]
    """By reason."""
    shown: list["Event"]
    """A few of them."""


@dataclass
class ChunkSighting:
    chunk: int
    found_at: Sighting


@dataclass
class Event:
    step: str
    outcome: Literal["passed", "removed", "merged", "written", "not_built"]
    values: dict[str, Any] = field(default_factory=dict)
    changed_text: bool = False
    cuts: list[Cut] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    removal: Removal | None = None
    place: Place | None = None
    merged_into: Head | None = None
    """The later events are that document's, but a place among tokens is this member's own."""
    members: int | None = None
    """How many documents this step has joined in it."""
    chunks: Chunks | None = None
    """The other fields are then about the first that passed or, if none did, the first of all."""
    chunk: int | None = None
    """For one of `Chunks.shown`, its number."""


@dataclass
class Story:
    address: str
    source: str
    position: int
    title: str | None
    sha256: str | None
    """Of the input."""
    fate: Literal["kept", "removed", "pending", "reference"] = "removed"
    """`kept` if it reached the end of any branch; else `pending` if a step has yet to judge it."""
    split: str | None = None
    """If its chunks are in several, all of them, with commas between."""
    excerpt: str | None = None
    steps: list[Event] = field(default_factory=list)
    found_at: Sighting | None = None
    found_in_chunks: list[ChunkSighting] = field(default_factory=list)
    quote: Quote | None = None
