"""Steps that judge a document by the others of its input, such as a file by its repository's licence."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Context, Verdict
from transforms.casts import as_array
from transforms.columns import SOURCE, Values, identity_of
from transforms.corpus import DOC, Bucket, Corpus, CorpusFilter, PartitionedTable
from transforms.frames import pl
from transforms.outcome import LEDGER


class InputAnnotator(CorpusFilter):
    """Adds columns, or removes documents, in view of all documents of the same input.

    An input may span shards, and its texts may outgrow memory. So `observe` takes what matters from each
    text, and `conclude` then sees one whole input without its texts.
    """

    def observes(self) -> Mapping[str, pa.DataType]:
        """The columns that `observe` takes from the texts. They are not added to the table."""
        return {}

    def observe(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        """The values of the columns that `observes` declares."""
        return {}

    @abstractmethod
    def conclude(self, rows: pa.Table) -> Mapping[str, Any] | Verdict:
        """The columns that `adds` declares: a value for each row, or one string or number for all.

        `rows` are one input's documents in order: their identity, what `observe` took, and the columns
        of `needs` other than the text. A `Verdict` removes some of them too.
        """

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        carried = [*identity_of(batch.schema), *(name for name in self.needs() if name != self.text_column)]
        columns = {name: batch[name] for name in carried}
        columns |= _declared(self.observe(batch, context), self.observes(), len(batch), "observes")
        return pl.DataFrame(pa.table(columns | {DOC: docs}))

    def decide(self, corpus: Corpus) -> PartitionedTable:
        return corpus.group(corpus.affected(SOURCE), SOURCE, self.conclude_each)

    def conclude_each(self, bucket: Bucket) -> pl.DataFrame:
        keys = bucket.collect().sort(DOC)
        table, start, decisions = keys.to_arrow(), 0, []
        for length in keys[SOURCE].rle().struct.field("len"):
            rows = table.slice(start, length)
            decisions.append(self._decisions(rows.drop_columns(DOC)).append_column(DOC, rows[DOC]))
            start += length
        return pl.DataFrame(pa.concat_tables(decisions))

    def _decisions(self, rows: pa.Table) -> pa.Table:
        result = self.conclude(rows)
        verdict = result if isinstance(result, Verdict) else Verdict(columns=result)
        if verdict.remove is None:
            verdict = replace(verdict, remove=np.zeros(len(rows), bool))
        remove = _for_each(verdict.remove, pa.bool_(), len(rows), "remove").fill_null(False)
        removed = pa.array(np.arange(len(rows)), mask=~np.asarray(remove))
        ledger = {
            name: _for_each(getattr(verdict, name), LEDGER.field(name).type, len(rows), name).take(removed)
            for name in ("reason", "detail", "measure", "value")
        }
        # Only a decision with a reason removes its document.
        if ledger["reason"].null_count > removed.null_count:
            raise ValueError("a row that is removed needs a reason")
        return pa.table(ledger | _declared(verdict.columns, self.decides(), len(rows), "adds"))


def _declared(
    columns: Mapping[str, Any], types: Mapping[str, pa.DataType], rows: int, method: str
) -> dict[str, pa.Array]:
    for name in columns.keys() - types.keys():
        raise ValueError(f"the column '{name}' is not declared in {method}()")
    for name in types.keys() - columns.keys():
        raise ValueError(f"the column '{name}' is declared in {method}() but was given no values")
    return {name: _for_each(columns[name], data_type, rows, name) for name, data_type in types.items()}


def _for_each(values: Any, data_type: pa.DataType, rows: int, name: str) -> pa.Array:
    if isinstance(values, pa.Scalar):
        values = values.as_py()
    if values is None or np.isscalar(values):
        return pa.repeat(as_array([values], data_type, name)[0], rows)
    if len(values) != rows:
        raise ValueError(f"the column '{name}' has {len(values)} values for {rows} rows")
    return as_array(values, data_type, name)
