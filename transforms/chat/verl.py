from contextlib import ExitStack

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import Field

from transforms.base import Context
from transforms.columns import IDENTITY
from transforms.errors import UsageError
from transforms.export import Asset, CorpusExport, Files

COLUMNS = ("data_source", "prompt", "ability", "reward_model", "extra_info")
SPLITS = ("train", "test")


class Verl(CorpusExport):
    """Writes the prompts of `chat_prompts` as `train.parquet` and `test.parquet`, which verl trains on.

    The files hold verl's five columns, `dpk_source` and `dpk_position`, in corpus order.
    """

    keep_columns: list[str] = Field(default_factory=list)
    """Further columns to write, such as `agent_name`."""

    def needs(self) -> list[str]:
        return [*COLUMNS, *self.keep_columns]

    def check_columns(self, schema: pa.Schema) -> None:
        if not {*COLUMNS, "prompt_text"} <= set(schema.names):
            raise UsageError("it reads what the step `chat_prompts` writes. Put that step before it.")
        super().check_columns(schema)

    def write(self, asset: Asset, files: Files, context: Context) -> None:
        names = list(dict.fromkeys([*self.needs(), *IDENTITY.names]))
        # `datasets` trusts the metadata of an earlier file over the columns, so none is written.
        schema = pa.schema([(name, asset.schema.field(name).type) for name in names])
        with ExitStack() as stack:
            writers = {
                split: stack.enter_context(
                    pq.ParquetWriter(
                        files.create(f"{split}.parquet"), schema, compression="zstd", store_schema=False
                    )
                )
                for split in SPLITS
            }
            for batch in asset.batches(names):
                is_test = pc.equal(pc.struct_field(batch["extra_info"], "split"), "test").fill_null(False)
                for split, chosen in zip(SPLITS, (pc.invert(is_test), is_test), strict=True):
                    rows = batch.select(names).filter(chosen)
                    context.count(f"{split}_rows", len(rows))
                    if len(rows):
                        writers[split].write_table(rows.cast(schema))
