"""Refuses a run that would delete much of a dataset, unless the call says that this is meant."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from resources.inputs.folders import input_file, sha256_of
from resources.inputs.intake import Changes
from resources.inputs.listing import Inputs
from resources.store.catalog import Catalog
from transforms.errors import UsageError, name_some

WAY_OUT = "If that is meant, pass --allow-deletion to `dpk run`, or allow_deletion=True to materialize()."
MOST_FILES_COMPARED = 20


def refuse_dropped_steps(dropped: Collection[str]) -> None:
    if dropped:
        raise UsageError(
            f"The output holds steps that this recipe lacks, so the run would delete: "
            f"{name_some(dropped, 30)}. {WAY_OUT}"
        )


def refuse_mass_withdrawal(catalog: Catalog, changes: Changes, inputs: Inputs) -> None:
    for cause, sources in _slips(catalog, changes, inputs):
        if sources:
            raise UsageError(
                f"{cause}, so the run would withdraw {len(sources):,} of {len(catalog.inputs):,} input(s): "
                f"{name_some(sources)}. {WAY_OUT}"
            )


def _slips(catalog: Catalog, changes: Changes, inputs: Inputs) -> Iterator[tuple[str, list[str]]]:
    folder, listing, deleted = inputs.folder, changes.listing, changes.deleted

    def below(path: str) -> list[str]:
        return [source for source in deleted if f"{source}/".startswith(f"{path}/")]

    for path in listing.dead_links:
        yield f"{folder.locate(path)} is a link to nothing", below(path)
    for path in set(catalog.mounts).difference(listing.mounts) if catalog.location == inputs.location else ():
        yield f"No disk is mounted at {folder.locate(path)}", below(path)
    emptied = Counter(str(above) for source in deleted for above in PurePosixPath(source).parents[:-1])
    for path, count in emptied.items():
        if count > 1 and folder.is_hollow(path):
            yield f"{folder.locate(path)} is empty, as it would be with its disk unmounted", below(path)

    if catalog.location not in ("", inputs.location):
        other = f"The output was built from {catalog.location}, not {inputs.location}"
        unlisted = set(deleted).difference(listing.passed_over, listing.unread)
        if 2 * len(deleted) > len(catalog.inputs) or any(
            folder.stat(s) or folder.list_unfollowed(s) for s in unlisted
        ):
            yield other, deleted
        if not _shares_an_input(catalog, changes, inputs):
            yield other, sorted(catalog.inputs)


def _shares_an_input(catalog: Catalog, changes: Changes, inputs: Inputs) -> bool:
    """A folder that was only moved or copied does. Another folder may have files of the same names."""
    found = changes.listing.inputs
    alike = [s for s, record in catalog.inputs.items() if s in found and found[s].size == record.size]
    for source in sorted(alike, key=lambda source: found[source].size)[:MOST_FILES_COMPARED]:
        # What counts in a folder's digest is the source's to say, so its name and size must do.
        if found[source].folder is not None:
            return True
        if catalog.inputs[source].sha256 in (None, sha256_of(input_file(inputs.folder, source, 0, None))):
            return True
    return False
