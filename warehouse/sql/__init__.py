"""The views' queries, as .sql files, and the quoting that keeps a user's text from being SQL."""

import glob
import zlib
from collections.abc import Iterable
from functools import cache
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


def query_of(view: str, chosen_runs: str = "standing = 'current'") -> str:
    """`chosen_runs` is the condition under which a run is among those of serving.points."""
    query = _text(view).replace("{chosen_prices}", chosen_prices())
    return query.replace("{chosen_runs}", chosen_runs)


def chosen_prices() -> str:
    return _text("chosen_prices")


def _text(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sql").read_text("utf-8")


@cache
def queries_checksum() -> int:
    """It changes with any view's query, so that a database with older views is built again."""
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.sql")))))
