"""What the finished corpus is made of: its languages and licences, and its largest documents."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.documents import titles
from dpk_assets.explain.output import Output
from dpk_assets.explain.report.columns import whole_shard
from dpk_assets.explain.report.tokens import TOKENS, final_tokens, is_split_between, token_counts
from dpk_assets.explain.report.totals import of_origin
from resources.store.reader import AssetReader
from transforms.columns import IDENTITY, value_counts

MOST_SHOWN = 12
CODE_LANGUAGE = "programming_language"


@dataclass(frozen=True)
class Ranking:
    unit: str
    top: list[tuple[str, int]]
    total: int
    origins: list[str] = field(default_factory=list)
    """The named inputs that it is about, if not all."""

    @property
    def rows(self) -> list[tuple[str, int]]:
        """They add up to the total."""
        others = self.total - sum(count for _, count in self.top)
        return self.top + [("others", others)] * bool(others)


@dataclass(frozen=True)
class Languages:
    column: str
    documents: Ranking
    sizes: Ranking | None
    """In tokens once there are tokens, and else in bytes."""


Holders = dict[str, AssetReader]
"""By named input: its rows at the last step that has some column."""


def _holders(output: Output, column: str) -> Holders:
    """A union gives a column to branches that never had it. Those are left out."""
    last, found = output.main_line[-1], {}
    for origin in last.shape.origins:
        having = [step for step in output.lineage(last, origin) if output.rows(step).has_text(column)]
        if having and len(having[0].parents) < 2:
            found[origin] = of_origin(output, having[-1], origin)
    return found


def _ranking(output: Output, holders: Holders, unit: str, counts: Counter[str]) -> Ranking | None:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    origins = [*holders] if len(holders) < len(output.main_line[-1].shape.origins) else []
    return Ranking(unit, ranked[:MOST_SHOWN], counts.total(), origins) if counts.total() else None


def licenses(output: Output) -> Ranking | None:
    """Files by licence, from `license_select`'s columns."""
    holders, counts = _holders(output, "license_class"), Counter[str]()
    named = {origin: rows for origin, rows in holders.items() if rows.has_text("license")}
    for batch, _ in _finished(output, named, ["license", "license_class"]):
        names = pc.if_else(pc.equal(batch["license_class"], "own"), "own code", batch["license"])
        counts.update(value_counts(names.fill_null("none stated")))
    return _ranking(output, holders, "file", counts)


def languages(output: Output) -> list[Languages]:
    steps, found = output.ancestors(output.main_line[-1]), []
    tagged = [step.options["output_lang_column_name"] for step in steps if step.transform == "lang_id"]
    for column in dict.fromkeys([*tagged, CODE_LANGUAGE]):
        holders, counts, sums = _holders(output, column), Counter[str](), Counter[str]()
        for batch, sizes in _finished(output, holders, [column], with_bytes=True):
            table = pa.table({"name": batch[column].fill_null("unknown"), "size": sizes.fill_null(0)})
            for row in table.group_by("name").aggregate([("size", "sum"), ("size", "count")]).to_pylist():
                counts[row["name"]] += row["size_count"]
                sums[row["name"]] += row["size_sum"]
        if documents := _ranking(output, holders, "document", counts):
            unit = "token" if final_tokens(output) else "byte"
            found.append(Languages(column, documents, _ranking(output, holders, unit, sums)))
    return found


def _finished(
    output: Output, holders: Holders, columns: list[str], *, with_bytes: bool = False
) -> Iterator[tuple[pa.Table, pa.ChunkedArray]]:
    """These columns for each row of the result, with its tokens or else its bytes."""
    last, ranking = final_tokens(output), output.ranking
    for origin, rows in holders.items():
        holder = output.steps[rows.name]
        if not last:
            text = [name for name in [holder.options["text_column"]] if with_bytes and rows.has_text(name)]
            for batch in rows.batches([*columns, *text]):
                yield batch, pc.binary_length(batch[text[0]]) if text else pa.nulls(len(batch), pa.int64())
            continue
        tokens = of_origin(output, last, origin)
        key = ranking.documents if is_split_between(output, holder, last) else np.asarray
        for shard in tokens.shards:
            counts = pa.concat_tables(token_counts(output, tokens, shard))
            docs = counts["doc"].to_numpy()
            # The members of a merged document may lie in other shards.
            for place in np.unique(ranking.shard_places(docs)):
                named = whole_shard(rows, [*IDENTITY.names, *columns], ranking.shards[place])
                at = pc.index_in(key(docs), pa.array(key(ranking.docs(named))))
                yield named.select(columns).take(at.drop_null()), counts[TOKENS].filter(at.is_valid())


def largest_files(output: Output) -> Ranking | None:
    """A document's chunks and copies count as one."""
    if not (last := final_tokens(output)) or not (tokens := output.rows(last)).shards:
        return None
    top, total = np.empty((0, 2), np.int64), 0
    for shard in tokens.shards:
        counts = pa.concat_tables(token_counts(output, tokens, shard))
        docs, places = np.unique(output.ranking.documents(counts["doc"].to_numpy()), return_inverse=True)
        sizes = np.bincount(places, counts[TOKENS].to_numpy()).astype(np.int64)
        top, total = np.vstack([top, np.column_stack([docs, sizes])]), total + int(sizes.sum())
        top = top[np.lexsort([top[:, 0], -top[:, 1]])[:MOST_SHOWN]]
    names = titles(output, top[:, 0].tolist())
    named = [
        (" ".join(filter(None, [names.get(doc), output.address(doc)])), size) for doc, size in top.tolist()
    ]
    return Ranking("token", named, total)
