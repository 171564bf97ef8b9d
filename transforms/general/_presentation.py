"""Shows an asset's rows as Data-Juicer would hold them: the input's columns, and statistics apart."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import LINEAGE, POSITION, SOURCE
from transforms.export import Asset

STATS = "__dj__stats__"
HASHES = ("__dj__hash", "__dj__simhash", "__dj__minhash", "__dj__imagehash", "__dj__videohash")


def identities(rows: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(rows[POSITION].cast(pa.string()), rows[SOURCE], ":")


class Finder:
    """Looks up documents in one pass over an asset. No call may ask for one before an earlier call's."""

    def __init__(self, batches: Iterator[pa.Table]) -> None:
        self._batches = batches
        self._batch: pa.Table | None = None

    def find(self, wanted: pa.Table) -> pa.Table:
        """The rows with the identities of `wanted`, in its order."""
        keys = identities(wanted)
        distinct, found = pc.unique(keys), []
        missing = len(distinct)
        while missing:
            batch = next(self._batches) if self._batch is None else self._batch
            found.append(batch.filter(pc.is_in(identities(batch), distinct)))
            missing -= len(found[-1])
            self._batch = None if missing else batch
        rows = pa.concat_tables(found)
        return rows.take(pc.index_in(keys, identities(rows)))


class Presenter:
    """Call it with an asset's rows, in corpus order. Every column that a step added is a statistic."""

    def __init__(self, asset: Asset) -> None:
        source = asset
        while source.parent:
            source = source.parent
        names = [name for name in asset.schema.names if name not in LINEAGE]
        self._source_schema = source.schema
        present = set(names).difference(HASHES)
        self._inputs = [name for name in self._source_schema.names if name in present]
        self._hashes = [name for name in names if name in HASHES]
        # The source puts the identity columns last, so what follows them was added, whatever it is called.
        added = asset.schema.names[asset.schema.get_field_index(POSITION) + 1 :]
        measured = present - set(self._inputs).difference(added)
        self._stats = [name for name in names if name in measured]
        # A statistic such as `lang` takes the place of an input column of that name, in the assets alone.
        self._displaced = [name for name in self._inputs if name in self._stats]
        self._originals = Finder(source.batches(self._displaced))

    def __call__(self, rows: pa.Table) -> pa.Table:
        columns = {name: rows[name] for name in self._inputs}
        if self._displaced:
            originals = self._originals.find(rows) if len(rows) else self._source_schema.empty_table()
            columns |= {name: originals[name] for name in self._displaced}
        if self._stats:
            stats = {}
            if STATS in columns and pa.types.is_struct(columns[STATS].type):
                stats = dict(zip(columns[STATS].type.names, columns[STATS].flatten(), strict=True))
            stats |= {name: rows[name] for name in self._stats}
            columns[STATS] = pa.StructArray.from_arrays(
                [each.combine_chunks() for each in stats.values()], [*stats]
            )
        table = pa.table(columns | {name: rows[name] for name in self._hashes})
        own = {column.name: column.metadata for column in self._source_schema}
        fields = [column.with_metadata(own.get(column.name) or {}) for column in table.schema]
        return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))
