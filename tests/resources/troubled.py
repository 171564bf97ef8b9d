"""Transforms that go wrong, for recipes in tests."""

import os
import signal
import time
from pathlib import Path

import pyarrow as pa

from dpk_assets import Annotator


class Trouble(Annotator):
    """Misbehaves on the text "bad" for as long as the file `switch` exists, as that file says."""

    switch: str

    def annotate(self, batch, context):
        switch = Path(self.switch)
        if switch.exists() and "bad" in batch[self.text_column].to_pylist():
            how = switch.read_text()
            if how == "raise":
                raise ValueError("no good")
            if how == "hang":
                switch.with_suffix(".reached").touch()
                time.sleep(600)
            if how == "die once":
                switch.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return {}


class Threads(Annotator):
    def adds(self):
        return {"threads": pa.int64(), "has_dagster": pa.bool_()}

    def annotate(self, batch, context):
        import sys

        import polars as pl

        print("chatter")
        threads = max(pl.thread_pool_size(), pa.cpu_count())
        return {"threads": [threads] * len(batch), "has_dagster": ["dagster" in sys.modules] * len(batch)}
