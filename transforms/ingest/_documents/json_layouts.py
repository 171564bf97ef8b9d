"""The ways in which one JSON value holds a table, each turned into the texts of its records."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count, zip_longest

from transforms.errors import MalformedInput
from transforms.ingest._documents.json_cursor import TOO_LARGE, Cursor, DamagedJson
from transforms.ingest._documents.json_types import MAX_FIELDS
from transforms.ingest._documents.options import Options
from transforms.ingest._documents.text_columns import names_text

MAX_HELD_BYTES = 1 << 30
"""A table that is stored column by column must be held whole to be turned into rows."""
_CELL_OVERHEAD = 64
_INDEX = b'"__index_level_0__"'
"""As pandas calls an unnamed index in Parquet."""
_USUAL_WRAPPERS = {"data", "rows", "records", "items", "examples", "instances", "documents", "results"}


@dataclass(frozen=True)
class Layout:
    texts: Callable[[Cursor], Iterator[bytes]]
    description: str = ""
    """For the user, where a file might have meant something else."""


@dataclass
class _Member:
    """What one key of the outermost object holds."""

    kind: bytes
    length: int = 0
    first_kind: bytes = b""
    names: list[str] = field(default_factory=list)
    """The first keys of an object, or of the first object in a list."""
    numbered: bool = True
    """Whether an object's keys are 0, 1, 2 and so on, and so say nothing."""


def plain(options: Options) -> Layout:
    """Lists of records, or records that follow one another."""

    def texts(cursor: Cursor) -> Iterator[bytes]:
        while first := cursor.peek():
            yield from _listed(options, cursor) if first == b"[" else [cursor.value(options.max_record_bytes)]

    return Layout(texts)


def of_object(options: Options, cursor: Cursor) -> Layout | None:
    """The layout of a file that is one object. None if more follows it."""
    members: dict[str, _Member] = {}
    numbered = True
    for number, key in enumerate(cursor.members()):
        numbered = numbered and key == b'"%d"' % number
        if len(members) <= MAX_FIELDS or _name(key) == options.records_field:
            members[_name(key)] = _outline(cursor)
        else:
            cursor.value()
    if cursor.peek():
        return None
    layout = options.json_layout or ("records" if options.records_field else _evident(options, members))
    if layout == "columns":
        labelled = not all(member.numbered for member in members.values())
        return Layout(partial(_by_column, options, labelled), "a table stored column by column")
    if layout == "index":
        return Layout(partial(_by_index, options, not numbered), "records under their ids")
    if layout == "split":
        return Layout(partial(_split, options), "pandas' `split` layout")
    if name := options.records_field or (None if options.json_layout else _wrapper(options, members)):
        if name not in members or members[name].kind != b"[":
            raise MalformedInput(f"it has no list '{name}', which the option `records_field` names")
        return Layout(partial(_wrapped, options, name), f"the list of records in its field '{name}'")
    return plain(options)


def _outline(cursor: Cursor) -> _Member:
    member = _Member(cursor.peek())
    if member.kind == b"[":
        for _ in cursor.items():
            member.first_kind = member.first_kind or cursor.peek()
            if not member.length and member.first_kind == b"{":
                member.names = _outline(cursor).names
            else:
                cursor.value()
            member.length += 1
    elif member.kind == b"{":
        for key in cursor.members():
            member.numbered = member.numbered and key == b'"%d"' % member.length
            if member.length < 100:
                member.names.append(_name(key))
            cursor.value()
            member.length += 1
    else:
        cursor.value()
    return member


def _evident(options: Options, members: dict[str, _Member]) -> str:
    """Which of pandas' layouts the keys show."""
    if members.keys() - {"index"} == {"columns", "data"} and members["data"].first_kind in (b"[", b""):
        return "split" if all(member.kind == b"[" for member in members.values()) else "records"
    kinds, first = {member.kind for member in members.values()}, next(iter(members.values()), _Member(b""))
    has_text = any(names_text(name, options.text_column) for name in members)
    if kinds == {b"["} and all(member.length == first.length for member in members.values()):
        flat = all(member.first_kind != b"{" for member in members.values())
        return "columns" if has_text or (flat and len(members) > 1) else "records"
    if kinds == {b'"'} and all(map(str.isdigit, members)):
        return "index"
    if kinds != {b"{"}:
        return "records"
    if has_text or (first.names and all(map(str.isdigit, first.names))):
        return "columns"
    if all(map(str.isdigit, members)) or all(_holds_text(options, member) for member in members.values()):
        return "index"
    if len(members) > 1 and all(member.names == first.names for member in members.values()):
        raise MalformedInput(
            "it is one object of objects, which may be records under their ids, columns, or a single record. "
            "Set the option `json_layout` to index, columns or records"
        )
    return "records"


def _holds_text(options: Options, member: _Member) -> bool:
    return any(names_text(name, options.text_column) for name in member.names)


