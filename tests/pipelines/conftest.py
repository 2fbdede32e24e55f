"""A real Postgres on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from daemons import daemon, programs
from support import free_port, wait_for


@pytest.fixture(scope="session")
def _postgres_server():
    initdb, server, psql = programs("initdb", "postgres", "psql")
    port, user = free_port(), None if os.geteuid() else "nobody"  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)
        data, as_user = Path(home, "data"), {"user": user, "cwd": home}
        subprocess.run(
            [initdb, "--no-sync", "-E", "UTF8", "-U", "admin", "--auth-local=trust", "--auth-host=password", data],
            check=True, capture_output=True, **as_user,
        )  # fmt: skip

        def sql(query, database="postgres"):
            command = [psql, "-XAt", "-h", home, "-p", str(port), "-U", "admin", database]
            return subprocess.run(command, input=query, capture_output=True, text=True).stdout

        options = ["-D", data, "-F", "-h", "127.0.0.1", "-p", str(port), "-k", home]
        with daemon(server, *options, stop=signal.SIGINT, **as_user):
            wait_for(lambda: sql("create user perflake password 'hunter2@/'"), 30, "Postgres")
            yield port, sql


@pytest.fixture
def postgres(_postgres_server, monkeypatch):
    """An empty database, whose address is in $PERFLAKE_POSTGRES."""
    (port, sql), name = _postgres_server, f"db{uuid.uuid4().hex}"
    sql(f"create database {name} owner perflake")
    url = f"postgresql://perflake:hunter2%40%2F@127.0.0.1:{port}/{name}"
    monkeypatch.setenv("PERFLAKE_POSTGRES", url)
    monkeypatch.setenv("PERFLAKE_DAGSTER_POSTGRES", "")  # perflake sets it, and this undoes that
    return SimpleNamespace(url=url, port=port, sql=lambda query: sql(query, name).strip())
