"""Where Dagster's history of one output lies. It may be deleted at will."""

import os
import shutil
from pathlib import Path

from resources.digests import digest
from transforms.caches import cache_folder

SETTINGS = b"""\
# Written by dpk-assets, which starts the history afresh if it finds other settings here.
# notes/ holds the runs of `dpk run`.
telemetry: {enabled: false}
nux: {enabled: false}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
"""


def history_folder(output: str) -> Path:
    settings = (folder := _place(output)) / "dagster.yaml"
    if not settings.exists() or settings.read_bytes() != SETTINGS:
        start_afresh(folder)
    return folder


def start_afresh(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dagster.yaml").write_bytes(SETTINGS)


def notes_folder(output: str) -> Path:
    return _place(output) / "notes"


def _place(output: str) -> Path:
    histories = os.environ.get("DPK_HISTORY") or cache_folder() / "history"
    return Path(histories, digest(output)[:16]).absolute()
