from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from transforms.base import Context, Filter, LocalPath, Verdict
from transforms.columns import LINEAGE, is_list, is_text
from transforms.composing import SPECIAL_TOKENS
from transforms.merging import MEMBERS, MEMBERS_TYPE
from transforms.shared.tokenizer import Tokenizer
from transforms.splits import split_column
from transforms.tokens._marked import encode_marked

DOCUMENT_ID = "document_id"


class Tokenization(Filter):
    """Turns each document into token ids, with any Hugging Face tokenizer.

    The result holds `tokens`, the id column, `document_length` (in characters) and `token_count`,
    and no text. Nothing is truncated, and a special token's spelling inside a document stays text:
    only those that a step such as `repo_level_order` has placed become their ids. A list of texts is
    joined with blank lines. A document that is `empty` or gives `no_tokens` goes to the ledger.
    """

    version: ClassVar = 2
    aliases: ClassVar = {"doc_content_column": "text_column"}
    operational: ClassVar = frozenset({"hf_token"})

    tokenizer: LocalPath = Field("HuggingFaceTB/SmolLM2-135M", min_length=1)
    """A model on the Hugging Face Hub, a folder that holds a tokenizer.json, or that file."""
    revision: str | None = None
    """The Hub branch, tag or commit. By default, the copy in the local cache or else the newest."""
    hf_token: str | None = Field(None, repr=False)
    """A token for a private or gated model. `HF_TOKEN` and `hf auth login` work too."""
    add_special_tokens: bool = True
    """Whether the tokenizer's own marks, such as `<s>` or `[CLS]`, go around each document."""
    doc_id_column: str = DOCUMENT_ID
    """The id column to carry over. The default one may be absent."""
    keep_columns: list[str] = []
    """Further columns to carry over. That of `split`, and one that a later `mix` weighs by, always are."""
    none_substitute: str = ""
    """What stands for a null inside a list of texts."""

    @cached_property
    def encoder(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.revision, self.hf_token, self.add_special_tokens)

    def needs(self) -> list[str]:
        own_id = [] if self.doc_id_column == DOCUMENT_ID else [self.doc_id_column]
        return [self.text_column, *own_id, *self.keep_columns]

    def reads_as_text(self, data_type: pa.DataType) -> bool:
        return is_text(data_type.value_type if is_list(data_type) else data_type)

    def adds(self) -> Mapping[str, pa.DataType]:
        return {"tokens": pa.list_(pa.int64()), "document_length": pa.int64(), "token_count": pa.int64()}

    def state(self) -> Mapping[str, str]:
        return self.encoder.state() | self._facts()

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        full = super().output_schema(schema)
        kept = [*self.keep_columns, split_column(schema)]
        names = dict.fromkeys(
            [self.doc_id_column, "document_length", "token_count", *kept, MEMBERS, *LINEAGE]
        )
        others = [full.field(name) for name in names if name in full.names and name != "tokens"]
        return pa.schema([full.field("tokens").with_metadata(self._facts()), *others])

    def _facts(self) -> dict[str, str]:
        """What later steps must know about the ids."""
        encoder, local = self.encoder, Path(self.tokenizer)
        # These are published with the tables, so they do not tell where a local tokenizer lies.
        label = local.name if local.exists() else self.tokenizer
        facts = {"tokenizer": label, "vocab_size": encoder.vocab_size, "eod_id": encoder.eod_id}
        return {name: str(value) for name, value in facts.items() if value is not None}

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        texts = batch[self.text_column]
        if not is_text(texts.type):
            texts = self._joined(texts)
        columns = self._encoded(batch, texts)
        tokens = columns["tokens"]
        lengths, counts = pc.utf8_length(texts).fill_null(0), pc.list_value_length(tokens)
        empty = pc.equal(lengths, 0)
        remove = pc.or_(empty, pc.equal(counts, 0))
        for name, values in {"num_tokens": counts, "num_chars": lengths}.items():
            context.count(name, pc.sum(pc.if_else(remove, 0, values)).as_py())
        return Verdict(
            remove=remove,
            reason=pc.if_else(empty, "empty", "no_tokens"),
            columns=columns | {"document_length": lengths, "token_count": counts},
        )

    def _encoded(self, batch: pa.Table, texts: pa.Array | pa.ChunkedArray) -> dict[str, pa.Array]:
        if SPECIAL_TOKENS not in batch.schema.names:
            return {"tokens": self.encoder.encode(texts)}
        is_merged = MEMBERS in batch.schema.names
        rows = zip(
            texts, batch[SPECIAL_TOKENS], batch[MEMBERS] if is_merged else pa.nulls(len(batch)), strict=True
        )
        ids, members = zip(
            *(
                encode_marked(self.encoder, t.as_py() or "", s.as_py() or [], m.as_py() or [])
                for t, s, m in rows
            ),
            strict=True,
        )
        offsets = pa.array(np.cumsum([0, *map(len, ids)]), pa.int32())
        tokens = pa.ListArray.from_arrays(offsets, np.concatenate(ids))
        return {"tokens": tokens} | ({MEMBERS: pa.array(members, MEMBERS_TYPE)} if is_merged else {})

    def _joined(self, lists: pa.ChunkedArray) -> pa.Array:
        rows = ((self.none_substitute if t is None else t for t in row or ()) for row in lists.to_pylist())
        return pa.array(map("\n\n".join, rows), pa.large_string())
