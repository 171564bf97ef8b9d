"""The base of steps that cut one document into several."""

from abc import abstractmethod
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from transforms.base import BatchTransform, Context, Verdict
from transforms.casts import as_array
from transforms.columns import Values
from transforms.composing import refuse_composed


class Splitter(BatchTransform):
    """Cuts each document into chunks, which are documents in their turn.

    A chunk has its document's other columns, and its number in `dpk_chunk`. A document that gives no chunk
    goes to the ledger as `no_chunks`.
    """

    role = "Splitter"
    splits = True

    @abstractmethod
    def split(self, batch: pa.Table, context: Context) -> Values | Mapping[str, Values]:
        """For each row, the list of its chunks' texts.

        One that `adds` columns gives a mapping of those and the text column, each with such lists.
        """

    def rewrites(self) -> list[str]:
        return [self.text_column]

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        refuse_composed(schema)
        return super().output_schema(schema)

    def apply(self, batch: pa.Table, context: Context) -> Verdict:
        result, types = self.split(batch, context), {self.text_column: pa.large_string(), **self.adds()}
        given = result if isinstance(result, Mapping) else {self.text_column: result}
        for name in given.keys() - types.keys():
            raise ValueError(f"the column '{name}' is not declared in adds()")
        lists = {name: _as_lists(values, types[name], name) for name, values in given.items()}
        counts = {name: pc.list_value_length(values).fill_null(0) for name, values in lists.items()}
        if self.text_column not in lists:
            raise ValueError(f"split() gave no texts under '{self.text_column}'")
        for name in (name for name in counts if not counts[name].equals(counts[self.text_column])):
            raise ValueError(f"the lists of '{name}' are not as long as those of the texts")
        columns = {name: pc.list_flatten(values) for name, values in lists.items()}
        return Verdict(reason="no_chunks", rows=counts[self.text_column], columns=columns)


def _as_lists(values: Values, item: pa.DataType, name: str) -> pa.Array:
    # Arrow would take a bare string for the list of its letters.
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
        raise ValueError(f"split() must give a list of '{name}' for each row, not one value")
    lists = as_array(values, pa.large_list(item), name)
    return lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
