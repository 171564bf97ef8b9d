import pyarrow as pa

from dpk_assets import Annotator


class Capitals(Annotator):
    """Adds the share of a text's letters that are capitals."""

    def adds(self):
        return {"capitals": pa.float64()}

    def annotate(self, batch, context):
        texts = batch[self.text_column].to_pylist()
        return {"capitals": [share_of_capitals(text or "") for text in texts]}


def share_of_capitals(text):
    return sum(map(str.isupper, text)) / max(1, sum(map(str.isalpha, text)))
