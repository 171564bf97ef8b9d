"""The spans that a step cut out of documents, and where the first copy of each is."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpk_assets.explain.documents import texts_before
from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from resources.store.layout import decisions_path
from resources.store.manifest import Stage
from resources.store.tables import read_table
from transforms.corpus import DOC
from transforms.spans import CUTS

SHOWN_AT_EACH_END = 45


@dataclass
class Cut:
    """Places are in the texts as the step got them, in UTF-8 bytes from 0 and in lines from 1."""

    start: int
    end: int
    line: int | None
    text: str
    """Its two ends, on one line. Empty if a later step would redact it, or far into a huge document."""
    kept_address: str
    kept_source: str
    kept_position: int
    kept_line: int | None


def cuts(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, list[Cut]]:
    stored = _stored(output, step, docs) if Stage.DECISIONS in step.shape.stages else {}
    if not stored:
        return {}
    for span in (span for spans in stored.values() for span in spans):
        span["kept"] = output.ranking.doc(span["kept_source"], span["kept_position"], span.get("kept_chunk"))
    wanted = {*stored, *(span["kept"] for spans in stored.values() for span in spans)}
    assert step.parent
    column = step.options["text_column"]
    rows = output.stored_rows(output.steps[step.parent]).find(output.ranking, wanted, [column])
    texts = {doc: row.values[column].encode() for doc, row in rows.items()}
    shown = {doc: text.encode() for doc, text in texts_before(output, step, stored).items()}
    redacted = {doc: text for doc, text in shown.items() if text != texts[doc]}
    breaks = {doc: np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) for doc, text in texts.items()}

    def line(doc: int, at: int) -> int | None:
        return int(breaks[doc].searchsorted(at)) + 1 if at < len(texts[doc]) else None

    def told(doc: int, span: dict[str, Any]) -> Cut:
        text, start, end = texts[doc], span["start"], span["end"]
        cut = text[start:end]
        is_quotable = end <= len(text) and (doc not in redacted or cut.strip() in redacted[doc])
        return Cut(
            start,
            end,
            line(doc, start + len(cut) - len(cut.lstrip())),
            _ends(cut.decode()) if is_quotable else "",
            output.address(span["kept"]),
            span["kept_source"],
            span["kept_position"],
            line(span["kept"], span["kept_start"]),
        )

    return {doc: [told(doc, span) for span in spans] for doc, spans in stored.items()}


def _stored(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, list[dict[str, Any]]]:
    found: dict[int, list[dict[str, Any]]] = {}
    # Decisions name a document as the step packs it, which depends on whether it reads chunks.
    ranking, packing, wanted = output.ranking, step.shape.packing, np.array([*docs], np.int64)
    numbered = ranking.numbers[ranking.ranks(wanted)] << packing.shift
    numbered |= ranking.positions(wanted) << packing.chunk_bits | ranking.chunks(wanted)
    ranked = dict(zip(numbered.tolist(), docs, strict=True))
    for shard in {*map(output.ranking.shard_of, docs)}:
        results = output.results[step.name][shard]
        if "spans_cut" in results.stats or "emptied" in results.removed:
            table = read_table(output.folder, decisions_path(step.name, shard))
            rows = table.filter(np.isin(table[DOC].to_numpy(), numbered)).to_pylist()
            found |= {ranked[row[DOC]]: row[CUTS] for row in rows if row.get(CUTS)}
    return found


def _ends(text: str) -> str:
    text = " ".join(text.split())
    is_long = len(text) > 2 * SHOWN_AT_EACH_END + 3
    return f"{text[:SHOWN_AT_EACH_END]} … {text[-SHOWN_AT_EACH_END:]}" if is_long else text
