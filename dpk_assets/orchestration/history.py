"""The Dagster instance that `dpk dev` keeps for one output."""

from pathlib import Path

import dagster as dg

from dpk_assets.history.folder import history_folder, start_afresh


def sound_history(output: str) -> Path:
    """Its folder. A history is disposable, so one that cannot be read is started afresh."""
    folder = history_folder(output)
    try:
        with dg.DagsterInstance.from_config(str(folder)) as history:
            history.get_runs(limit=1)
            history.get_asset_keys(limit=1)
            history.event_log_storage.get_maximum_record_id()
            history.all_instigator_state()
    except Exception:  # SQLite, SQLAlchemy, Alembic and Dagster each have errors of their own.
        start_afresh(folder)
    return folder
