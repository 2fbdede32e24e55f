"""From a row back to the line it was read from."""

from typing import Any

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.snapshot import Snapshot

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


def trace(snapshot: Snapshot, file: str, row: int) -> dict[str, Any]:
    """`file` is a file_id, or a name that only one file has."""
    about = _find(snapshot, file)
    content = snapshot.raw_content(about["sha256"])
    if not 1 <= row <= content.height:
        raise PerflakeError(f"{about['name']} has rows 1 to {content.height}, so no row {row}.")
    problems, last = (
        snapshot.frame(query, file=about["file_id"], row=row).to_series()
        for query in (_PROBLEMS, _LAST_ROW)
    )
    return {
        "line": content.rows([row])[0],
        "continued": content.rows(range(row + 1, min(last.item() or row, row + _MOST_LINES) + 1)),
        "source_row": row,
        "problems": problems.to_list(),
        **about,
        "stored_at": snapshot.raw_address(about["sha256"]),
    }


def _find(snapshot: Snapshot, file: str) -> dict[str, Any]:
    files = snapshot.frame(_FILE, file=file)
    if files.is_empty():
        raise PerflakeError(
            f"This release has no file {file!r}; lineage.files lists those it has. For a file that "
            "has since been replaced, name its release with --at."
        )
    if files.height > 1:
        raise PerflakeError(f"Several files are named {file!r}: {', '.join(files['file_id'])}.")
    return files.row(0, named=True)
