"""The texts and titles of a few documents."""

from collections.abc import Collection

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord


def texts(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, str]:
    """The documents' text as it left a step or, if that step holds none, the nearest one before it."""
    return _texts(output, output.lineage(step), step.options["text_column"], docs)


def texts_before(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, str]:
    """The documents' text as the step saw it. There is none for what the source skipped."""
    return _texts(output, output.lineage(step)[:-1], step.options["text_column"], docs)


def rewritten(output: Output, step: StepRecord, docs: Collection[int]) -> set[int]:
    """Those of the documents whose text the step changed."""
    lineage, column = output.lineage(step), step.options["text_column"]
    before, after = (_texts(output, line, column, docs, stored=True) for line in (lineage[:-1], lineage))
    return {doc for doc in docs if before.get(doc) != after.get(doc)}


def _texts(
    output: Output, lineage: list[StepRecord], column: str, docs: Collection[int], *, stored: bool = False
) -> dict[int, str]:
    holder = next((step for step in reversed(lineage) if column in output.rows(step).schema.names), None)
    reader = output.stored_rows if stored else output.rows
    rows = reader(holder).find(output.ranking, docs, [column]) if holder else {}
    values = {doc: row.values[column] for doc, row in rows.items() if row.values[column] is not None}
    return {doc: "\n\n".join(map(str, v)) if isinstance(v, list) else str(v) for doc, v in values.items()}


def titles(output: Output, docs: Collection[int]) -> dict[int, str]:
    """For a member of an archive, its path. The source is asked, as later steps may drop the column."""
    tables = [output.rows(output.source), output.rows(output.source).ledger()]
    found = (rows.find(output.ranking, docs, ["title"]) for rows in tables if rows.has_text("title"))
    return {doc: row.values["title"] for rows in found for doc, row in rows.items() if row.values["title"]}
