"""The commit protocol: how tables become the next release.

1. Parts are already on disk, unlisted.       A crash leaves files that gc removes.
2. Each changed Delta table gets a commit.    A crash leaves the `unfinished` marker.
3. The new database is built aside.
4. The manifest is renamed into place.        This is the commit.
5. The database is renamed into place.        After a crash, the next reader builds it.
"""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from perflake.warehouse.releases import database, delta, manifests
from perflake.warehouse.releases.connect import relink
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.storage import atomic, locks
from perflake.warehouse.storage.lake import Lake


@dataclass(frozen=True)
class Writer:
    """The right to publish. Get it from `writing`."""

    lake: Lake

    @property
    def scratch(self) -> Path:
        """A folder that is emptied before and after each writer."""
        return self.lake.cache / "writer"

    @property
    def _marker(self) -> Path:
        return self.lake.releases / "unfinished"

    def publish(
        self, tables: Mapping[str, Table], message: str, dagster_run_id: str | None = None
    ) -> Release | None:
        """Make `tables` the next release; None if the newest one is already the same."""
        base = manifests.newest(self.lake)
        if tables == base.tables:
            return None
        atomic.write(self._marker, b"")
        pinned = {
            name: before
            if (before := base.tables.get(name)) is not None and before == table
            else replace(table, version=delta.bring_to(self.lake, name, table))
            for name, table in tables.items()
        }
        for name in base.tables.keys() - tables.keys():
            delta.bring_to(self.lake, name, Table(base.tables[name].columns, {}))

        # Dates resolve to releases by order, so time must not run backwards with the clock.
        now = max(datetime.now(UTC), base.created_at)
        release = Release(base.number + 1, now, message, dagster_run_id, pinned)
        with locks.hold(self.lake, "swap"), atomic.replacing(self.lake.database) as aside:
            database.build(self.lake, release, aside)
            manifests.save(self.lake, release)
        self._marker.unlink()
        return release

    def recover(self) -> None:
        """Undo what an earlier writer committed to Delta tables but never published."""
        if not self._marker.exists():
            return
        published = manifests.newest(self.lake).tables
        for log in self.lake.tables.glob("*/*/_delta_log"):
            name = f"{log.parent.parent.name}.{log.parent.name}"
            if delta.exists(self.lake, name):
                delta.roll_back(self.lake, name, published.get(name))
        self._marker.unlink()


@contextmanager
def writing(lake: Lake, on_wait: Callable[[], None] = lambda: None) -> Iterator[Writer]:
    """Be the lake's one writer. Readers are not held up."""
    with locks.hold(lake, "write", on_wait):
        writer = Writer(lake)
        shutil.rmtree(writer.scratch, ignore_errors=True)
        writer.scratch.mkdir(parents=True)
        writer.recover()
        if manifests.numbers(lake):
            relink(lake)
        try:
            yield writer
        finally:
            shutil.rmtree(writer.scratch, ignore_errors=True)
