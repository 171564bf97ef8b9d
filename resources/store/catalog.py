"""Which inputs there are, what each holds, and which shard it belongs to."""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, model_validator

from resources.digests import digest, schema_digest
from resources.storage import FileInfo
from resources.store.manifest import Manifest
from transforms.source import Inspection, Part

CATALOG_FILE = "_meta/catalog.json"


class _Strict(BaseModel):
    """A field that is no longer known must not be dropped in silence."""

    model_config = ConfigDict(extra="forbid")


class PartRecord(_Strict):
    schema_digest: str
    records: int | None = None
    span: int = 0
    notes: dict[str, Any] = {}


class Head(_Strict):
    """All that a trial reads of an input: the first `documents` in the first of so many `parts`."""

    documents: int
    parts: int


class InputRecord(_Strict):
    number: int
    origin: str = ""
    """The named input that it belongs to."""
    size: int
    stamp: str
    folder: str | None = None
    """If it is a folder, its path: `""` for the input folder itself."""
    weight: int
    """Uncompressed bytes."""
    shards: list[str] = []
    """The shard of each of its parts."""
    sha256: str | None = None
    """None until it has been inspected."""
    parts: list[PartRecord] = []
    error: str | None = None
    head: Head | None = None


@dataclass(frozen=True)
class Piece:
    """An input, or one part of it, as a shard holds it."""

    source: str
    record: InputRecord
    part: Part

    @property
    def path(self) -> str:
        """Within its origin's folder."""
        return self.source.removeprefix(source_prefix(self.record.origin))


def source_prefix(origin: str) -> str:
    return f"{origin}/" if origin else ""


class Origin(_Strict):
    """One of a recipe's named inputs, or its unnamed one: a folder, file or glob."""

    location: str = ""
    """As the last run named it."""
    mounts: list[str] = []
    """Its subfolders that are disks of their own."""
    reader: str = ""
    """A digest of the source that measured and inspected its files."""
    passed_over: list[str] = []
    unread: dict[str, str] = {}
    """Files that seem to hold data, and why each is not an input."""


def _place(piece: Piece) -> dict[str, int]:
    """Its part's notes follow from this and the input's content."""
    part, head = piece.part, piece.record.head
    place = {"index": part.index, "count": part.count, "first_position": part.first_position}
    return place | ({"documents": head.documents} if head else {})


class Catalog(_Strict):
    revision: int = 0
    origins: dict[str, Origin] = {}
    inputs: dict[str, InputRecord] = {}
    schemas: dict[str, str] = {}
    next_number: int = 0
    packs: list[str] = []
    """The shards that take several inputs."""
    digests: dict[str, str] = {}
    """Of each shard's inputs."""
    withdrawn: list[str] = []
    """Deleted inputs, until their text has left the output."""
    vacated: list[str] = []
    """The shards that inputs have left, until then."""

    @model_validator(mode="after")
    def _numbers_are_sound(self) -> Self:
        numbers = {record.number for record in self.inputs.values()}
        if len(numbers) < len(self.inputs) or max(numbers, default=-1) >= self.next_number:
            raise ValueError("its inputs' numbers contradict each other")
        return self

    def origin(self, name: str) -> Origin:
        return self.origins.get(name) or Origin()

    @property
    def passed_over(self) -> list[str]:
        return [source_prefix(n) + path for n, origin in self.origins.items() for path in origin.passed_over]

    @property
    def unread(self) -> dict[str, str]:
        return {source: why for name in self.origins for source, why in self.unread_of(name).items()}

    def unread_of(self, origin: str) -> dict[str, str]:
        return {source_prefix(origin) + path: why for path, why in self.origin(origin).unread.items()}

    def inputs_of(self, origin: str) -> dict[str, InputRecord]:
        """By path within the origin's folder."""
        prefix = source_prefix(origin)
        return {
            s.removeprefix(prefix): record for s, record in self.inputs.items() if record.origin == origin
        }

    def seal(self) -> None:
        self.digests = {
            shard: digest([(p.source, p.record.sha256, p.record.error, _place(p)) for p in pieces])
            for shard, pieces in self.shards().items()
        }

    def pieces(self) -> list[tuple[str, Piece]]:
        """Every piece with its shard, in corpus order."""
        found = []
        for source, record in sorted(self.inputs.items()):
            first_position = 0
            for index, shard in enumerate(record.shards):
                notes = record.parts[index].notes if record.parts else {}
                part = Part(
                    index, record.head.parts if record.head else len(record.shards), first_position, notes
                )
                found.append((shard, Piece(source, record, part)))
                first_position += record.parts[index].span if record.parts else 0
        return found

    def shards(self) -> dict[str, list[Piece]]:
        shards: dict[str, list[Piece]] = {}
        for shard, piece in self.pieces():
            shards.setdefault(shard, []).append(piece)
        return shards

    def enter(self, source: str, origin: str, info: FileInfo, weight: int) -> InputRecord:
        """A fresh record for a new or changed input, which keeps its number."""
        if source in self.inputs:
            number = self.inputs[source].number
        else:
            number, self.next_number = self.next_number, self.next_number + 1
        self.inputs[source] = InputRecord(
            number=number, origin=origin, size=info.size, stamp=info.stamp, folder=info.folder, weight=weight
        )
        return self.inputs[source]

    def remember(self, source: str, sha256: str, found: Sequence[Inspection | str]) -> None:
        """Note what an input's parts hold, or why one of them (and so the input) is malformed."""
        record = self.inputs[source]
        record.sha256 = sha256
        if isinstance(found[0], Inspection) and found[0].parts:
            found = found[0].parts[: len(record.shards)]
        record.error = next((part for part in found if isinstance(part, str)), None)
        record.parts = [] if record.error else [self._record(p) for p in found if isinstance(p, Inspection)]

    def _record(self, part: Inspection) -> PartRecord:
        key = schema_digest(part.schema)
        if key not in self.schemas:
            self.schemas[key] = b64encode(part.schema.serialize()).decode()
        return PartRecord(schema_digest=key, records=part.records, span=part.span, notes=part.notes)

    def inspections(self, origin: str) -> Mapping[str, list[Inspection]]:
        """By path within the origin's folder."""
        schemas = {key: pa.ipc.read_schema(pa.py_buffer(b64decode(s))) for key, s in self.schemas.items()}
        return {
            source: [Inspection(schemas[p.schema_digest], p.records, p.span, p.notes) for p in record.parts]
            for source, record in sorted(self.inputs_of(origin).items())
            if record.parts
        }

    def note_damage(self, manifest: Manifest) -> None:
        """Damage that one part of a split input has met takes the whole input, as it would unsplit."""
        for source, error in manifest.errors.items():
            if len(self.inputs[source].shards) > 1 and source not in manifest.partly_read:
                self.inputs[source].error = self.inputs[source].error or error

    def drop_unused(self) -> None:
        schemas = {part.schema_digest for record in self.inputs.values() for part in record.parts}
        shards = {shard for record in self.inputs.values() for shard in record.shards}
        self.schemas = {key: schema for key, schema in self.schemas.items() if key in schemas}
        self.packs = [pack for pack in self.packs if pack in shards]
