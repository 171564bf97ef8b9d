"""What the UI shows for a materialization. Users' text goes into tables and JSON, never Markdown."""

from typing import Any

import dagster as dg

from resources.build import Build
from resources.graph.step import Step
from resources.store.layout import export_folder
from resources.store.manifest import Manifest


def figures(manifest: Manifest) -> dict[str, Any]:
    shown: dict[str, Any] = {
        "rows_in": manifest.rows_in,
        "rows_out": manifest.rows_out,
        "removed": sum(manifest.removed.values()),
        "removed_by_reason": dg.MetadataValue.json(manifest.removed),
        "text_bytes_in": manifest.bytes_in,
        "text_bytes_out": manifest.bytes_out,
        "file_bytes": sum(file.size for file in manifest.files.values()),
        "seconds": round(float(manifest.seconds), 3),
    }
    # Numbers only: a history outlives the inputs that are withdrawn, so it must quote no document.
    if counts := {name: value for name, value in manifest.stats.items() if isinstance(value, int | float)}:
        shown["stats"] = dg.MetadataValue.json(counts)
    if manifest.notes:
        shown["notes"] = dg.MetadataValue.json(manifest.notes)
    if manifest.errors:
        shown["malformed_inputs"] = dg.MetadataValue.json(manifest.errors)
    return shown


def structure(build: Build, step: Step) -> dict[str, Any]:
    """The same for all shards: where the asset lies, its columns, and where each comes from."""
    if step.is_export:
        return {"dagster/uri": build.store.folder.locate(export_folder(step.name))}
    schema = build.schemas[step.name]
    columns = [dg.TableColumn(column.name, str(column.type)) for column in schema]
    shown = {
        "dagster/uri": build.store.folder.locate(step.name),
        "dagster/column_schema": dg.TableSchema(columns),
    }
    if step.parent:
        transform, parent_key = step.transform, dg.AssetKey([build.name, step.parent])
        inherited = set(build.schemas[step.parent].names) - {*transform.adds(), *transform.rewrites()}
        origins = {name: [name] if name in inherited else transform.needs() for name in schema.names}
        shown["dagster/column_lineage"] = dg.TableColumnLineage(
            {
                name: [dg.TableColumnDep(parent_key, origin) for origin in found]
                for name, found in origins.items()
                if found
            }
        )
    return shown
