from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from math import ceil
from posixpath import basename
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash
from pydantic import Field

from transforms.base import Context
from transforms.columns import identity_of, value_counts
from transforms.corpus import BUCKET
from transforms.export import Files, ReorderedExport, Volume
from transforms.frames import pl
from transforms.shared import draws
from transforms.shared.token_counts import TokenCount
from transforms.splits import SPLITS, TRAIN, split_column, splits_of
from transforms.tokens._megatron_files import data_path, id_type, write_index
from transforms.tokens._stream import TOKENS, Stretch, TokenStream
from transforms.tokens.pack import Pack

TOKENS_PER_BUCKET = 1 << 21
"""A worker sorts this many at once, however large the file."""


class Shuffle(TokenStream, ReorderedExport):
    """Writes the documents' tokens in one random order, with files of their own for each split.

    The files are the same at any shard size and on any runtime. Each document ends in the end-of-document
    token. `data_path.txt` lists Megatron's training files, and `validation_data_path.txt` and
    `test_data_path.txt` the held-out ones. Packed Parquet has the columns of `pack`.
    """

    version: ClassVar = 1

    seed: int = 0
    """Another seed gives another order."""
    format: Literal["megatron", "parquet"] = "megatron"
    """Pairs of a `.bin` and an `.idx` file, or packed sequences for `transformers`."""
    sequence_length: int = Field(2048, ge=1, le=1 << 24)
    """Tokens in each packed sequence. Only the last of each file is padded."""
    tokens_per_file: TokenCount = 250_000_000
    """About the most in one file. A split's files are equally large, as far as chance allows."""

    def survey_columns(self, schema: pa.Schema) -> Collection[str]:
        return [
            "token_count" if "token_count" in schema.names else TOKENS,
            *filter(None, [split_column(schema)]),
        ]

    def survey(self, batch: pa.Table, context: Context) -> None:
        counts = (
            batch["token_count"]
            if "token_count" in batch.schema.names
            else pc.list_value_length(batch[TOKENS])
        )
        splits = splits_of(batch)
        for split, documents in value_counts(splits).items():
            context.count(split, documents + (pc.sum(counts.filter(pc.equal(splits, split))).as_py() or 0))

    def volumes(self, surveyed: Mapping[str, int]) -> Sequence[Volume]:
        found = []
        for split in (split for split in SPLITS if split in surveyed):
            count = ceil(surveyed[split] / self.tokens_per_file)
            buckets = ceil(surveyed[split] / count / TOKENS_PER_BUCKET)
            found += [Volume(f"{split}-{number:05d}-of-{count:05d}", buckets) for number in range(count)]
        return found

    def deal(self, batch: pa.Table, volumes: Sequence[Volume], context: Context) -> pl.DataFrame:
        (stretch,) = self.stretches(iter([batch]), context)
        drawn, splits = draws.by_identity(batch, "shuffle", self.seed), splits_of(batch)
        buckets, first = np.zeros(len(batch), np.int64), 0
        for split in SPLITS:
            count = sum(volume.buckets for volume in volumes if volume.name.startswith(split))
            here = np.asarray(pc.equal(splits, split))
            buckets[here], first = first + draws.ranges(drawn[here], count), first + count
        ids, edges = stretch.ids.astype(id_type(stretch.vocab_size)), np.append(0, stretch.lengths.cumsum())
        seeds = (drawn + buckets.astype(np.uint64)).tolist()
        each = zip(pairwise(edges.tolist()), seeds, strict=True)
        context.count(
            self.DIGEST, sum(xxhash.xxh3_64_intdigest(ids[a:b].data, seed) for (a, b), seed in each)
        )
        context.count("tokens_out", -stretch.added)
        columns = {BUCKET: buckets, "draw": drawn, TOKENS: pa.LargeListArray.from_arrays(edges, ids)}
        return pl.DataFrame(stretch.documents).hstack(pl.DataFrame(columns))

    def names(self, volume: Volume, digest: str) -> Sequence[str]:
        # Megatron finds its cached sample index by the name, so other tokens must have another.
        suffixes = [f"{digest}.bin", f"{digest}.idx"] if self.format == "megatron" else ["parquet"]
        return [f"{volume.name}.{suffix}" for suffix in suffixes]

    def write(
        self,
        names: Sequence[str],
        buckets: Iterator[pl.DataFrame],
        schema: pa.Schema,
        files: Files,
        context: Context,
    ) -> pa.Table:
        identity, index = pa.schema(map(schema.field, identity_of(schema))), []

        def stretches() -> Iterator[Stretch]:
            for bucket in buckets:
                rows = bucket.sort("draw", *identity.names).to_arrow()
                lengths = np.asarray(pc.list_value_length(rows[TOKENS]), np.int64)
                documents = rows.select(identity.names).cast(identity)
                index.append(documents.append_column("length", pa.array(lengths)))
                context.count("tokens_out", lengths.sum())
                context.count(f"tokens_{names[0].partition('-')[0]}", lengths.sum())
                ids = pc.list_flatten(rows[TOKENS]).to_numpy()
                yield Stretch(documents, lengths, ids, 0, *self._vocabulary(schema))

        if self.format == "megatron":
            with files.create(names[0]).open("wb") as file:
                file.writelines(stretch.ids.data for stretch in stretches())
            lengths = pa.concat_tables(index)["length"].to_numpy()
            write_index(files.create(names[1]), lengths, id_type(self._vocabulary(schema)[0]))
        else:
            pack = Pack(sequence_length=self.sequence_length, eod_id=self.eod_id)
            packed = pack.sequence_schema(schema)
            with pq.ParquetWriter(files.create(names[0]), packed, compression="zstd") as writer:
                for sequences in pack.sequences(stretches()):
                    writer.write_table(sequences.cast(packed))
        return pa.concat_tables(index)

    def listings(self, files: Sequence[str]) -> Mapping[str, str]:
        by_split = {split: data_path(f for f in files if basename(f).startswith(split)) for split in SPLITS}
        return {f"{'' if s == TRAIN else f'{s}_'}data_path.txt": text for s, text in by_split.items() if text}
