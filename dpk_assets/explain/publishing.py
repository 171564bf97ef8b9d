"""Keeps the report and the card in the output: knows when they are stale, and which of them are ours."""

from __future__ import annotations

import io
import logging
import shlex
from collections.abc import Collection
from typing import TYPE_CHECKING

from pydantic import BaseModel

from resources.digests import checksum
from resources.store import TEMPORARY, Store
from transforms.errors import UsageError

if TYPE_CHECKING:
    from dpk_assets.explain.output import Output

REPORT, CARD = "report.html", "README.md"
FILES = (REPORT, CARD)
PUBLISHED_FILE = "_meta/report.json"


class Published(BaseModel):
    digest: str = ""
    """Of the output as the files describe it."""
    checksums: dict[str, list[str]] = {}
    """Of each file as we wrote it: two while it is being replaced. Any other content is someone else's."""


def _is_ours(store: Store, published: Published, name: str) -> bool:
    try:
        with store.folder.open(name) as file:
            return checksum(file) in published.checksums.get(name, [])
    except FileNotFoundError:
        return False


def is_stale(output: Output) -> bool:
    """Whether `publish` has anything to write."""
    published = output.store.load(PUBLISHED_FILE, Published) or Published()
    return published.digest != output.digest or not all(map(output.folder.stat, FILES))


def publish(output: Output, *, force: bool = False, names: Collection[str] = FILES) -> dict[str, bool]:
    """For each file, whether it was written or else left to its owner. The caller holds the lock."""
    from dpk_assets.explain import rendering
    from dpk_assets.explain.facts import Facts

    store, facts = output.store, Facts.of(output)
    published, written = store.load(PUBLISHED_FILE, Published) or Published(), {}
    for name in names:
        content = (rendering.page if name == REPORT else rendering.card)(facts).encode()
        written[name] = force or not store.folder.stat(name) or _is_ours(store, published, name)
        if written[name]:
            # Claimed first, so that a crash leaves no file of ours that passes for someone else's.
            published.checksums.setdefault(name, []).append(checksum(io.BytesIO(content)))
            store.save(PUBLISHED_FILE, published)
            with store.folder.staging(TEMPORARY) as staged:
                staged.write_bytes(content)
                store.folder.publish(staged, name)
            del published.checksums[name][:-1]
    published.digest = output.digest
    store.save(PUBLISHED_FILE, published)
    return written


def left_alone(store: Store, name: str) -> str:
    return (
        f"Left {store.folder.locate(name)} as it is, since someone else wrote or edited it. It may be out of "
        f"date. `dpk report --force {shlex.quote(store.folder.url)}` replaces it."
    )


def refresh(store: Store) -> None:
    """Rewrite the files that we wrote earlier, if the data has changed. The caller holds the lock.

    A report quotes documents, and those of a withdrawn input must not linger in it.
    """
    if not (published := store.load(PUBLISHED_FILE, Published)):
        return
    from dpk_assets.explain.output import Output

    if (output := Output(store)).digest == published.digest:
        return
    log = logging.getLogger(__name__)
    present = [name for name in published.checksums if store.folder.stat(name)]
    ours = [name for name in present if _is_ours(store, published, name)]
    for name in sorted(set(present) - set(ours)):
        log.warning(left_alone(store, name))
    # Deleted first: no report is better than an old one, should writing the new one fail.
    store.folder.delete(ours)
    try:
        if ours:
            publish(output, names=ours)
    except (OSError, UsageError) as error:
        log.warning(f"Deleted the outdated {' and '.join(ours)}, but could not write anew: {error}")
