"""Carrying an error about the lake through DuckDB, and getting it back."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from perflake.warehouse.errors import Damaged, PerflakeError
from perflake.warehouse.sql import literal

_OURS = "perflake: "


def failing(error: Exception) -> str:
    """A query that fails with the error's words."""
    return f"from query(error({literal(f'{_OURS}{error}')}))"


@contextmanager
def explained() -> Iterator[None]:
    """Turn DuckDB's errors that are about the lake or the machine into our own."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise PerflakeError(
            "The query ran out of memory. Narrow it: filter or aggregate before a join or a sort."
        ) from None
    except duckdb.Error as error:
        if _OURS in (words := str(error).partition("\n\nLINE")[0]):
            raise PerflakeError(words.partition(_OURS)[2]) from None
        if "Corrupt database file" in words:
            raise Damaged("warehouse.duckdb", "does not match its checksum") from None
        raise
