"""The recipe as it was last run, kept with the output so that it can be explained on its own."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from platform import python_version
from typing import Any, Self

from pydantic import BaseModel

from resources.discretion import discreet_transform
from resources.graph.step import Step
from resources.planning.dependencies import Shape, Shaped
from transforms.base import MarkedText, Threshold
from transforms.registry import built_in

RECORD_FILE = "_meta/pipeline.json"
LIBRARIES = ("dpk-assets", "dagster", "pyarrow", "polars", "duckdb", "tokenizers")


class StepRecord(BaseModel, Shaped):
    name: str
    transform: str
    version: int
    options: dict[str, Any]
    shape: Shape
    thresholds: list[Threshold] = []
    marked_texts: list[MarkedText] = []
    given: list[str] = []
    """The options that the recipe set. The others are defaults."""
    adds: list[str] = []
    conceals: bool = False
    splits: bool = False
    identity: dict[str, str] = {}
    """The step's own share of its fingerprints, which tells its results from those of an older recipe."""


class PipelineRecord(BaseModel):
    name: str
    inputs: dict[str, str]
    """The folder of each, by its name."""
    steps: list[StepRecord]
    versions: dict[str, str]

    @classmethod
    def of(cls, name: str, inputs: Mapping[str, str], steps: Iterable[Step]) -> Self:
        records = [
            StepRecord(
                name=step.name,
                transform=discreet_transform(step.reference.name, step.folders),
                version=step.transform.version,
                options=step.stored_options,
                shape=step.shape,
                thresholds=step.transform.thresholds(),
                marked_texts=step.transform.marked_texts(),
                given=sorted(step.transform.model_fields_set & step.stored_options.keys()),
                adds=list(step.transform.adds()),
                conceals=step.transform.conceals and step.reference.name in built_in(),
                splits=step.transform.splits,
                identity=step.identity,
            )
            for step in steps
        ]
        versions = {"python": python_version()} | {library: version(library) for library in LIBRARIES}
        return cls(name=name, inputs=dict(inputs), steps=records, versions=versions)
