"""Which tokens carry loss: their share, and a few examples."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from dpk_assets.explain.marked import Example, examples
from dpk_assets.explain.output import Output
from dpk_assets.explain.report.losses import scattered
from resources.graph.record import StepRecord
from transforms.columns import IDENTITY

EXAMPLES = 4


@dataclass(frozen=True)
class Training:
    step: str
    tokens: int
    trained_tokens: int
    examples: dict[str, list[Example]]
    """By address."""


def training(output: Output) -> list[Training]:
    return [_of(output, s) for s in output.steps.values() if s.marked_texts and output.rows(s).shards]


def _of(output: Output, step: StepRecord) -> Training:
    first = step.marked_texts[0]
    chosen, tokens, trained = np.empty(0, np.int64), 0, 0
    for batch in output.rows(step).batches([*IDENTITY.names, first.tokens, first.trained]):
        tokens += pc.sum(batch[first.tokens], min_count=0).as_py()
        trained += pc.sum(batch[first.trained], min_count=0).as_py()
        docs = np.concatenate([chosen, output.ranking.docs(batch)])
        chosen = docs[np.argsort(scattered(docs))[:EXAMPLES]]
    found = examples(output, step, chosen.tolist())
    return Training(step.name, tokens, trained, {output.address(doc): found[doc] for doc in sorted(found)})
