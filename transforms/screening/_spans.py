"""What the finders of secrets and addresses have in common."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

Entity = Literal["KEY", "PASSWORD", "EMAIL_ADDRESS", "IP_ADDRESS", "CREDIT_CARD", "PHONE_NUMBER"]


class Span(NamedTuple):
    """Bytes of a text's UTF-8."""

    start: int
    end: int
    entity: Entity


class Finder(NamedTuple):
    entities: set[Entity]
    gate: str
    """A pattern for Polars. A text that it does not match is not worth a look."""
    find: Callable[[bytes], Iterable[Span]]


def line_before(text: bytes, position: int, most: int) -> bytes:
    return text[max(0, position - most) : position].rpartition(b"\n")[2]


def line_after(text: bytes, position: int, most: int) -> bytes:
    return text[position : position + most].partition(b"\n")[0]
