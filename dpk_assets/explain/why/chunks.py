"""The chunks that a step cut documents into, or the copies that it made of them."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from transforms.columns import IDENTITY, PARENT_CHUNK


def document_of(output: Output, chunk: int) -> int:
    return int(output.ranking.documents(np.array(chunk)))


def number_of(output: Output, chunk: int) -> int:
    return chunk - document_of(output, chunk)


def chunks_in(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, list[int]]:
    """The step's rows of these documents, by the row that each was made from if the step `splits`."""
    rows, ranking, found = output.stored_rows(step), output.ranking, defaultdict(list)
    wanted = ranking.documents(np.array([*docs], np.int64))
    has_parents = step.splits and PARENT_CHUNK in rows.schema.names
    shards = {*map(ranking.shard_of, {*wanted.tolist()})}.intersection(rows.shards)
    for batch in rows.batches([*IDENTITY.names, *[PARENT_CHUNK] * has_parents], shards):
        chunks = ranking.docs(batch)
        parents = ranking.documents(chunks)
        hits = np.isin(parents, wanted)
        parents += batch[PARENT_CHUNK].fill_null(0).to_numpy() if has_parents else 0
        for parent, chunk in zip(parents[hits].tolist(), chunks[hits].tolist(), strict=True):
            found[parent].append(chunk)
    return dict(found)


def last_splitter(output: Output, step: StepRecord, doc: int) -> StepRecord | None:
    """On the document's way to the step, or that step itself."""
    line = output.lineage(step, output.source_step(doc).origin)
    return next((each for each in reversed(line) if each.splits), None)
