"""Keeps the catalog in step with the input folder."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from resources.inputs.folders import input_file
from resources.inputs.listing import Inputs, Listing
from resources.inputs.placement import place
from resources.storage import FileInfo
from resources.store.catalog import Catalog
from transforms.errors import MalformedInput
from transforms.source import Extent, Source


@dataclass(frozen=True)
class Changes:
    """How the input folder differs from the catalog."""

    changed: dict[str, FileInfo]
    deleted: list[str]
    listing: Listing

    @property
    def sources(self) -> list[str]:
        return [*self.changed, *self.deleted]

    def limited_to(self, sources: Collection[str]) -> "Changes":
        changed = {source: info for source, info in self.changed.items() if source in sources}
        return replace(self, changed=changed, deleted=[s for s in self.deleted if s in sources])


def find_changes(catalog: Catalog, inputs: Inputs, reader: Source) -> Changes:
    """Reads no input."""
    listing, known = inputs.list(reader), catalog.inputs
    changed = {
        s: info for s, info in listing.inputs.items() if s not in known or known[s].stamp != info.stamp
    }
    deleted = [source for source in known if source not in listing.inputs]
    return Changes(changed, deleted, listing)


def forget_if_reader_changed(catalog: Catalog, reader: str) -> None:
    """Another source, or other options, may find other things in the same files."""
    if catalog.reader != reader:
        catalog.reader = reader
        for record in catalog.inputs.values():
            record.stamp = ""


def forgotten(catalog: Catalog) -> list[str]:
    """No run can read these before they are admitted again."""
    return [source for source, record in catalog.inputs.items() if not record.stamp]


def admit(catalog: Catalog, changes: Changes, inputs: Inputs, reader: Source, shard_size: int) -> None:
    """Reads headers only. What the changed inputs hold is left to `inspect`."""

    def measure(source: str) -> tuple[FileInfo, Extent]:
        info = changes.changed[source]
        try:
            return info, reader.measure(input_file(inputs.folder, source, info.size, info.folder))
        except (MalformedInput, OSError):
            # The worker that reads it meets the same trouble, and reports it for that shard alone.
            return info, Extent(info.size)

    measured = dict(zip(changes.changed, inputs.folder.each(measure, changes.changed), strict=True))
    for source in changes.deleted:
        catalog.withdrawn.append(source)
        catalog.vacated += catalog.inputs.pop(source).shards
    catalog.passed_over, catalog.unread = changes.listing.passed_over, changes.listing.unread
    catalog.location, catalog.mounts = inputs.location, changes.listing.mounts
    place(catalog, measured, shard_size)
    catalog.drop_unused()
