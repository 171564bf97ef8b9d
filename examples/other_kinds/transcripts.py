from dpk_assets import Merger


class Transcripts(Merger):
    """Joins the cues of each file."""

    def group(self, batch, context):
        return batch["dpk_source"]

    def merge(self, members):
        return [f"- {text}\n" for text in members[self.text_column].to_pylist()]
