"""The tokens of each document, and an estimate for text that was never tokenized."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.columns import is_numeric
from resources.graph.record import StepRecord
from resources.store.identity import Docs
from resources.store.reader import AssetReader
from transforms.columns import CHUNK, IDENTITY
from transforms.merging import MEMBERS

TOKENS, CHARACTERS = "token_count", "document_length"
OUTLYING_SHARE = 0.025
"""Of the tokenized text, at either end of its tokens per byte."""
LEAST_ERROR = 1 / 3
"""Kept documents may all be alike, which says little about those that a rule told apart from them."""


def final_tokens(output: Output) -> StepRecord | None:
    """The last step of the longest branch that counts the tokens of each document."""
    if not any(
        s.transform == "tokenization" or s.marked_texts for s in output.ancestors(output.main_line[-1])
    ):
        return None
    return next((s for s in reversed(output.main_line) if is_numeric(output.rows(s).schema, TOKENS)), None)


def is_split_between(output: Output, above: StepRecord, below: StepRecord) -> bool:
    """If so, the rows of the two have only their source documents in common."""
    lines = (output.lineage(below, origin) for origin in above.shape.origins)
    return any(step.splits for line in lines if above in line for step in line[line.index(above) + 1 :])


def _tokenizer_for(output: Output, step: StepRecord) -> StepRecord | None:
    """The first tokenization that the step's documents reach, or have been through."""
    tokenizers = (other for other in output.steps.values() if other.transform == "tokenization")
    related = (t for t in tokenizers if step in output.ancestors(t) or t in output.ancestors(step))
    return next((t for t in related if output.is_complete(t) and output.rows(t).shards), None)


def token_counts(output: Output, tokens: AssetReader, shard: str) -> Iterator[pa.Table]:
    """`doc`, its tokens and its characters. A merged document is counted as its members."""
    columns = [name for name in (*IDENTITY.names, TOKENS, CHARACTERS, MEMBERS) if name in tokens.schema.names]
    for batch in tokens.batches(columns, [shard]):
        counts = batch[TOKENS].fill_null(0).to_numpy()
        characters = batch[CHARACTERS].fill_null(0).to_numpy() if CHARACTERS in columns else counts
        docs, is_single = output.ranking.docs(batch), np.ones(len(batch), np.bool_)
        if MEMBERS in columns:
            sizes = pc.list_value_length(batch[MEMBERS]).fill_null(0).to_numpy()
            members, is_single = pa.Table.from_struct_array(pc.list_flatten(batch[MEMBERS])), sizes == 0
            own = members["length"].to_numpy()
            share = np.round(own * np.repeat(characters / counts.clip(1), sizes)).astype(np.int64)
            yield pa.table({"doc": output.ranking.docs(members), TOKENS: own, CHARACTERS: share})
        yield pa.table({"doc": docs, TOKENS: counts, CHARACTERS: characters}).filter(is_single)


@dataclass(frozen=True)
class Sizes:
    tokens: Docs
    rest: Docs
    """Bytes that were not tokenized, since a step removed or cut them or the recipe makes no tokens."""


@dataclass(frozen=True)
class Yield:
    """What one of `Sizes.rest` comes to."""

    unit: str
    usual: float = 1
    error: float = 0


class Sizer:
    """The size of the documents that meet a step."""

    def __init__(self, output: Output, step: StepRecord) -> None:
        self._output = output
        tokenizer = _tokenizer_for(output, step)
        self._tokens = tokenizer and output.rows(tokenizer)
        self._is_split_later = bool(tokenizer and is_split_between(output, step, tokenizer))
        self._has_chunks = CHUNK in output.rows(step).schema.names
        self._has_text = output.rows(output.steps[str(step.parent)]).has_text(step.options["text_column"])
        self._shard: tuple[str, pa.Table] | None = None
        self._bytes_by_rate: Counter[float] = Counter()

    def sizes(self, shard: str, docs: Docs, texts: pa.ChunkedArray) -> Sizes:
        size = text_sizes(texts)
        if not self._tokens:
            return Sizes(np.zeros(len(docs), np.int64), size)
        counts = self._counts(shard)
        found = counts.take(pc.index_in(docs, counts["doc"]))
        tokens, characters = (found[name].fill_null(0).to_numpy() for name in (TOKENS, CHARACTERS))
        # Tokens per byte differ less between scripts than tokens per character do.
        lengths = pc.utf8_length(texts).fill_null(0).to_numpy()
        tokenized = np.round(size * characters / lengths.clip(1)).astype(np.int64)
        self._note(tokens, tokenized)
        return Sizes(tokens, size - tokenized)

    def _note(self, tokens: Docs, size: Docs) -> None:
        rates, places = np.unique((tokens / size.clip(1)).round(3), return_inverse=True)
        self._bytes_by_rate += Counter(dict(zip(rates, np.bincount(places, size), strict=True)))

    def _counts(self, shard: str) -> pa.Table:
        assert self._tokens
        if not self._shard or self._shard[0] != shard:
            empty = pa.table(dict.fromkeys(["doc", TOKENS, CHARACTERS], pa.array([], pa.int64())))
            counts = pa.concat_tables([empty, *token_counts(self._output, self._tokens, shard)])
            if self._is_split_later:
                # A second splitter numbers chunks anew, so that none can be looked up.
                whole = self._output.ranking.documents(counts["doc"].to_numpy())
                sums = pl.DataFrame(counts).with_columns(doc=whole).group_by("doc").sum()
                counts = empty if self._has_chunks else sums.to_arrow()
            self._shard = shard, counts
        return self._shard[1]

    def rate(self) -> Yield:
        """Removed text is often unlike the rest, so the error spans nearly all rates that were seen."""
        if not self._bytes_by_rate:
            return Yield("token" if self._tokens and not self._has_text else "byte")
        rates, weights = np.array(sorted(self._bytes_by_rate.items())).T
        ends = np.quantile(
            rates, [OUTLYING_SHARE, 1 - OUTLYING_SHARE], weights=weights, method="inverted_cdf"
        )
        usual = float(np.average(rates, weights=weights))
        return Yield("token", usual, max(float(np.abs(ends - usual).max()), LEAST_ERROR * usual))


def text_sizes(texts: pa.Array | pa.ChunkedArray) -> Docs:
    return np.array(pc.binary_length(texts).fill_null(0), np.int64)
