"""Views that have their files fetched and checked when a query uses them.

DuckDB reads a Parquet file without noticing damage, and cannot fetch one. So a view over files asks
who is reading. Stock DuckDB gets the plain query. Our own connections first pass it through a
Python function, which DuckDB calls as it plans, and so only for the views that the query uses.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache

import duckdb

from perflake.warehouse import sql
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.sql.errors import failing
from perflake.warehouse.storage import hashed, journal
from perflake.warehouse.storage.lake import Lake

MACRO = """
    create or replace macro lineage.checked(relation, plain) as table from query(case
        when current_setting('custom_user_agent') = 'perflake' then format(
            'from query(perflake_prepare(''{}'', ''{}''))',
            replace(relation, '''', ''''''), replace(plain, '''', '''''')
        )
        else plain
    end)
"""

_PART = re.compile(r"/([0-9a-f]{32}\.parquet)'")

Prepare = Callable[[str, str], str]
"""From a relation's name and its plain query to the query that is run."""


def view_of(relation: str, plain: str) -> str:
    return f"from lineage.checked({sql.literal(relation)}, {sql.literal(plain)})"


def connect(prepare: Prepare) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=sql.OFFLINE | {"custom_user_agent": "perflake"})
    text = duckdb.sqltype("varchar")
    connection.create_function("perflake_prepare", prepare, [text, text], text)
    return connection


def bring(lake: Lake, relation: str, parts: Iterable[str]) -> None:
    """Have a relation's files on this machine, up to date and undamaged."""
    if relation.startswith("journal."):
        journal.up_to_date(lake, relation)
    else:
        hashed.of_table(lake, relation, parts)


@cache  # It must never be freed: a cursor goes on calling it after its connection is gone.
def for_reading(lake: Lake) -> Prepare:
    in_this_lake = sql.file_list([lake.root]).removesuffix("']") + "/"

    def prepare(relation: str, plain: str) -> str:
        if in_this_lake not in plain:  # The user has attached another lake's database.
            return plain
        try:
            bring(lake, relation, _PART.findall(plain))
        except (PerflakeError, OSError) as error:  # Raised from SQL, it comes without a traceback.
            return failing(error)
        return plain

    return prepare
