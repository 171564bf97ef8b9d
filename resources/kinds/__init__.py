"""The four kinds of step. Each of the base classes that transforms have is a way into one of them."""

from resources.kinds import bundles, files
from resources.kinds.corpus import CorpusKind
from resources.kinds.kind import Kind
from resources.kinds.reordering import ReorderingKind
from resources.kinds.shard import ShardKind, regroup_shard, transform_shard
from resources.kinds.source import SourceKind
from resources.kinds.whole import WholeKind, export, summarize
from resources.planning.dependencies import Product
from transforms.base import BatchTransform, Regrouper, Transform
from transforms.corpus import CorpusFilter, CorpusSummary
from transforms.export import BundledExport, CorpusExport, Export, ReorderedExport
from transforms.source import Source

_KINDS: dict[type, Kind] = {
    Source: SourceKind(),
    BatchTransform: ShardKind(transform_shard, Product.DOCUMENTS),
    Regrouper: ShardKind(regroup_shard, Product.ROWS),
    Export: ShardKind(files.export_shard, Product.FILES, finish=files.list_files),
    BundledExport: ShardKind(bundles.outline_shard, Product.FILES, finish=bundles.export_bundles),
    CorpusFilter: CorpusKind(),
    CorpusSummary: WholeKind(summarize, Product.ROWS, has_keys=True),
    CorpusExport: WholeKind(export, Product.FILES, has_keys=False),
    ReorderedExport: ReorderingKind(),
}


def kind_of(transform: type[Transform]) -> Kind:
    """The only place that asks. All others go by a step's `shape`."""
    return next(_KINDS[base] for base in transform.__mro__ if base in _KINDS)
