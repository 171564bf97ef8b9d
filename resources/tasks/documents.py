"""Writes a shard of documents together with its ledger."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from resources.store.layout import ledger_folder, rows_path
from resources.store.manifest import Manifest, Unit
from resources.store.tables import TableWriter, text_bytes
from resources.store.transaction import Transaction
from resources.tasks.setup import StepSetup
from transforms.columns import value_counts
from transforms.outcome import LEDGER


def write_documents(
    setup: StepSetup,
    unit: Unit,
    transaction: Transaction,
    outcomes: Iterable[tuple[pa.Table | None, pa.Table | None]],
    manifest: Manifest,
) -> None:
    """Stage the kept rows and ledger rows of each outcome, and enter their counts in the manifest."""
    reasons: Counter[str] = Counter()
    with (
        TableWriter(transaction.create(rows_path(unit.step, unit.shard)), setup.schema) as rows,
        TableWriter(transaction.create(rows_path(ledger_folder(unit.step), unit.shard)), LEDGER) as ledger,
    ):
        for kept, removed in outcomes:
            if kept is not None:
                rows.write(kept)
                manifest.bytes_out += text_bytes(kept, setup.transform.text_column)
            if removed is not None and len(removed):
                if removed["reason"].null_count:
                    raise ValueError("a row was removed without a reason")
                ledger.write(removed)
                reasons.update(value_counts(removed["reason"]))
    rows.describe(manifest)
    manifest.removed, manifest.ledger_digest = dict(reasons), ledger.digest.hexdigest()