def _wrapper(options: Options, members: dict[str, _Member]) -> str | None:
    """The field that holds the records, unless the object is a record itself."""
    if any(names_text(name, options.text_column) for name in members):
        return None
    found = [
        name
        for name, member in members.items()
        if member.kind == b"["
        and (
            (name in _USUAL_WRAPPERS and member.first_kind in (b"{", b""))
            # The turns of a conversation have a `content` too.
            or (_holds_text(options, member) and "role" not in member.names)
        )
    ]
    if len(found) > 1:
        raise MalformedInput(
            f"it has a list of records in both '{found[0]}' and '{found[1]}'. "
            "Set the option `records_field` to the one to read"
        )
    return found[0] if found else None


def _listed(options: Options, cursor: Cursor, names: list[bytes] | None = None) -> Iterator[bytes]:
    """A list of objects; of strings, each a document's text; or of rows, each a list of values."""
    first, limit = b"", options.max_record_bytes
    for _ in cursor.items():
        kind = cursor.peek()
        first = kind if first in (b"", b"n") else first
        text = cursor.value(limit)
        if text and kind == first == b'"':
            text = _as_document(options, text)
        elif text and kind == first == b"[":
            cells = _cells(text)
            if names is not None and len(names) != len(cells):
                raise cursor.malformed(f"a row has {len(cells)} values for {len(names)} columns")
            keys = names or (b'"column_%d"' % number for number in count(1))
            text = b"{%s}" % b",".join(b"%s:%s" % pair for pair in zip(keys, cells, strict=False))
        yield text


def _wrapped(options: Options, name: str, cursor: Cursor) -> Iterator[bytes]:
    for key in cursor.members():
        if _name(key) == name:
            yield from _listed(options, cursor)
        else:
            cursor.value()


def _split(options: Options, cursor: Cursor) -> Iterator[bytes]:
    held = {}
    for key in cursor.members():
        if not (text := cursor.value(MAX_HELD_BYTES)):
            raise _too_large_to_hold()
        held[_name(key)] = text
    names = [
        name if name.startswith(b'"') else json.dumps(name.decode(errors="replace")).encode()
        for name in _cells(held["columns"])
    ]
    labels = _cells(held.get("index", b"[]"))
    rows = _listed(options, _over(held["data"]), names)
    if all(label == b"%d" % number for number, label in enumerate(labels)):
        yield from rows
        return
    for label, text in zip_longest(labels, rows):
        if label is None or text is None:
            raise MalformedInput("its `index` and its `data` differ in length")
        yield _labelled(text, label)


def _by_index(options: Options, labelled: bool, cursor: Cursor) -> Iterator[bytes]:
    for key in cursor.members():
        text = cursor.value(options.max_record_bytes)
        text = _as_document(options, text) if text.startswith(b'"') else text
        yield _labelled(text, key) if labelled else text


def _by_column(options: Options, labelled: bool, cursor: Cursor) -> Iterator[bytes]:
    rows: dict[bytes, list[bytes]] = {}
    size, limit = 0, options.max_record_bytes
    for name in cursor.members():
        numbers = (b'"%d"' % number for number, _ in enumerate(cursor.items()))
        for label in cursor.members() if cursor.peek() == b"{" else numbers:
            text = cursor.value(limit)
            rows.setdefault(label, []).append(text and b"%s:%s" % (name, text))
            if (size := size + len(name) + len(text) + _CELL_OVERHEAD) > MAX_HELD_BYTES:
                raise _too_large_to_hold()
    for label, cells in rows.items():
        text = b"{%s}" % b",".join(cells) if all(cells) and sum(map(len, cells)) <= limit else TOO_LARGE
        yield _labelled(text, label) if labelled else text


def _too_large_to_hold() -> MalformedInput:
    return MalformedInput(
        f"a table in this layout must be held whole, which stops at {MAX_HELD_BYTES >> 30} GiB. "
        "Save it as JSON Lines or Parquet"
    )


def _as_document(options: Options, string: bytes) -> bytes:
    return b"{%s:%s}" % (json.dumps(options.text_column).encode(), string)


def _labelled(text: bytes, label: bytes) -> bytes:
    if not text.startswith(b"{"):
        return text
    fields = text[1:-1].strip()
    return b"{%s%s%s:%s}" % (fields, b"," if fields else b"", _INDEX, label)


def _over(text: bytes) -> Cursor:
    pieces = iter([text])
    return Cursor(lambda size: next(pieces, b""))


def _cells(text: bytes) -> list[bytes]:
    cursor = _over(text)
    return [cursor.value(len(text)) for _ in cursor.items()]


def _name(key: bytes) -> str:
    try:
        return str(json.loads(key.decode(errors="replace"), strict=False)).encode(errors="replace").decode()
    except ValueError as error:
        raise DamagedJson(f"the JSON is damaged in a key: {error}") from None
