import pyarrow.compute as pc

from dpk_assets import Filter, Verdict


class Boilerplate(Filter):
    """Removes documents that repeat a stock phrase."""

    phrase: str = "click here"
    """What to look for, in upper or lower case."""
    max_count: int = 1
    """How often a document may hold it."""

    def judge(self, batch, context):
        counts = pc.count_substring(batch[self.text_column], self.phrase, ignore_case=True)
        too_many = pc.greater(counts, self.max_count)
        return Verdict(remove=too_many, reason="boilerplate", measure="phrase_count", value=counts)
