"""Runs datatrove's four MinHash stages. Arguments: input folder, output folder, workers."""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import ParquetReader
from datatrove.pipeline.writers import ParquetWriter
from datatrove.utils.text import TextNormConfig
from datatrove.utils.word_tokenizers import WordTokenizer

ID_COLUMN = "int_id_column"


class SplitOnWhitespace(WordTokenizer):
    """The words that the other tools compare, found much faster than by the default, spaCy."""

    def word_tokenize(self, text: str) -> list[str]:
        return text.split()

    def sent_tokenize(self, text: str) -> list[str]:
        return [text]

    def span_tokenize(self, text: str) -> list[tuple[int, int]]:
        return [(0, len(text))]


def deduplicate(input: str, output: str, workers: int) -> None:
    lower_case_only = TextNormConfig(
        norm_whitespace=False, remove_punctuation=False, norm_unicode_diacritics=False, norm_numbers=False
    )
    config = minhash.MinhashConfig(norm_config=lower_case_only)
    reader = ParquetReader(input, text_key="contents", id_key=ID_COLUMN)
    writer = ParquetWriter(f"{output}/kept", adapter=lambda _, row: {ID_COLUMN: row.id, "contents": row.text})
    signatures, pairs, clusters = (f"{output}/{name}" for name in ("signatures", "pairs", "clusters"))
    stages = [
        ([reader, minhash.MinhashDedupSignature(signatures, config, SplitOnWhitespace())], workers),
        ([minhash.MinhashDedupBuckets(signatures, pairs, config=config)], config.num_buckets),
        ([minhash.MinhashDedupCluster(pairs, clusters, config)], 1),
        ([reader, minhash.MinhashDedupFilter(clusters), writer], workers),
    ]
    for number, (pipeline, tasks) in enumerate(stages):
        logs = f"{output}/logs/{number}"
        # With fork, the workers need not import everything again.
        LocalPipelineExecutor(pipeline, tasks, min(tasks, workers), logs, start_method="fork").run()


if __name__ == "__main__":
    deduplicate(sys.argv[1], sys.argv[2], int(sys.argv[3]))
