"""What a corpus of code is made of: its licences, and the files and languages with the most tokens."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.composition import CODE_LANGUAGE
from dpk_assets.explain.report.measures import is_numeric
from resources.store.reader import AssetReader
from transforms.columns import IDENTITY, value_counts

MOST_SHOWN = 12
TOKENS = "token_count"


@dataclass(frozen=True)
class Ranking:
    step: str
    top: list[tuple[str, int]]
    total: int

    @property
    def others(self) -> int:
        return self.total - sum(count for _, count in self.top)


def _ranking(step: str, counts: Counter[str]) -> Ranking | None:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return Ranking(step, ranked[:MOST_SHOWN], counts.total()) if counts else None


def _last_with(output: Output, column: str) -> AssetReader | None:
    tables = (output.rows(step) for step in reversed(output.main_line))
    return next((rows for rows in tables if rows.has_text(column)), None)


def licenses(output: Output) -> Ranking | None:
    """Files by licence, at the last step that has `license_select`'s columns."""
    if not (rows := _last_with(output, "license_class")) or not rows.has_text("license"):
        return None
    counts: Counter[str] = Counter()
    for batch in rows.batches(["license", "license_class"]):
        names = pc.if_else(pc.equal(batch["license_class"], "own"), "own code", batch["license"])
        counts.update(value_counts(names.fill_null("none stated")))
    return _ranking(rows.name, counts)


def _tokenized(output: Output) -> tuple[AssetReader, AssetReader] | None:
    """The tokens, and the texts that they were made of."""
    for step in output.main_line:
        if step.transform == "tokenization" and step.parent and is_numeric(output.rows(step).schema, TOKENS):
            return output.rows(step), output.rows(output.steps[step.parent])
    return None


def _counts(output: Output, tokens: AssetReader, shard: str) -> Iterator[pa.Table]:
    for batch in tokens.batches([*IDENTITY.names, TOKENS], [shard]):
        yield pa.table({"doc": output.ranking.docs(batch), TOKENS: batch[TOKENS]})


def tokens_by_language(output: Output) -> Ranking | None:
    if not (found := _tokenized(output)) or not found[1].has_text(CODE_LANGUAGE):
        return None
    tokens, texts = found
    counts: Counter[str] = Counter()
    for shard in tokens.shards:
        counted = pa.concat_tables(_counts(output, tokens, shard))
        for batch in texts.batches([*IDENTITY.names, CODE_LANGUAGE], [shard]):
            sizes = counted[TOKENS].take(pc.index_in(output.ranking.docs(batch), counted["doc"])).fill_null(0)
            table = pa.table({"language": batch[CODE_LANGUAGE].fill_null("unknown"), "tokens": sizes})
            sums = table.group_by("language").aggregate([("tokens", "sum")])
            counts.update(
                dict(zip(sums["language"].to_pylist(), sums["tokens_sum"].to_pylist(), strict=True))
            )
    return _ranking(tokens.name, counts)


def largest_files(output: Output) -> Ranking | None:
    if not (found := _tokenized(output)) or not found[0].shards:
        return None
    tokens, texts = found
    top, total = np.empty((0, 2), np.int64), 0
    for batch in (batch for shard in tokens.shards for batch in _counts(output, tokens, shard)):
        total += pc.sum(batch[TOKENS], min_count=0).as_py()
        top = np.vstack([top, np.column_stack([batch["doc"], batch[TOKENS]])])
        top = top[np.lexsort([top[:, 0], -top[:, 1]])[:MOST_SHOWN]]
    rows = texts.find(output.ranking, top[:, 0].tolist(), ["title"] if texts.has_text("title") else [])
    titles = {doc: row.values.get("title") for doc, row in rows.items()}
    named = [
        (" ".join(filter(None, [titles.get(doc), output.address(doc)])), size) for doc, size in top.tolist()
    ]
    return Ranking(tokens.name, named, total)
