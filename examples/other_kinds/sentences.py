import re

from dpk_assets import Splitter


class Sentences(Splitter):
    """Makes a document of each sentence."""

    def split(self, batch, context):
        texts = batch[self.text_column].to_pylist()
        return [re.split(r"(?<=[.!?])\s+(?=\S)", text) if text else [] for text in texts]
