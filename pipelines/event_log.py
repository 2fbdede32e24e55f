"""Dagster's SQLite event log, for the runs that a command executes in its own process.

Dagster opens, flushes and closes a database several times for each event, which takes longer than
a small ingest's own work. This writes the same files through connections that stay open. The UI
then shows such a run's log only as it is reloaded, so the runs that Dagster launches do not use it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage


class KeptOpenEventLog(SqliteEventLogStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "KeptOpenEventLog":
        return cls(inst_data=inst_data, **config_value)

    @cached_property
    def _engines(self) -> dict[str, sqlalchemy.Engine]:
        return {}

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in self._engines:
            with super()._connect(shard):  # It makes the tables of a new run's database.
                pass
            engine = sqlalchemy.create_engine(
                self.conn_string_for_shard(shard), connect_args={"timeout": 60}
            )
            # A power cut may then lose the last events, but cannot damage the database.
            sqlalchemy.event.listen(
                engine, "connect", lambda opened, _: opened.execute("pragma synchronous = normal")
            )
            self._engines[shard] = engine
        with self._db_lock, self._engines[shard].begin() as connection:
            yield connection

    def dispose(self) -> None:
        super().dispose()
        for engine in self._engines.values():
            engine.dispose()
