"""Which tokens of a merged document belong to which of its members."""

import sys
from collections.abc import Collection
from typing import NamedTuple

from dpk_assets.explain.output import Output
from dpk_assets.explain.why.chunks import number_of
from resources.graph.record import StepRecord
from transforms.columns import CHUNK, POSITION, SOURCE
from transforms.merging import MEMBERS


class Share(NamedTuple):
    """A stretch of the tokens of the document `head`. By default, all."""

    head: int
    start: int = 0
    end: int = sys.maxsize


def has_merged(output: Output, step: StepRecord) -> bool:
    """An input may bring the column along, with the identities of another output."""
    parents = [output.rows(output.steps[name]) for name in step.parents]
    is_new = bool(parents) and not any(MEMBERS in parent.schema.names for parent in parents)
    return is_new and MEMBERS in output.rows(step).schema.names


def shares(output: Output, step: StepRecord, heads: Collection[int]) -> dict[int, Share]:
    """By member, for a step that reads tokens. The last one's includes the end-of-document token."""
    rows = output.stored_rows(output.lineage(step)[-2])
    if "tokens" not in rows.schema.names or not any(
        has_merged(output, earlier) for earlier in output.ancestors(step)
    ):
        return {}
    found = {}
    for head, row in rows.find(output.ranking, heads, [MEMBERS]).items():
        members = row.values.get(MEMBERS) or []
        ends = [*(member["start"] for member in members[1:]), sys.maxsize]
        for member, end in zip(members, ends, strict=False):
            # Each copy of a merged document holds a copy of each member.
            chunk = member.get(CHUNK, number_of(output, head))
            doc = output.ranking.doc(member[SOURCE], member[POSITION], chunk)
            found[doc] = Share(head, member["start"], end)
    return found
