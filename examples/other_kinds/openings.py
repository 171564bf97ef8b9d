import polars as pl

from dpk_assets import CorpusFilter


class Openings(CorpusFilter):
    """Keeps the first of the documents that begin alike."""

    length: int = 12
    """The characters to compare."""

    def keys(self, batch, docs, context):
        return pl.DataFrame(
            {"doc": docs, "opening": pl.Series(batch[self.text_column]).str.head(self.length)}
        )

    def decide(self, corpus):
        return corpus.group(corpus.keys, "opening", self.later_ones)

    def later_ones(self, bucket):
        rows = bucket.collect().select("doc", kept=pl.col("doc").min().over("opening"))
        return rows.filter(pl.col("doc") != pl.col("kept")).with_columns(reason=pl.lit("same_opening"))
