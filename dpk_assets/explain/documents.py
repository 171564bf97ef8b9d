"""The texts and titles of a few documents."""

from collections.abc import Collection

import numpy as np

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from transforms.columns import PARENT_CHUNK


def texts(
    output: Output, step: StepRecord, docs: Collection[int], column: str = "", *, stored: bool = False
) -> dict[int, str]:
    """The documents' text as it left a step or, if that step holds none, the nearest one before it."""
    return _texts(output, step, column or step.options["text_column"], docs, stored)


def texts_before(
    output: Output, step: StepRecord, docs: Collection[int], *, stored: bool = False
) -> dict[int, str]:
    """The documents' text as the step saw it. There is none for what the source skipped."""
    return _texts_before(output, step, step.options["text_column"], docs, stored)


def rewritten(output: Output, step: StepRecord, docs: Collection[int]) -> set[int]:
    """Those of the documents whose text the step changed."""
    before = texts_before(output, step, docs, stored=True)
    after = texts(output, step, docs, stored=True)
    return {doc for doc in docs if before.get(doc) != after.get(doc)}


def _texts(
    output: Output, step: StepRecord, column: str, docs: Collection[int], stored: bool = False
) -> dict[int, str]:
    rows = output.stored_rows(step) if stored else output.rows(step)
    if column in rows.schema.names:
        values = {doc: row.values[column] for doc, row in rows.find(output.ranking, docs, [column]).items()}
        return {
            doc: "\n\n".join(map(str, value)) if isinstance(value, list) else str(value)
            for doc, value in values.items()
            if value is not None
        }
    earlier = {doc: doc for doc in docs}
    if step.splits and PARENT_CHUNK in rows.schema.names:
        for doc, row in output.stored_rows(step).find(output.ranking, docs, [PARENT_CHUNK]).items():
            earlier[doc] = int(output.ranking.documents(np.array(doc))) + (row.values[PARENT_CHUNK] or 0)
    found = _texts_before(output, step, column, {*earlier.values()}, stored)
    return {doc: found[before] for doc, before in earlier.items() if before in found}


def _texts_before(
    output: Output, step: StepRecord, column: str, docs: Collection[int], stored: bool
) -> dict[int, str]:
    """Each parent, and any reference, has documents of its own."""
    read = (output.steps[name] for name in filter(None, dict.fromkeys(step.shape.readers.values())))
    return {doc: text for each in read for doc, text in _texts(output, each, column, docs, stored).items()}


def titles(output: Output, docs: Collection[int]) -> dict[int, str]:
    """For a member of an archive, its path. The source is asked, as later steps may drop the column."""
    tables = [
        rows for table in map(output.rows, output.source_steps.values()) for rows in (table, table.ledger())
    ]
    found = (rows.find(output.ranking, docs, ["title"]) for rows in tables if rows.has_text("title"))
    return {doc: row.values["title"] for rows in found for doc, row in rows.items() if row.values["title"]}
