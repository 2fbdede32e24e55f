from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import duckdb
import pytest


@pytest.fixture
def sliced(cli, tmp_path):
    """Export a slice, and open it in stock DuckDB."""
    numbers = count()
    with ExitStack() as stack:

        def export(lake, *terms, flags=()):
            path = tmp_path / f"slice-{next(numbers)}.duckdb"
            where = (word for term in terms for word in ("--where", term))
            done = cli("export", path, "--lake", lake.address, *where, *flags)
            assert done.status == 0, done.err
            connection = stack.enter_context(duckdb.connect(path, read_only=True))

            def rows(query):
                return connection.execute(query).fetchall()

            names = "select table_schema || '.' || table_name from information_schema.tables"
            return SimpleNamespace(
                path=path,
                said=done.err,
                rows=rows,
                values=lambda query: {value for (value,) in rows(query)},
                relations={name for (name,) in rows(names)},
            )

        yield export
