"""The commit protocol: how a candidate becomes the next release.

1. The store gets the files that it lacks.    A crash leaves files that gc removes.
2. The new database is built aside.
3. The manifest is written, only if absent.   This is the commit. If it is there, the race is lost.
4. The Delta logs and the manifest's copy.    After a crash, the next command writes them.
5. The database is renamed into place.        After a crash, the next reader builds it.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from perflake.warehouse.errors import PerflakeError, StoreError
from perflake.warehouse.releases import database, delta, intents, manifests, migration, needs
from perflake.warehouse.releases.connect import highest_number
from perflake.warehouse.releases.finish import finish
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.storage import atomic, hashed, locks
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import each

_LOG = logging.getLogger(__name__)


class LostRace(PerflakeError):
    """A writer on another machine has published first. Derive again, from its release."""


@dataclass(frozen=True)
class Writer:
    """Proof that the lake is fit for writing, and that no one else on this machine is at it."""

    lake: Lake


@contextmanager
def writing(lake: Lake, on_wait: Callable[[], None] = lambda: None) -> Iterator[Writer]:
    """Be this machine's one writer. Readers are not held up."""
    migration.make_writable(lake)
    with locks.hold(lake, "write", on_wait):
        yield Writer(lake)


def base_for(writer: Writer) -> Release:
    """The release to build on."""
    base = manifests.load(writer.lake, highest_number(writer.lake))
    finish(writer.lake, base)
    return base


def commit(
    writer: Writer,
    base: Release,
    tables: Mapping[str, Table],
    message: str,
    dagster_run_id: str | None = None,
) -> Release:
    lake, number = writer.lake, base.number + 1
    lost = LostRace(f"Another writer has published release {number}. Try again.")
    added, spares = needs.added(lake, base.tables, tables), needs.spares(tables)
    with intents.taking_up(lake, number, added):
        each(lambda key: hashed.upload(lake, key, of=spares.get(key)), added)
        release = delta.pinned(lake, base.successor(message, dagster_run_id), tables)
        if manifests.newest_number(lake) > base.number:
            raise lost
        with locks.hold(lake, "swap"), atomic.replacing(lake.database) as aside:
            database.build(lake, release, aside)
            if not _is_added(lake, release):
                raise lost
            try:
                finish(lake, release)
            except OSError as error:
                _LOG.warning(
                    f"Release {number} is published, but other engines will see it only after the "
                    f"next write or `perflake verify`. {error}"
                )
    return release


def _is_added(lake: Lake, release: Release) -> bool:
    try:
        return manifests.add(lake, release)
    except StoreError as error:
        raise StoreError(
            f"{error} Release {release.number} may have been published all the same. See "
            "`perflake log`, or simply try again: nothing is loaded twice."
        ) from None
