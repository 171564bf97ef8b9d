"""The Dagster instance that `dpk run` and `dpk dev` share for one output. It may be deleted at will."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage
from platformdirs import user_cache_path

from resources.digests import digest

SETTINGS = """\
telemetry: {enabled: false}
nux: {enabled: false}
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
    folder = history_folder(output)
    config = {"base_dir": str(folder / "history" / "runs")}
    events = {"module": __name__, "class": PooledEventLog.__name__, "config": config}
    return dg.DagsterInstance.local_temp(str(folder), overrides={"event_log_storage": events})


class PooledEventLog(SqliteEventLogStorage):
    """Dagster's default event log, in the same files, but with connections that stay open.

    The default compiles its SQL and syncs the disk anew for each event, and every shard of every step
    makes two.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._engines: dict[str | None, sqlalchemy.Engine] = {}
        self._tables: set[str] = set()
        super().__init__(*arguments, **keywords)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def run_connection(self, run_id: str | None = None) -> Any:
        return self._pooled(run_id, lambda: SqliteEventLogStorage.run_connection(self, run_id))

    def index_connection(self) -> Any:
        return self._pooled("index", super().index_connection)

    @contextmanager
    def _pooled(
        self, database: str | None, connect: Callable[[], AbstractContextManager[sqlalchemy.Connection]]
    ) -> Iterator[sqlalchemy.Connection]:
        if database not in self._engines:
            # Dagster's own connection creates the tables.
            with connect() as first:
                engine = sqlalchemy.create_engine(first.engine.url, connect_args={"timeout": 30})
            sqlalchemy.event.listen(
                engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=NORMAL")
            )
            self._engines[database] = engine
        with self._engines[database].begin() as connection:
            yield connection

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()
