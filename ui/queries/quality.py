"""Findings, quarantined rows, expectations and claims."""

import polars as pl

from perflake.ui.queries.kernels import Shape, Table
from perflake.warehouse.catalog.relations.tables import PIECES
from perflake.warehouse.snapshot import Snapshot

_MOST_QUARANTINED = 50_000  # Each brings its line of the file.
_WORST_FIRST = "list_position(['error', 'warning', 'info'], severity)"


def causes(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame(f"""
        from quality.causes
        order by {_WORST_FIRST}, findings desc, "check", cause
    """)


def summary(snapshot: Snapshot) -> pl.DataFrame:
    """Findings by check and dataset, or by file for those in no dataset.

    quality.summary does not serve here, because it cannot tell two files of one name apart.
    """
    return snapshot.frame(f"""
        select coalesce(f.dataset_id, file_id) as subject, any_value(op) as op,
            any_value(hardware) as hardware,
            any_value(if(op is null, files.name, concat_ws(' ', framework, framework_version)))
                as part,
            "check", severity, count(*) as findings,
            count(source_row) / nullif(any_value(coalesce(row_count, rows_in)), 0) as share_of_rows
        from quality.findings as f
        join lineage.files as files using (file_id)
        left join kernels.datasets as datasets using (dataset_id)
        group by subject, "check", severity
        order by {_WORST_FIRST}, findings desc, subject
    """)


def findings(snapshot: Snapshot, subject: str, check: str, severity: str) -> pl.DataFrame:
    return snapshot.frame(
        """
        select source_row, explanation, dataset_id, run_id, file_id
        from quality.findings
        where coalesce(dataset_id, file_id) = $subject and "check" = $check and severity = $severity
        order by file_id, source_row
        """,
        subject=subject,
        check=check,
        severity=severity,
    )


def series_of(
    snapshot: Snapshot, dataset_id: str, file_id: str, source_row: int
) -> tuple[Table, Shape] | None:
    """The table of a flagged row, and the values that the rows of its series share."""
    table = Table(snapshot, snapshot[PIECES].filter(dataset_id=dataset_id, file_id=file_id))
    if not table.axis or (row := table.rows({"source_row": source_row})).is_empty():
        return None
    return table, row.select(*table.line_columns, *table.shape_columns).row(0, named=True)


def quarantine(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame(f"""
        select name as file_name, source_row, "check", explanation, raw_row[:300] as raw_row,
            file_id
        from quality.quarantine join lineage.files using (file_id)
        order by count(*) over (partition by "check"), "check", name, source_row
        limit {_MOST_QUARANTINED}
    """)


def expectations(snapshot: Snapshot) -> pl.DataFrame:
    """Of the last release that was checked, and the failures of candidates rejected since."""
    return snapshot.frame(
        """
        with last as (
            select max(release) as release, max(logged_at) as at
            from quality.expectations
            where release is not null
        )
        select e.release, logged_at, expectation, success, blocking, explanation
        from quality.expectations as e, last
        where e.release = last.release
            or $is_newest and not accepted and not success
                and logged_at > coalesce(last.at, '-infinity')
        order by success, logged_at desc, expectation
        """,
        is_newest=snapshot.is_newest(),
    )


def claims(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame("""
        select claim_id, metric, stat, value, unit, quote, name as file_name, source_row, file_id
        from serving.claims as claims join lineage.files using (file_id)
        where claims.status = 'proposed'
        order by file_name, source_row, source_column
    """)
