"""What the UI shows for a materialization. Users' text goes into tables and JSON, never Markdown."""

from collections import defaultdict
from typing import Any

import dagster as dg

from resources.build import Build
from resources.graph.step import Node, Step
from resources.store.layout import export_folder
from resources.store.manifest import WHOLE, Manifest, Unit, total
from transforms.errors import UsageError


def of_index(build: Build, node: Node) -> dict[str, Any]:
    keys, decisions = (
        total(build.plan.results(node.step.name, stage).values()) for stage in node.stages[-2:]
    )
    sizes = {"documents": keys.rows_in, "keys": keys.rows_out, "decisions": decisions.rows_out}
    return sizes | {"seconds": round(float(keys.seconds + decisions.seconds), 3)}


def of_result(build: Build, step: Step, shard: str, manifest: Manifest) -> dict[str, Any]:
    shown: dict[str, Any] = {
        "rows_in": manifest.rows_in,
        "rows_out": manifest.rows_out,
        "removed": sum(manifest.removed.values()),
        "removed_by_reason": dg.MetadataValue.json(manifest.removed),
        "text_bytes_in": manifest.bytes_in,
        "text_bytes_out": manifest.bytes_out,
        "file_bytes": sum(file.size for file in manifest.files.values()),
        "seconds": round(float(manifest.seconds), 3),
        "dagster/row_count" if shard == WHOLE else "dagster/partition_row_count": manifest.rows_out,
    }
    if step.name in build.seconds:
        shown["reused"] = Unit(step.name, step.shape.result_stage, shard) not in build.computed
    # Numbers only: a history outlives the inputs that are withdrawn, so it must quote no document.
    if counts := {name: value for name, value in manifest.stats.items() if isinstance(value, int | float)}:
        shown["stats"] = dg.MetadataValue.json(counts)
    if manifest.notes and not step.is_foreign:
        shown["notes"] = dg.MetadataValue.json(total([manifest]).notes)
    if manifest.errors:
        shown["malformed_inputs"] = dg.MetadataValue.json(malformed_inputs(step, manifest))
    return shown


def malformed_inputs(step: Step, manifest: Manifest) -> dict[str, str]:
    """The words of a source that is not ours may quote the input."""
    return dict.fromkeys(manifest.errors, "`dpk run` says why") if step.is_foreign else manifest.errors


def structure(build: Build, step: Step) -> dict[str, Any]:
    """The same for all shards: where the asset lies, its columns, and where each comes from."""
    if step.is_export:
        return {"dagster/uri": build.store.folder.locate(export_folder(step.name))}
    shown: dict[str, Any] = {"dagster/uri": build.store.folder.locate(step.name)}
    try:
        schema = build.schema(step)
    except UsageError:  # The recipe has changed since, and does not fit the inputs.
        return shown
    shown["dagster/column_schema"] = dg.TableSchema([dg.TableColumn(c.name, str(c.type)) for c in schema])
    transform, lineage = step.transform, defaultdict[str, list[dg.TableColumnDep]](list)
    for parent in step.parents:
        theirs, key = set(build.schema(build.graph.steps[parent]).names), dg.AssetKey([build.name, parent])
        inherited = theirs - {*transform.adds(), *transform.rewrites()}
        for name in schema.names:
            for origin in [name] if name in inherited else transform.needs():
                lineage[name] += [dg.TableColumnDep(key, origin)] if origin in theirs else []
    if step.parents:
        shown["dagster/column_lineage"] = dg.TableColumnLineage({n: on for n, on in lineage.items() if on})
    return shown
