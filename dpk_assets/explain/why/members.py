"""Which tokens of a merged document belong to which of its members."""

import sys
from collections.abc import Collection
from typing import NamedTuple

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from transforms.columns import POSITION, SOURCE
from transforms.merging import MEMBERS


class Share(NamedTuple):
    """A stretch of the tokens of the document `head`. By default, all."""

    head: int
    start: int = 0
    end: int = sys.maxsize


def has_merged(output: Output, step: StepRecord) -> bool:
    """An input may bring the column along, with the identities of another output."""
    parent = output.rows(output.steps[step.parent]) if step.parent else None
    return (
        parent is not None
        and MEMBERS in output.rows(step).schema.names
        and MEMBERS not in parent.schema.names
    )


def shares(output: Output, step: StepRecord, heads: Collection[int]) -> dict[int, Share]:
    """By member, for a step that reads tokens. The last one's includes the end-of-document token."""
    lineage = output.lineage(step)
    rows = output.stored_rows(lineage[-2])
    if "tokens" not in rows.schema.names or not any(has_merged(output, earlier) for earlier in lineage):
        return {}
    found = {}
    for head, row in rows.find(output.ranking, heads, [MEMBERS]).items():
        members = row.values.get(MEMBERS) or []
        ends = [*(member["start"] for member in members[1:]), sys.maxsize]
        for member, end in zip(members, ends, strict=False):
            found[output.ranking.doc(member[SOURCE], member[POSITION])] = Share(head, member["start"], end)
    return found
