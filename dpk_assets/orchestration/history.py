"""The Dagster instance that `dpk run` and `dpk dev` share for one output. It may be deleted at will."""

import os
from pathlib import Path

import dagster as dg
from platformdirs import user_cache_path

from resources.digests import digest

SETTINGS = """\
telemetry: {enabled: false}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
"""


def history_folder(output: str) -> Path:
    histories = os.environ.get("DPK_HISTORY") or user_cache_path("dpk-assets") / "history"
    folder = Path(histories, digest(output)[:16]).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if not (settings := folder / "dagster.yaml").exists():
        settings.write_text(SETTINGS)
    return folder


def open_history(output: str) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(history_folder(output)))
