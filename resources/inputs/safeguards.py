"""Refuses a run that would delete much of a dataset, unless the call says that this is meant."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from resources.inputs.folders import input_file, sha256_of
from resources.inputs.intake import Changes
from resources.inputs.listing import Inputs
from resources.storage import FileInfo
from resources.store.catalog import Catalog, InputRecord, Origin
from transforms.errors import UsageError, name_some

WAY_OUT = "If that is meant, pass --allow-deletion to `dpk run`, or allow_deletion=True to materialize()."
MOST_FILES_COMPARED = 20


def refuse_dropped_steps(dropped: Collection[str]) -> None:
    if dropped:
        raise UsageError(
            f"The output holds steps that this recipe, with these options, lacks. The run would delete: "
            f"{name_some(dropped, 30)}. {WAY_OUT}"
        )


def refuse_dropped_origins(dropped: Collection[Changes]) -> None:
    for changes in dropped:
        name = f"the input '{changes.origin}'" if changes.origin else "an input without a name"
        raise UsageError(
            f"The output was built from {name}, which this recipe lacks, so the run would withdraw "
            f"{name_some(changes.sources)}. {WAY_OUT}"
        )


def refuse_mass_withdrawal(catalog: Catalog, changes: Changes, inputs: Inputs) -> None:
    known = catalog.inputs_of(inputs.name)
    for cause, sources in _slips(catalog.origin(inputs.name), known, changes, inputs):
        if sources:
            raise UsageError(
                f"{cause}, so the run would withdraw {len(sources):,} of {len(known):,} input(s): "
                f"{name_some(sources)}. {WAY_OUT}"
            )


def _slips(
    origin: Origin, known: Mapping[str, InputRecord], changes: Changes, inputs: Inputs
) -> Iterator[tuple[str, list[str]]]:
    assert changes.listing
    folder, listing, deleted = inputs.folder, changes.listing, changes.deleted

    def below(path: str) -> list[str]:
        return [source for source in deleted if f"{source}/".startswith(f"{path}/")]

    for path in listing.dead_links:
        yield f"{folder.locate(path)} is a link to nothing", below(path)
    for path in set(origin.mounts).difference(listing.mounts) if origin.location == inputs.location else ():
        yield f"No disk is mounted at {folder.locate(path)}", below(path)
    emptied = Counter(str(above) for source in deleted for above in PurePosixPath(source).parents[:-1])
    for path, count in emptied.items():
        if count > 1 and folder.is_hollow(path):
            yield f"{folder.locate(path)} is empty, as it would be with its disk unmounted", below(path)

    if origin.location not in ("", inputs.location):
        other = f"The output was built from {origin.location}, not {inputs.location}"
        unlisted = set(deleted).difference(listing.passed_over, listing.unread)
        if 2 * len(deleted) > len(known) or any(
            folder.stat(s) or folder.list_unfollowed(s) for s in unlisted
        ):
            yield other, deleted
        if not _shares_an_input(known, listing.inputs, inputs):
            yield other, sorted(known)


def _shares_an_input(known: Mapping[str, InputRecord], found: Mapping[str, FileInfo], inputs: Inputs) -> bool:
    """A folder that was only moved or copied does. Another folder may have files of the same names."""
    alike = [s for s, record in known.items() if s in found and found[s].size == record.size]
    for source in sorted(alike, key=lambda source: found[source].size)[:MOST_FILES_COMPARED]:
        # What counts in a folder's digest is the source's to say, so its name and size must do.
        if found[source].folder is not None:
            return True
        if known[source].sha256 in (None, sha256_of(input_file(inputs.folder, source, 0, None))):
            return True
    return False
