"""A user's transforms that report on the worker that runs them."""

import os
import time
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import psutil
import pyarrow as pa

from dpk_assets import Annotator, CorpusFilter


class Model(Annotator):
    """Names its process, and the "model" that it has loaded there."""

    @cached_property
    def model(self):
        return uuid4().hex

    def adds(self):
        return {"process": pa.int64(), "model": pa.string(), "launcher": pa.string()}

    def annotate(self, batch, context):
        launchers = " ".join(parent.name() for parent in psutil.Process().parents())
        values = {"process": os.getpid(), "model": self.model, "launcher": launchers}
        return {name: [value] * len(batch) for name, value in values.items()}


class Reserved(Annotator):
    def adds(self):
        return {"cpus": pa.float64(), "gpus": pa.string()}

    def annotate(self, batch, context):
        import ray

        cpus = ray.get_runtime_context().get_assigned_resources()["CPU"]
        return {"cpus": [cpus] * len(batch), "gpus": [os.environ.get("CUDA_VISIBLE_DEVICES")] * len(batch)}


class FirstOfItsLength(CorpusFilter):
    def keys(self, batch, docs, context):
        import polars as pl

        return pl.DataFrame({"doc": docs, "length": pl.Series(batch[self.text_column]).str.len_bytes()})

    def decide(self, corpus):
        return corpus.group(corpus.keys, "length", self.later_ones)

    def later_ones(self, bucket):
        import polars as pl

        later = bucket.collect().filter(pl.col("doc") != pl.col("doc").min().over("length"))
        return later.select("doc", reason=pl.lit("same_length"))


class LosesItsNode(Annotator):
    """Once, on the test cluster's node called "second", kills the raylet or executor above it."""

    marker: str

    def annotate(self, batch, context):
        marker = Path(self.marker)
        if os.environ["TEST_NODE"] == "second" and not marker.exists():
            marker.touch()
            next(
                parent for parent in psutil.Process().parents() if parent.name() in ("raylet", "java")
            ).kill()
            os._exit(1)
        deadline = time.monotonic() + 120
        while not marker.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        return {}
