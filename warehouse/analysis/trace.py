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
_RUNS = """
    select last_row, other_rows from serving.runs where file_id = $file and source_row = $row
"""
_MOST_LINES = 80


def trace(
    snapshot: Snapshot, file: str, row: int, most_lines: int | None = _MOST_LINES
) -> dict[str, Any]:
    """`file` is a file_id, or a name that only one file has. `most_lines` bounds `continued`."""
    about = _find(snapshot, file)
    content = snapshot.raw_content(about["sha256"])
    if not 1 <= row <= content.height:
        raise PerflakeError(f"{about['name']} has rows 1 to {content.height}, so no row {row}.")
    problems, runs = (
        snapshot.frame(query, file=about["file_id"], row=row) for query in (_PROBLEMS, _RUNS)
    )
    last = max(runs["last_row"].drop_nulls(), default=row)
    continued = range(row + 1, min(last, row + (most_lines or last)) + 1)
    others = sorted({line for its in runs["other_rows"].drop_nulls() for line in its})
    return {
        "line": content.rows([row])[0],
        "continued": content.rows(continued),
        "other_lines": content.rows(others),
        "source_row": row,
        "other_rows": others,
        "problems": problems.to_series().to_list(),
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
