"""Keeps the report and the folder to publish in step with the data, and knows which files there are ours."""

from __future__ import annotations

import io
import logging
import re
import shlex
from collections.abc import Collection
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import yaml
from pydantic import BaseModel

from resources.digests import checksum
from resources.graph.record import RECORD_FILE
from resources.store.store import Store
from transforms.errors import UsageError

if TYPE_CHECKING:
    from dpk_assets.explain.output import Output

REPORT, CARD = "report.html", "_publish/README.md"
FILES = (REPORT, CARD)
PUBLISHED_FILE = "_meta/report.json"


class Published(BaseModel):
    """A file is entered here before it is written, so that a crash leaves none that passes for a user's."""

    digest: str = ""
    """Of the output as the files describe it."""
    checksums: dict[str, list[str]] = {}
    """Of the report as we wrote it: two while it is being replaced. Any other content is someone else's."""
    cards: list[str] = []
    """The card without the user's edits, likewise."""
    tables: dict[str, str] = {}
    """The files beside the card, each with a digest of its rows."""


def _load(store: Store) -> Published:
    """Should the record be lost, the tables beside a card of ours must still follow a withdrawal."""
    if published := store.load(PUBLISHED_FILE, Published):
        return published
    if not store.folder.stat(CARD) or b"\n- dpk-assets" not in store.folder.read(CARD):
        return Published()
    steps = "|".join(step["name"] for step in store.load_json(RECORD_FILE).get("steps", []))
    found = store.folder.list("_publish")
    ours = rf"_publish/(({steps})/[\w-]+\.parquet|export/({steps})/(NOTICE\.txt|attribution\.jsonl))"
    return Published(tables={path: "" for path in found if re.fullmatch(ours, path)})


def is_stale(output: Output) -> bool:
    """Whether `publish` has anything to write."""
    published = _load(output.store)
    return published.digest != output.digest or not all(map(output.folder.stat, FILES))


def publish(output: Output, *, force: bool = False, names: Collection[str] = FILES) -> dict[str, bool]:
    """For each file, whether it was written or else left to its owner. The caller holds the lock."""
    from dpk_assets.explain.report import rendering
    from dpk_assets.explain.report.facts import Facts

    store, written = output.store, {}
    published = _load(store)
    published.digest = ""  # Until all is written, since the output may return to the state that it names.
    if CARD in names or published.tables:
        _write_tables(output, published, force)
    facts = Facts.of(output)
    if REPORT in names:
        written[REPORT] = _write_report(store, published, rendering.page(facts), force)
    if CARD in names:
        written[CARD] = _write_card(store, published, rendering.card(facts), force)
    published.digest = output.digest
    store.save(PUBLISHED_FILE, published)
    return written


def _report_is_ours(store: Store, published: Published) -> bool:
    try:
        with store.folder.open(REPORT) as file:
            return checksum(file) in published.checksums.get(REPORT, [])
    except FileNotFoundError:
        return False


def _write_report(store: Store, published: Published, page: str, force: bool) -> bool:
    if not force and store.folder.stat(REPORT) and not _report_is_ours(store, published):
        return False
    published.checksums.setdefault(REPORT, []).append(checksum(io.BytesIO(page.encode())))
    store.save(PUBLISHED_FILE, published)
    store.save_text(REPORT, page)
    del published.checksums[REPORT][:-1]
    return True


def _write_card(store: Store, published: Published, card: str, force: bool) -> bool:
    from dpk_assets.explain.report.card_edits import with_edits

    text = card
    if not force and store.folder.stat(CARD):
        try:
            edited = store.folder.read(CARD).decode("utf-8-sig")
            old = max(
                published.cards, key=lambda old: SequenceMatcher(None, old.split(), edited.split()).ratio()
            )
            text = with_edits(card, old, edited)
        except (ValueError, yaml.YAMLError):  # We wrote none, or it cannot be read.
            return False
    published.cards.append(card)
    store.save(PUBLISHED_FILE, published)
    store.save_text(CARD, text)
    published.cards = [card]
    return True


def _write_tables(output: Output, published: Published, force: bool) -> None:
    from dpk_assets.explain.report.public_tables import PUBLISH_FOLDER, copy_public_file, public_files

    store, wanted = output.store, {f"{PUBLISH_FOLDER}/{file.path}": file for file in public_files(output)}
    present = store.folder.list(PUBLISH_FOLDER)
    current = {
        p: made
        for p, made in published.tables.items()
        if p in present and p in wanted and wanted[p].digest == made
    }
    store.delete(published.tables.keys() - current.keys())
    for path in sorted(wanted.keys() & present.keys() - published.tables.keys()) if not force else ():
        raise UsageError(f"{store.folder.locate(path)} is in the way. `dpk report --force` replaces it.")
    published.tables = dict.fromkeys(wanted, "") | current
    store.save(PUBLISHED_FILE, published)
    for target, file in wanted.items():
        if target not in current:
            copy_public_file(output, file)
            published.tables[target] = file.digest


def left_alone(store: Store, name: str) -> str:
    return (
        f"Left {store.folder.locate(name)} as it is, since someone else wrote or edited it. It may be out of "
        f"date. `dpk report --force {shlex.quote(store.folder.url)}` replaces it."
    )


def refresh(store: Store) -> None:
    """Rewrite the files that we wrote earlier, if the data has changed. The caller holds the lock.

    They hold documents, and those of a withdrawn input must not linger there.
    """
    if (published := _load(store)) == Published():
        return
    from dpk_assets.explain.output import Output

    if (output := Output(store)).digest == published.digest:
        return
    log = logging.getLogger("dpk_assets")
    names = [name for name in FILES if store.folder.stat(name) and (published.cards or name == REPORT)]
    try:
        for name, is_written in publish(output, names=names).items():
            if not is_written:
                log.warning(left_alone(store, name))
    except (OSError, UsageError) as error:
        # No report is better than an old one.
        store.delete([REPORT] if _report_is_ours(store, published) else [])
        log.warning(f"Could not write the report and the card anew: {error}")
