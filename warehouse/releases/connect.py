"""Read-only connections to a release.

This module is on the path of `perflake sql`, so the builder is imported only when it is needed.
"""

import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb

from perflake.warehouse import sql
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.manifests import At, Release
from perflake.warehouse.releases.stamp import stamp
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake


def connect(lake: Lake, at: At = None) -> duckdb.DuckDBPyConnection:
    if at is None and (connection := _attach_if_fresh(lake)):
        return connection
    relink(lake)
    return connect_to(lake, manifests.resolve(lake, at))


def connect_to(lake: Lake, release: Release) -> duckdb.DuckDBPyConnection:
    if connection := _attach_if_fresh(lake, release.number):
        return connection
    from perflake.warehouse.releases import database

    # The connection keeps the file open, and so keeps its bytes after the folder is gone.
    with tempfile.TemporaryDirectory(prefix="perflake-") as folder:
        path = Path(folder) / "warehouse.duckdb"
        database.build(lake, release, path)
        return attach(path)


def relink(lake: Lake) -> None:
    """Rebuild warehouse.duckdb if a move, a tag, an upgrade or a crash has left it behind."""
    if _is_fresh(lake):
        return
    from perflake.warehouse.releases import database
    from perflake.warehouse.storage import locks

    # A lake that we may not write to is still ours to read, through a temporary database.
    with suppress(OSError), locks.hold(lake, "swap"):
        if not _is_fresh(lake):
            with atomic.replacing(lake.database) as aside:
                database.build(lake, manifests.newest(lake), aside)


def _is_fresh(lake: Lake) -> bool:
    if connection := _attach_if_fresh(lake):
        connection.close()
    return connection is not None


def attach(path: Path) -> duckdb.DuckDBPyConnection:
    # duckdb.connect(path) would hand back the replaced file while another connection is open.
    connection = duckdb.connect(config=sql.OFFLINE)
    connection.execute(f"attach {sql.literal(str(path))} as warehouse (read_only, type duckdb)")
    connection.execute("use warehouse; detach memory")
    return connection


def _attach_if_fresh(lake: Lake, number: int | None = None) -> duckdb.DuckDBPyConnection | None:
    try:
        connection = attach(lake.database)
        [(found,)] = connection.execute("select stamp from lineage.lake").fetchall()
    except duckdb.Error:  # missing or damaged: it is derived, and can be built again
        return None
    if found == stamp(lake, manifests.newest_number(lake) if number is None else number):
        return connection
    connection.close()
    return None
