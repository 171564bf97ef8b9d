"""Which stored results follow from the recorded recipe and the catalog's inputs.

The plan answers this for a run, with the transforms and models at hand. Here there is only the output,
so the fingerprints are checked against the record and against each other.
"""

from collections.abc import Mapping, Sequence
from posixpath import dirname

from resources.graph.record import StepRecord
from resources.planning import dependencies as fingerprints
from resources.storage import FileInfo
from resources.store.manifest import WHOLE, Manifest, Stage, Unit
from resources.store.store import Store

Results = dict[str, Manifest]
"""By shard, or WHOLE for a result that spans all of them."""


def current_results(
    store: Store,
    steps: Sequence[StepRecord],
    shards: Mapping[str, str],
    manifests: Mapping[Unit, Manifest],
) -> dict[str, Results]:
    """By step. Results that are missing, cut short or outdated are left out."""
    files = _listing(store, manifests)
    current: dict[str, Results] = {}
    lineages: dict[str | None, list[str]] = {None: []}
    for step in steps:
        lineages[step.name] = [*lineages[step.parent], step.name]
        if step.parent:
            inputs = {shard: manifest.digest for shard, manifest in current[step.parent].items()}
        else:
            inputs = dict(shards)
        keys, decisions, results = (
            {
                shard: manifests[unit]
                for shard in shards
                if (unit := Unit(step.name, stage, shard)) in manifests
            }
            for stage in (Stage.KEYS, Stage.DECISIONS, Stage.SHARD)
        )
        corpus = fingerprints.of_corpus(inputs.items(), ((shard, m.digest) for shard, m in keys.items()))
        if results:
            decided = {
                shard: m.digest for shard, m in decisions.items() if m.fingerprint.get("corpus") == corpus
            }
            found = {
                shard: manifest
                for shard, manifest in results.items()
                if shard in inputs
                and manifest.fingerprint.get("input") == inputs[shard]
                and manifest.fingerprint.get("decisions") == decided.get(shard)
            }
        else:
            if step.is_export:
                corpus = fingerprints.of_lineage({name: current[name] for name in lineages[step.parent]})
            whole = manifests.get(Unit(step.name, Stage.WHOLE), Manifest())
            found = {WHOLE: whole} if whole.fingerprint.get("corpus") == corpus else {}
        current[step.name] = {
            shard: manifest
            for shard, manifest in found.items()
            if step.identity.items() <= manifest.fingerprint.items() and _is_whole(manifest, files)
        }
    return current


def _listing(store: Store, manifests: Mapping[Unit, Manifest]) -> dict[str, FileInfo]:
    results = (
        m for unit, m in manifests.items() if unit.stage in (Stage.SHARD, Stage.WHOLE) and not m.folder
    )
    subfolders = {dirname(path) for manifest in results for path in manifest.files}
    listings = store.folder.each(store.folder.list, subfolders)
    return {path: info for listing in listings for path, info in listing.items()}


def _is_whole(manifest: Manifest, files: Mapping[str, FileInfo]) -> bool:
    """Sizes only: checksums would read the whole dataset."""
    return bool(manifest.folder) or all(
        path in files and files[path].size == stored.size for path, stored in manifest.files.items()
    )
