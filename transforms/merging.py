"""Joins documents that belong together, whichever shards they lie in."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import ByteSize, Field

from transforms.base import Context, Verdict
from transforms.columns import IDENTITY, Values, identity_of
from transforms.composing import SPECIAL_TOKENS, SPECIAL_TOKENS_TYPE, Composed, refuse_composed, spell
from transforms.corpus import DOC, KEPT, Bucket, Corpus, CorpusFilter, PartitionedTable
from transforms.frames import pl
from transforms.splits import refuse_splits

MERGED = "merged"
"""The ledger's reason for a row that lives on in another. It is no loss."""
MEMBERS = "dpk_members"
MEMBERS_TYPE = pa.list_(pa.struct([*IDENTITY, ("start", pa.int64()), ("length", pa.int64())]))
"""Each with its stretch of the text, in characters. In a table of tokens, they count tokens."""
_GROUP, _BYTES, _BUNDLE, _TEXT = "dpk_group", "dpk_bytes", "dpk_bundle", "dpk_text"
_KEY = "dpk_key_"


class Merger(CorpusFilter):
    """Makes one document of each group.

    It has the identity of its first member, and the others go to the ledger as `merged`. Its columns
    are the text and those that `adds` declares, since all others describe a single member.
    """

    role = "Merger"
    removes = False

    max_size: ByteSize = Field(ByteSize(1_000_000), gt=0, le=1_000_000_000)
    """A group with more text becomes several documents. No member is cut."""

    @abstractmethod
    def group(self, batch: pa.Table, context: Context) -> Values:
        """For each row, a string or number that names its group. A null leaves the row by itself."""

    def sort_keys(self, batch: pa.Table) -> Mapping[str, Values]:
        """Small columns by which a group's members are ordered. Corpus order breaks ties."""
        return {}

    def order(self, keys: pa.Table) -> Values:
        """The numbers of the rows in their new order, given a group's sort keys in corpus order."""
        return pc.sort_indices(keys, [(name, "ascending") for name in keys.schema.names])

    @abstractmethod
    def merge(self, members: pa.Table) -> Sequence[Composed | None]:
        """What each member adds to the text: a string, or a list of strings and `Token`s.

        `members` is in order, with the columns that `needs` names, the identity and the sort keys.
        """

    def describe(self, members: pa.Table) -> Mapping[str, Any]:
        """One value for each column that `adds` declares."""
        return {}

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        self.check_columns(schema)
        refuse_composed(schema)
        refuse_splits(schema, "Put `split` after it.")
        own = [(MEMBERS, MEMBERS_TYPE), (SPECIAL_TOKENS, SPECIAL_TOKENS_TYPE)]
        identity = map(schema.field, identity_of(schema))
        return pa.schema([schema.field(self.text_column), *self.adds().items(), *own, *identity])

    def rewrites(self) -> list[str]:
        return [self.text_column]

    def decides(self) -> Mapping[str, pa.DataType]:
        own = {_TEXT: pa.large_string(), MEMBERS: MEMBERS_TYPE, SPECIAL_TOKENS: SPECIAL_TOKENS_TYPE}
        # The user's columns may have any name, such as `value`.
        return own | {f"{_KEY}{name}": data_type for name, data_type in self.adds().items()}

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        sizes = pc.binary_length(batch[self.text_column]).fill_null(0).cast(pa.int64())
        # A row that is in no group gets a name that no group has.
        frame = pl.DataFrame(batch.select(identity_of(batch.schema))).select(
            pl.coalesce(
                "=" + pl.lit(pl.Series(self.group(batch, context))).cast(pl.String),
                pl.concat_str(reversed(identity_of(batch.schema)), separator=":"),
            ).alias(_GROUP)
        )
        keys = {f"{_KEY}{name}": values for name, values in self.sort_keys(batch).items()}
        return frame.hstack(pl.DataFrame({DOC: docs, _BYTES: sizes, **keys}))

    def decide(self, corpus: Corpus) -> PartitionedTable:
        bundles = corpus.group(corpus.keys, _GROUP, self.cut_groups)
        return corpus.settle(bundles, _BUNDLE, self.fetch_members, self.merge_bundles)

    def cut_groups(self, bucket: Bucket) -> pl.DataFrame:
        """Names the bundle of each document: the stretch of its group that becomes one document."""
        rows = _collected(bucket).sort(_GROUP, DOC)
        docs, sizes, keys = rows[DOC].to_numpy(), rows[_BYTES].to_numpy(), _keys_of(rows.to_arrow())
        bundles = np.empty_like(docs)
        for start, end in _runs(rows[_GROUP]):
            if sizes[start:end].sum() <= self.max_size:
                bundles[start:end] = docs[start]
                continue
            bundle, room = 0, -1
            for row in start + self._order(keys, start, end):
                if sizes[row] > room:
                    bundle, room = docs[row], self.max_size
                bundles[row], room = bundle, room - sizes[row]
        return rows.drop(_GROUP, _BYTES).with_columns(pl.Series(_BUNDLE, bundles))

    def fetch_members(self, batch: pa.Table, rows: pl.DataFrame) -> pl.DataFrame:
        names = dict.fromkeys([*self.needs(), *IDENTITY.names])
        # In a struct, the user's columns cannot collide with ours.
        return rows.with_columns(pl.DataFrame(batch.select(list(names))).to_struct(MEMBERS))

    def merge_bundles(self, bucket: Bucket) -> pl.DataFrame:
        rows = _collected(bucket).sort(_BUNDLE, DOC)
        docs, keys = rows[DOC].to_numpy(), _keys_of(rows.drop(MEMBERS).to_arrow())
        members = pa.table(_columns(rows[MEMBERS].struct.unnest().to_arrow()) | _columns(keys))
        heads, decisions = np.empty_like(docs), []
        for start, end in _runs(rows[_BUNDLE]):
            # Ordered anew: a bundle's result is kept for as long as its members stay, so it must
            # not depend on the rest of their group.
            order = start + self._order(keys, start, end)
            heads[start:end] = docs[order[0]]
            decisions.append({DOC: docs[order[0]], **self._merged(members.take(order))})
        schema = pa.schema([(DOC, pa.int64()), *self.decides().items()])
        others = pl.DataFrame({DOC: docs, KEPT: heads}).filter(docs != heads)
        merged = pl.DataFrame(pa.Table.from_pylist(decisions, schema))
        return pl.concat([merged, others.with_columns(reason=pl.lit(MERGED))], how="diagonal")

    def _order(self, keys: pa.Table, start: int, end: int) -> NDArray[np.int64]:
        as_they_are = np.arange(end - start)
        if not keys.num_columns or end - start == 1:
            return as_they_are
        order = np.asarray(self.order(keys.slice(start, end - start))).astype(np.int64)
        if not np.array_equal(np.sort(order), as_they_are):
            raise ValueError("order() must name each row once")
        return order

    def _merged(self, members: pa.Table) -> dict[str, Any]:
        parts, described = self.merge(members), self.describe(members)
        if isinstance(parts, pa.Array | pa.ChunkedArray):
            parts = parts.to_pylist()
        if isinstance(parts, str) or len(parts) != len(members):
            raise ValueError(f"merge() must return a list with a text for each of the {len(members)} members")
        if described.keys() != self.adds().keys():
            raise ValueError(f"describe() gave {sorted(described)}, but adds() has {sorted(self.adds())}")
        text, tokens, starts = spell(parts)
        stretches = zip(
            members.select(IDENTITY.names).to_pylist(), pairwise([*starts, len(text)]), strict=True
        )
        listed = [identity | {"start": start, "length": end - start} for identity, (start, end) in stretches]
        own = {_TEXT: text, MEMBERS: listed, SPECIAL_TOKENS: tokens}
        return own | {f"{_KEY}{name}": value for name, value in described.items()}

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        names = {self.text_column: _TEXT, MEMBERS: MEMBERS, SPECIAL_TOKENS: SPECIAL_TOKENS}
        names |= {name: f"{_KEY}{name}" for name in self.adds()}
        return Verdict(
            remove=decisions["reason"].is_valid(),
            reason=MERGED,
            kept_source=decisions["kept_source"],
            kept_position=decisions["kept_position"],
            kept_chunk=decisions["kept_chunk"],
            columns={name: decisions[decided] for name, decided in names.items()},
        )


def _collected(bucket: Bucket) -> pl.DataFrame:
    # A batch whose sort keys are all null gives them no type.
    return pl.concat(bucket, how="vertical_relaxed", rechunk=True)


def _columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.schema.names, table.columns, strict=True))


def _keys_of(rows: pa.Table) -> pa.Table:
    return pa.table({n.removeprefix(_KEY): c for n, c in _columns(rows).items() if n.startswith(_KEY)})


def _runs(values: pl.Series) -> Iterator[tuple[int, int]]:
    return pairwise([0, *values.rle().struct.field("len").cum_sum().to_list()])
