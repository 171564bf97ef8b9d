"""Opens the Dagster instance that `dpk run` and `dpk dev` share for one output."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from traceback import walk_tb
from typing import Any, Self

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage

from dpk_assets.orchestration.history_folder import FAILED, history_folder, start_afresh


def with_history(output: str, work: Callable[[dg.DagsterInstance], object]) -> None:
    """The history is disposable, so no state of it may stop the work. That must bear being begun twice."""
    folder = history_folder(output)
    try:
        _work_in(folder, work)
    except (dg.Failure, dg.DagsterExecutionInterruptedError):
        raise
    except Exception as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
        if any(module.startswith("resources.") for module in modules):
            raise  # It comes from the work itself.
        start_afresh(folder)
        _work_in(folder, work)


def _work_in(folder: Path, work: Callable[[dg.DagsterInstance], object]) -> None:
    with _open(folder) as history:
        try:
            work(history)
        except dg.Failure:
            (folder / FAILED).touch()
            raise


def _open(folder: Path) -> dg.DagsterInstance:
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
