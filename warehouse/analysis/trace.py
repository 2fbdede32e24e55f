"""From a row back to the line it was read from."""

from typing import Any

import duckdb

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import raw
from perflake.warehouse.storage.content import open_content
from perflake.warehouse.storage.lake import Lake

_FILE = """
    select file_id, name, source, origin, licence, credit, sha256, supplied, supplied_by, status,
        strftime(fetched_at at time zone 'UTC', '%Y-%m-%d %H:%M:%S UTC') as fetched_at,
        added_in as release
    from lineage.files
    where $file in (file_id, name)
"""
_PROBLEMS = """
    select format('{} ({}): {}', "check", severity, explanation)
    from (
        select "check", severity, explanation, file_id, source_row from quality.findings
        union all
        select "check", 'quarantined', explanation, file_id, source_row from quality.quarantine
    )
    where file_id = $file and source_row = $row
"""
_LAST_ROW = "select max(last_row) from serving.runs where file_id = $file and source_row = $row"
_MOST_LINES = 80


def trace(lake: Lake, connection: duckdb.DuckDBPyConnection, file: str, row: int) -> dict[str, Any]:
    """`file` is a file_id, or a name that only one file has."""
    about = _find(connection, file)
    problems = connection.execute(_PROBLEMS, {"file": about["file_id"], "row": row}).fetchall()
    [(last,)] = connection.execute(_LAST_ROW, {"file": about["file_id"], "row": row}).fetchall()
    content = open_content(raw.read(lake, about["sha256"]))
    if not 1 <= row <= content.height:
        raise PerflakeError(f"{about['name']} has rows 1 to {content.height}, so no row {row}.")
    return {
        "line": content.rows([row])[0],
        "continued": content.rows(range(row + 1, min(last or row, row + _MOST_LINES) + 1)),
        "source_row": row,
        "problems": [words for (words,) in problems],
        **about,
        "stored_at": str(raw.path_of(lake, about["sha256"])),
    }


def _find(connection: duckdb.DuckDBPyConnection, file: str) -> dict[str, Any]:
    rows = connection.execute(_FILE, {"file": file}).fetchall()
    if not rows:
        raise PerflakeError(
            f"This release has no file {file!r}; lineage.files lists those it has. For a file that "
            "has since been replaced, name its release with --at."
        )
    if len(rows) > 1:
        raise PerflakeError(
            f"Several files are named {file!r}: {', '.join(row[0] for row in rows)}."
        )
    return {column[0]: value for column, value in zip(connection.description, rows[0], strict=True)}
