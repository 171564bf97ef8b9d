from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.base import Context, Verdict
from transforms.chat._layout import FACTS, SPLIT, VERL_COLUMNS, fields
from transforms.corpus import DOC, KEPT, Bucket, Corpus, CorpusFilter, PartitionedTable
from transforms.errors import UsageError
from transforms.frames import pl

# Up to so many prompts are decided together, since chance may leave one side without any.
FEW_PROMPTS = 100_000


class ChatSplit(CorpusFilter):
    """Settles each row's side in view of all prompts, so that no test question is trained on.

    Where the input marks any row as held out, the rows that it marks for training stay there. A side that
    chance left empty gets the question that came nearest. A training row that asks a test question, in
    whatever case or spacing, is removed. `answers_differ` marks the rows whose prompt has another answer
    elsewhere.

    Ledger reason: `in_test_split`.
    """

    column: Literal["prompt_split", "split"] = "prompt_split"
    """Holds the side: `prompt_split` after `chat_prompts`, and `split` after `chat_messages`."""

    def needs(self) -> list[str]:
        return [FACTS, self.column]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {self.column: pa.string(), "answers_differ": pa.bool_()}

    def decides(self) -> Mapping[str, pa.DataType]:
        return {SPLIT: pa.string(), "answers_differ": pa.bool_()}

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        # As it was, since `split` bears a mark.
        columns = super().output_schema(schema)
        return pa.schema(schema.field(each.name) if each.name == self.column else each for each in columns)

    def check_columns(self, schema: pa.Schema) -> None:
        if not set(self.needs()) <= set(schema.names):
            raise UsageError(
                "it reads what `chat_prompts` or `chat_messages` writes. Put one before it, and see `column`."
            )

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        facts = pl.DataFrame(pa.Table.from_struct_array(batch[FACTS]).drop_columns("own_split"))
        return facts.with_columns(pl.Series(DOC, docs), everything=pl.lit(0, pl.Int8))

    def decide(self, corpus: Corpus) -> PartitionedTable:
        if corpus.keys.rows <= FEW_PROMPTS:
            return corpus.group(corpus.keys, "everything", _place_all)
        has_own_test = bool(corpus.group(corpus.keys, "question", _held_out).rows)
        return corpus.group(corpus.keys, "question", partial(_place_some, has_own_test))

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        side = pc.coalesce(decisions[SPLIT], batch[self.column]).combine_chunks()
        differ = decisions["answers_differ"].fill_null(False)
        if pc.any(differ).as_py():
            context.count("answers_differ", pc.sum(differ).as_py())
            context.note("Some prompts come with several answers. All stay, marked in `answers_differ`.")
        columns = {self.column: side, "answers_differ": differ}
        for_verl = {*VERL_COLUMNS} <= {*batch.schema.names}
        if (
            for_verl
            and decisions[SPLIT].null_count < len(batch)
            and "split" in fields(batch["extra_info"].type)
        ):
            info = batch["extra_info"].combine_chunks()
            values = dict(zip(fields(info.type), info.flatten(), strict=True))
            is_own = pc.struct_field(batch[FACTS], "own_split").combine_chunks()
            values["split"] = pc.if_else(is_own, values["split"], side)
            columns["extra_info"] = pa.StructArray.from_arrays(
                list(values.values()), fields=list(info.type), mask=info.is_null()
            )
        return replace(
            super().apply(batch, decisions.rename_columns({SPLIT: self.column}), context), columns=columns
        )


def _held_out(bucket: Bucket) -> pl.DataFrame:
    return pl.concat(frame.filter(pl.col("marked") == "test").select(DOC).head(1) for frame in bucket)


def _place_some(has_own_test: bool, bucket: Bucket) -> pl.DataFrame:
    return _decisions(_sides(bucket.collect(), has_own_test))


def _place_all(bucket: Bucket) -> pl.DataFrame:
    keys = bucket.collect()
    keys = _sides(keys, has_own_test=bool((keys["marked"] == "test").any()))
    questions = (
        keys.group_by("question")
        .agg(pl.col("test").any(), pl.col("draw").min(), held=(pl.col("marked") == "test").any())
        .sort("draw", "question")
    )
    movable = questions.filter(~pl.col("held") & pl.col("draw").is_not_null())["question"]
    if questions["test"].all() and len(movable):
        keys = _moved(keys, movable[-1], to_test=False)
    elif not questions["test"].any() and len(movable) > 1:
        keys = _moved(keys, movable[0], to_test=True)
    return _decisions(keys)


def _sides(keys: pl.DataFrame, has_own_test: bool) -> pl.DataFrame:
    """`provisional` is the side that a row was given, knowing no other."""
    provisional = pl.col("marked").eq_missing("test") | (pl.col("draw") < 1).fill_null(False)
    stays = pl.col("marked").eq_missing("train") & has_own_test
    return keys.with_columns(provisional=provisional, test=provisional & ~stays)


def _moved(keys: pl.DataFrame, question: bytes, to_test: bool) -> pl.DataFrame:
    return keys.with_columns(test=pl.when(pl.col("question") == question).then(to_test).otherwise("test"))


def _decisions(keys: pl.DataFrame) -> pl.DataFrame:
    is_test = pl.col("test")
    first_in_test = pl.when(is_test).then(pl.col(DOC)).min().over("question")
    keys = keys.with_columns(pl.when(~is_test).then(first_in_test).alias(KEPT))
    leaks = pl.col(KEPT).is_not_null()
    decisions = keys.select(
        DOC,
        KEPT,
        pl.when(is_test != pl.col("provisional"))
        .then(pl.when(is_test).then(pl.lit("test")).otherwise(pl.lit("train")))
        .alias(SPLIT),
        reason=pl.when(leaks).then(pl.lit("in_test_split")),
        detail=pl.when(leaks).then(pl.lit("the test split asks the same question")),
        answers_differ=~leaks & (pl.col("answer").n_unique().over("question", "prompt", "test") > 1),
    )
    return decisions.filter(leaks | pl.col(SPLIT).is_not_null() | pl.col("answers_differ"))
