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
    from transforms.base import Threshold as Threshold
    from transforms.base import Verdict as Verdict
    from transforms.by_input import InputAnnotator as InputAnnotator
    from transforms.composing import Composer as Composer
    from transforms.composing import Token as Token
    from transforms.corpus import CorpusFilter as CorpusFilter
    from transforms.errors import MalformedInput as MalformedInput
    from transforms.errors import UsageError as UsageError
    from transforms.export import Export as Export
    from transforms.merging import Merger as Merger
    from transforms.side import SideInput as SideInput
    from transforms.source import Choice as Choice
    from transforms.source import Extent as Extent
    from transforms.source import Inspection as Inspection
    from transforms.source import Skipped as Skipped
    from transforms.source import Source as Source
    from transforms.splitting import Splitter as Splitter

_NAMES = {
    "dpk_assets.pipeline": ["Pipeline"],
    "dpk_assets.summary": ["BuildFailed", "Summary"],
    "resources.runtimes.dagster_resources": ["PythonRuntime", "RayRuntime", "SparkRuntime"],
    "transforms.base": ["Annotator", "Context", "Filter", "Mapper", "Threshold", "Verdict"],
    "transforms.by_input": ["InputAnnotator"],
    "transforms.composing": ["Composer", "Token"],
    "transforms.merging": ["Merger"],
    "transforms.splitting": ["Splitter"],
    "transforms.side": ["SideInput"],
    "transforms.corpus": ["CorpusFilter"],
    "transforms.errors": ["MalformedInput", "UsageError"],
    "transforms.export": ["Export"],
    "transforms.source": ["Choice", "Extent", "Inspection", "Skipped", "Source"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dpk_assets' has no attribute '{name}'")
    refuse_shadowed_packages()
    return getattr(import_module(_HOMES[name]), name)
