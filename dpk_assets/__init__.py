"""A build system for LLM training data.

Names are imported on first use, so that workers and trainers never load Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dpk_assets.shadowing import refuse_shadowed_packages

if TYPE_CHECKING:
    from dpk_assets.pipeline import Pipeline as Pipeline
    from dpk_assets.summary import BuildFailed as BuildFailed
    from dpk_assets.summary import Summary as Summary
    from resources.runtimes.dagster_resources import PythonRuntime as PythonRuntime
    from resources.runtimes.dagster_resources import RayRuntime as RayRuntime
    from resources.runtimes.dagster_resources import SparkRuntime as SparkRuntime
    from transforms.base import Annotator as Annotator
    from transforms.base import Context as Context
    from transforms.base import Filter as Filter
    from transforms.base import Mapper as Mapper
    from transforms.base import Verdict as Verdict
    from transforms.corpus import CorpusFilter as CorpusFilter
    from transforms.errors import MalformedInput as MalformedInput
    from transforms.errors import UsageError as UsageError
    from transforms.export import Export as Export
    from transforms.source import Extent as Extent
    from transforms.source import Inspection as Inspection
    from transforms.source import Skipped as Skipped
    from transforms.source import Source as Source

_HOMES = {
    "Pipeline": "dpk_assets.pipeline",
    "BuildFailed": "dpk_assets.summary",
    "Summary": "dpk_assets.summary",
    "UsageError": "transforms.errors",
    "PythonRuntime": "resources.runtimes.dagster_resources",
    "RayRuntime": "resources.runtimes.dagster_resources",
    "SparkRuntime": "resources.runtimes.dagster_resources",
    "Annotator": "transforms.base",
    "Mapper": "transforms.base",
    "Filter": "transforms.base",
    "Verdict": "transforms.base",
    "Context": "transforms.base",
    "CorpusFilter": "transforms.corpus",
    "Source": "transforms.source",
    "Extent": "transforms.source",
    "Inspection": "transforms.source",
    "Skipped": "transforms.source",
    "MalformedInput": "transforms.errors",
    "Export": "transforms.export",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dpk_assets' has no attribute '{name}'")
    refuse_shadowed_packages()
    return getattr(import_module(_HOMES[name]), name)
