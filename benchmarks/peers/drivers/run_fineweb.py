"""Runs datatrove's FineWeb pipeline. Arguments: input folder, output folder, language model."""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline import filters
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.extractors import Trafilatura
from datatrove.pipeline.formatters import PIIFormatter
from datatrove.pipeline.readers import JsonlReader, WarcReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.hashing import HashConfig
from fasttext.FastText import _FastText
from tldextract import TLDExtract

PATIENCE = 60
"""Seconds for a page. With its default of 1, a busy machine would decide which pages stay."""


def run(input: str, output: str, model: str) -> None:
    # Set by hand, or tldextract would download its suffix list and datatrove its language model.
    urls = filters.URLFilter(use_integrated_lists=False)
    urls.tldextractor = TLDExtract(suffix_list_urls=(), cache_dir=None)
    language = filters.LanguageFilter(languages=["en"])
    language.model._model = _FastText(model)
    filtered, signatures, pairs, clusters = (
        f"{output}/{name}" for name in ("filtered", "sigs", "pairs", "sets")
    )
    config = minhash.MinhashConfig(hash_config=HashConfig(hash_fc="sha1", precision=64))
    first = [
        WarcReader(input),
        urls,
        Trafilatura(favour_precision=True, timeout=PATIENCE),
        language,
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
        JsonlWriter(filtered),
    ]
    last = [JsonlReader(filtered), minhash.MinhashDedupFilter(clusters), PIIFormatter()]
    stages = [
        ([JsonlReader(filtered), minhash.MinhashDedupSignature(signatures, config)], 1),
        ([minhash.MinhashDedupBuckets(signatures, pairs, config=config)], config.num_buckets),
        ([minhash.MinhashDedupCluster(pairs, clusters, config)], 1),
        ([*last, JsonlWriter(f"{output}/kept")], 1),
    ]
    # An executor would copy the steps, which a loaded model does not allow.
    documents = None
    for step in first:
        documents = step(documents, 0, 1)
    for _ in documents or ():
        pass
    for number, (pipeline, tasks) in enumerate(stages):
        LocalPipelineExecutor(pipeline, tasks, 1, f"{output}/logs/{number}").run()


if __name__ == "__main__":
    run(*sys.argv[1:])
