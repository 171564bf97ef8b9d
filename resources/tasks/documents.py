"""Writes a shard of documents together with its ledger."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from resources.store.layout import ledger_folder, rows_path
from resources.store.tables import text_bytes
from resources.tasks.setup import UnitContext
from transforms.columns import value_counts
from transforms.outcome import LEDGER

Outcome = tuple[pa.Table | None, pa.Table | None]
"""Kept rows, and ledger rows."""


def write_documents(context: UnitContext, outcomes: Iterable[Outcome]) -> None:
    manifest, reasons = context.manifest, Counter[str]()
    with (
        context.table() as rows,
        context.table(rows_path(ledger_folder(context.step), context.shard), LEDGER) as ledger,
    ):
        for kept, removed in outcomes:
            if kept is not None:
                rows.write(kept)
                manifest.bytes_out += text_bytes(kept, context.transform.text_column)
            if removed is not None and len(removed):
                if removed["reason"].null_count:
                    raise ValueError("a row was removed without a reason")
                ledger.write(removed)
                reasons.update(value_counts(removed["reason"]))
    rows.describe(manifest)
    manifest.removed, manifest.ledger_digest = dict(reasons), ledger.digest.hexdigest()
