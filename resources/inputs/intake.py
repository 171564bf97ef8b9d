"""Keeps the catalog in step with the input folder."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from resources.inputs import trial
from resources.inputs.folders import input_file
from resources.inputs.listing import Inputs, Listing
from resources.inputs.placement import place
from resources.storage import FileInfo
from resources.store.catalog import Catalog, Head, InputRecord, Origin, source_prefix
from transforms.errors import MalformedInput, UsageError
from transforms.source import Extent, Source


@dataclass(frozen=True)
class Changes:
    """How one origin's folder differs from the catalog. Files go by their path within that folder."""

    origin: str
    changed: dict[str, FileInfo]
    deleted: list[str]
    listing: Listing | None
    """None for an origin that the recipe lacks."""
    documents_each: int | None = None
    """In a trial."""

    @property
    def sources(self) -> list[str]:
        return [source_prefix(self.origin) + path for path in (*self.changed, *self.deleted)]

    def limited_to(self, sources: Collection[str]) -> "Changes":
        prefix = source_prefix(self.origin)
        changed = {path: info for path, info in self.changed.items() if prefix + path in sources}
        return replace(self, changed=changed, deleted=[p for p in self.deleted if prefix + p in sources])


def find_changes(catalog: Catalog, inputs: Inputs, reader: Source, names: Collection[str]) -> Changes:
    """Reads no input. `names` are those of all the recipe's inputs."""
    listing, known = inputs.list(reader), catalog.inputs_of(inputs.name)
    tops = {path.partition("/")[0] for path in (*listing.inputs, *listing.passed_over)}
    for name in tops.intersection(names) if not inputs.name else ():
        raise UsageError(
            f"{inputs.folder.locate(name)} has the name of the input '{name}', so their documents could not "
            "be told apart. Give all inputs names, under `inputs` in the recipe."
        )
    listing, each = trial.sampled(listing, inputs.limit) if inputs.limit else (listing, None)
    changed = {
        path: info
        for path, info in listing.inputs.items()
        if path not in known or known[path].stamp != info.stamp or _documents(known[path]) != each
    }
    return Changes(
        inputs.name, changed, [path for path in known if path not in listing.inputs], listing, each
    )


def _documents(record: InputRecord) -> int | None:
    return record.head.documents if record.head else None


def dropped_origins(catalog: Catalog, names: Collection[str]) -> list[Changes]:
    return [
        Changes(name, {}, [*catalog.inputs_of(name)], None) for name in catalog.origins if name not in names
    ]


def forget_if_reader_changed(catalog: Catalog, origin: str, reader: str) -> None:
    """Another source, or other options, may find other things in the same files."""
    if catalog.origin(origin).reader != reader:
        catalog.origins.setdefault(origin, Origin()).reader = reader
        for record in catalog.inputs_of(origin).values():
            record.stamp = ""


def forgotten(catalog: Catalog) -> list[str]:
    """No run can read these before they are admitted again."""
    return [source for source, record in catalog.inputs.items() if not record.stamp]


def withdraw(catalog: Catalog, changes: Changes) -> None:
    for source in (source_prefix(changes.origin) + path for path in changes.deleted):
        catalog.withdrawn.append(source)
        catalog.vacated += catalog.inputs.pop(source).shards
    if changes.listing is None and not catalog.inputs_of(changes.origin):
        del catalog.origins[changes.origin]
    catalog.drop_unused()


def admit(catalog: Catalog, changes: Changes, inputs: Inputs, reader: Source, shard_size: int) -> None:
    """Reads headers only. What the changed inputs hold is left to `inspect`."""

    def measure(path: str) -> tuple[FileInfo, Extent]:
        info = changes.changed[path]
        try:
            return info, reader.measure(input_file(inputs.folder, path, info.size, info.folder))
        except (MalformedInput, OSError):
            # The worker that reads it meets the same trouble, and reports it for that shard alone.
            return info, Extent(info.size)

    assert changes.listing
    sources = [source_prefix(inputs.name) + path for path in changes.changed]
    measured = dict(zip(sources, inputs.folder.each(measure, changes.changed), strict=True))
    origin = catalog.origins[inputs.name]
    origin.passed_over, origin.unread = changes.listing.passed_over, changes.listing.unread
    origin.location, origin.mounts = inputs.location, changes.listing.mounts
    if changes.documents_each:
        heads = {
            s: (info, Extent(min(extent.bytes, trial.HEAD_BYTES))) for s, (info, extent) in measured.items()
        }
        place(catalog, inputs.name, heads, shard_size)
        for source, (_, extent) in measured.items():
            parts = max(1, min(extent.max_parts, extent.bytes // trial.HEAD_BYTES))
            catalog.inputs[source].head = Head(documents=changes.documents_each, parts=parts)
    else:
        place(catalog, inputs.name, measured, shard_size)
    catalog.drop_unused()
