"""The Dagster instance that `dpk run` and `dpk dev` share for one output. It may be deleted at will."""

from pathlib import Path

import dagster as dg
from platformdirs import user_cache_path

from resources.digests import digest

SETTINGS = """\
telemetry: {enabled: false}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
"""


def history_folder(output: str) -> Path:
    folder = user_cache_path("dpk-assets") / "history" / digest(output)[:16]
    folder.mkdir(parents=True, exist_ok=True)
    if not (settings := folder / "dagster.yaml").exists():
        settings.write_text(SETTINGS)
    return folder


def open_history(output: str) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(history_folder(output)))
