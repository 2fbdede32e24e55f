"""The Postgres server that `[dagster] postgres_url_env` names: finding it, and its errors."""

import os
from importlib.util import find_spec

import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError

from perflake.warehouse.errors import PerflakeError

_VARIABLE = "PERFLAKE_DAGSTER_POSTGRES"
_CONNECT_S = 10

STORAGE = {"postgres": {"postgres_url": {"env": _VARIABLE}}}
"""For dagster.yaml. It holds only a variable's name, so the password stays off the disk."""


def connect(variable: str) -> None:
    """Check that the server answers, and give its address to this process and those it starts."""
    if not find_spec("dagster_postgres"):
        raise PerflakeError(
            "[dagster] postgres_url_env needs perflake's extra `postgres`. "
            "In perflake's folder, run: pip install '.[postgres]'"
        )
    url = _address(variable)
    try:
        sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect().close()
    except DBAPIError as error:
        raise failure(variable, error) from None
    os.environ[_VARIABLE] = url.render_as_string(hide_password=False)


def failure(variable: str, error: DBAPIError) -> PerflakeError:
    said = str(error.orig).strip().partition("\n")[0]
    return PerflakeError(f"Dagster cannot use the Postgres server in ${variable}: {said}")


def _address(variable: str) -> sqlalchemy.URL:
    if not (written := os.environ.get(variable, "").strip()):
        raise PerflakeError(
            f"The environment variable {variable} is not set. [dagster] postgres_url_env says "
            "that it holds the address of Dagster's Postgres database."
        )
    malformed = PerflakeError(
        f"${variable} should look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any "
        "@ in the user or password written as %40."
    )
    try:
        url = sqlalchemy.make_url(written)
    except (ArgumentError, ValueError):
        raise malformed from None
    # After a second @, part of the password would be taken for the host, which errors quote.
    if url.get_backend_name() not in ("postgres", "postgresql") or written.count("@") > 1:
        raise malformed
    # dagster-postgres installs psycopg2, which is not the driver that SQLAlchemy would choose.
    query = {"connect_timeout": str(_CONNECT_S), **url.query}
    return url.set(drivername="postgresql+psycopg2", query=query)
