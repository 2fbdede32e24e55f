"""The views' queries, as .sql files, and the quoting that keeps a user's text from being SQL."""

import glob
from collections.abc import Iterable
from pathlib import Path
from typing import Any

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}
"""The settings of every DuckDB connection."""


def literal(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def relation_name(name: str) -> str:
    return ".".join(map(identifier, name.split(".", 1)))


def file_list(paths: Iterable[Path]) -> str:
    """Paths for DuckDB's readers, which would take `*` or `[` in a folder's name as a pattern."""
    return "[" + ", ".join(literal(glob.escape(str(path))) for path in paths) + "]"


def query_of(view: str) -> str:
    return Path(__file__).with_name(f"{view}.sql").read_text("utf-8")
