"""Read-only connections to a release.

This module is on the path of `perflake sql`, so the builder is imported only when it is needed.
"""

import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb

from perflake.warehouse import sql
from perflake.warehouse.errors import Damaged
from perflake.warehouse.releases import checked_reads, finish, manifests
from perflake.warehouse.releases.manifests import MANIFESTS, At, Release
from perflake.warehouse.releases.stamp import stamp
from perflake.warehouse.storage import atomic, locks
from perflake.warehouse.storage.lake import Lake


def connect(lake: Lake, at: At = None) -> duckdb.DuckDBPyConnection:
    if at is None and (connection := _attach_if_fresh(lake, manifests.newest(lake))):
        return connection
    return connect_to(lake, relinked(lake, at))


def connect_to(lake: Lake, release: Release) -> duckdb.DuckDBPyConnection:
    if connection := _attach_if_fresh(lake, release):
        return connection
    from perflake.warehouse.releases import database

    # The connection keeps the file open, and so keeps its bytes after the folder is gone.
    with tempfile.TemporaryDirectory(prefix="perflake-") as folder:
        path = Path(folder) / "warehouse.duckdb"
        database.build(lake, release, path)
        return _attach_checked(lake, path)


def relinked(lake: Lake, at: At) -> Release:
    """The release that is asked for. Damage to the newest does not stand in an older one's way."""
    try:
        newest = relink(lake)
    except Damaged:
        if at is None:
            raise
    return newest if at is None else manifests.resolve(lake, at)


def relink(lake: Lake) -> Release:
    """Rebuild warehouse.duckdb if it does not show the newest release, and return that."""
    newest = manifests.newest(lake)
    if _shown(lake)[1] == stamp(lake, newest):
        return newest
    from perflake.warehouse.releases import database

    # A lake that we may not write to is still ours to read, through a temporary database.
    with suppress(OSError), locks.hold(lake, "swap"):
        newest = manifests.load(lake, highest_number(lake))
        if _shown(lake)[1] != stamp(lake, newest):
            finish.try_to(lake, newest)
            with atomic.replacing(lake.database) as aside:
                database.build(lake, newest, aside)
    return newest


def highest_number(lake: Lake) -> int:
    """That of the newest release, even if its manifest and the copy have both been lost.

    A folder's database gives that away. A bucket's is no witness: the bucket may be a new one.
    """
    shown = 0 if lake.is_in_a_bucket else _shown(lake)[0]
    return max(shown, MANIFESTS.newest(lake))


def fetch_everything(lake: Lake) -> Release:
    """Make warehouse.duckdb fit for stock DuckDB, which fetches and checks nothing."""
    from perflake.warehouse.catalog.relations.views import JOURNAL

    newest = relink(lake)
    for name, table in newest.tables.items():
        checked_reads.bring(lake, name, table.parts)
    for log in JOURNAL:
        checked_reads.bring(lake, log.name, ())
    return newest


def _attach(connection: duckdb.DuckDBPyConnection, path: Path) -> duckdb.DuckDBPyConnection:
    # duckdb.connect(path) would hand back the replaced file while another connection is open.
    connection.execute(f"attach {sql.literal(str(path))} as warehouse (read_only, type duckdb)")
    connection.execute("use warehouse; detach memory")
    return connection


def _attach_checked(lake: Lake, path: Path) -> duckdb.DuckDBPyConnection:
    connection = checked_reads.connect(checked_reads.for_reading(lake))
    return _attach(connection.execute("set global parquet_metadata_cache = true"), path)


def _shown(lake: Lake) -> tuple[int, str]:
    """The release and the stamp of warehouse.duckdb."""
    with suppress(duckdb.Error), duckdb.connect(config=sql.OFFLINE) as connection:
        _attach(connection, lake.database)
        return connection.execute("select release, stamp from lineage.lake").fetchall()[0]
    return 0, ""


def _attach_if_fresh(lake: Lake, release: Release) -> duckdb.DuckDBPyConnection | None:
    try:
        connection = _attach_checked(lake, lake.database)
        [(found,)] = connection.execute("select stamp from lineage.lake").fetchall()
    except duckdb.Error:  # missing or damaged: it is derived, and can be built again
        return None
    if found == stamp(lake, release):
        return connection
    connection.close()
    return None
