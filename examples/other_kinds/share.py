import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets import InputAnnotator


class Share(InputAnnotator):
    """Adds the length of each document's input, and the document's share of it."""

    def adds(self):
        return {"input_length": pa.int64(), "share": pa.float64()}

    def observes(self):
        return {"length": pa.int64()}

    def observe(self, batch, context):
        return {"length": pc.utf8_length(batch[self.text_column])}

    def conclude(self, rows):
        total = pc.sum(rows["length"], min_count=0).as_py()
        return {"input_length": total, "share": pc.divide(rows["length"], float(total or 1))}
