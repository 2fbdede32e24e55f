"""The commit protocol: how a candidate becomes the next release.

1. Parts are already on disk, unlisted.       A crash leaves files that gc removes.
2. Each changed Delta table gets a commit.    A crash leaves the `unfinished` marker.
3. The new database is built aside.
4. The manifest is renamed into place.        This is the commit.
5. The database is renamed into place.        After a crash, the next reader builds it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from perflake.warehouse.releases import database, delta, manifests
from perflake.warehouse.releases.connect import relink
from perflake.warehouse.releases.derive import Candidate
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.storage import atomic, locks
from perflake.warehouse.storage.lake import Lake


@dataclass(frozen=True)
class Writer:
    """Proof that the write lock is held. Get it from `writing`."""

    lake: Lake


@contextmanager
def writing(lake: Lake, on_wait: Callable[[], None] = lambda: None) -> Iterator[Writer]:
    """Be the lake's one writer. Readers are not held up."""
    with locks.hold(lake, "write", on_wait):
        _recover(lake)
        if manifests.numbers(lake):
            relink(lake)
        yield Writer(lake)


def commit(
    writer: Writer, candidate: Candidate, message: str, dagster_run_id: str | None = None
) -> Release:
    lake, base, tables = writer.lake, candidate.base, candidate.tables
    atomic.write(_marker(lake), b"")
    pinned = {
        name: before
        if (before := base.tables.get(name)) is not None and before == table
        else replace(table, version=delta.bring_to(lake, name, table))
        for name, table in tables.items()
    }
    for name in base.tables.keys() - tables.keys():
        delta.bring_to(lake, name, Table(base.tables[name].columns, {}))
    # Dates resolve to releases by order, so time must not run backwards with the clock.
    now = max(datetime.now(UTC), base.created_at)
    release = Release(base.number + 1, now, message, dagster_run_id, pinned)
    with locks.hold(lake, "swap"), atomic.replacing(lake.database) as aside:
        database.build(lake, release, aside)
        manifests.save(lake, release)
    _marker(lake).unlink()
    return release


def _marker(lake: Lake) -> Path:
    return lake.releases / "unfinished"


def _recover(lake: Lake) -> None:
    """Undo what an earlier writer committed to Delta tables but never published."""
    if not _marker(lake).exists():
        return
    published = manifests.newest(lake).tables
    for log in lake.tables.glob("*/*/_delta_log"):
        name = f"{log.parent.parent.name}.{log.parent.name}"
        if delta.exists(lake, name):
            delta.roll_back(lake, name, published.get(name))
    _marker(lake).unlink()
