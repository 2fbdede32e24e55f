"""What a release holds, and what it changed."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from perflake.warehouse.analysis import diff
from perflake.warehouse.catalog.checks import NO_RUNS
from perflake.warehouse.snapshot import Snapshot


@dataclass(frozen=True)
class Totals:
    timings: int
    datasets: int
    runs: int
    models: int
    devices: int
    errors: int
    warnings: int
    quarantined: int
    faulty_rows: int
    claims: int
    duplicate_claims: int
    kernel_regressions: int
    serving_regressions: int
    serving_changes: int


def totals(snapshot: Snapshot) -> Totals:
    found = snapshot.frame(
        """
        select
            (select coalesce(sum(row_count), 0)::bigint from kernels.datasets) as timings,
            (select count(*) from kernels.datasets) as datasets,
            (select count(*) from serving.runs where duplicate_of is null) as runs,
            (select count(distinct model_family) from serving.runs) as models,
            (select count(distinct hardware) from (
                select hardware from kernels.datasets union select hardware from serving.runs
            )) as devices,
            (select count(*) from quality.findings where severity = 'error') as errors,
            (select count(*) from quality.findings where severity = 'warning') as warnings,
            (select count(*) from quality.quarantine) as quarantined,
            (select count(*) from quality.quarantine where "check" not in $no_runs) as faulty_rows,
            (select count(*) from serving.claims where status = 'proposed') as claims,
            (select count(*) from serving.claims where status = 'duplicate') as duplicate_claims,
            (select count(*) from kernels.regressions) as kernel_regressions,
            (
                select count(distinct change_id) from serving.changes
                where verdict = 'slower' and status = 'open'
            ) as serving_regressions,
            (select count(distinct change_id) from serving.changes) as serving_changes
    """,
        no_runs=list(NO_RUNS),
    )
    return Totals(**found.row(0, named=True))


def changes(snapshot: Snapshot, earlier: int, later: int) -> pl.DataFrame:
    """The rows of `perflake diff`. Those that took rows away come first, and then the largest."""
    found = diff.diff(*map(snapshot.of_release, (earlier, later)))
    found.sort(key=lambda row: (row["change"] == "added", -row["rows_before"], -row["rows_after"]))
    return pl.DataFrame(found, diff.COLUMNS, infer_schema_length=None)


def in_words(changed: pl.DataFrame) -> str:
    counts = Counter(changed["change"])
    return ", ".join(f"{count:,} {change}" for change, count in counts.items()) or "none changed"


def coverage(snapshot: Snapshot, most_devices: int) -> pl.DataFrame:
    """Kernel timings and serving runs by hardware and framework, of the best-covered devices."""
    return snapshot.frame(
        """
        with cells as (
            select 'kernels' as kind, hardware, framework, sum(row_count)::bigint as held
            from kernels.datasets
            group by all
            union all
            select 'serving', hardware, framework, count(*)
            from serving.runs
            where duplicate_of is null
            group by all
        )
        select * exclude (of_device),
            count(distinct coalesce(hardware, '')) over (partition by kind) as devices
        from (select *, sum(held) over (partition by kind, hardware) as of_device from cells)
        qualify dense_rank() over (partition by kind order by of_device desc, hardware) <= $most
        order by of_device desc, hardware
        """,
        most=most_devices,
    )


def lineage(snapshot: Snapshot) -> pl.DataFrame:
    """The kernel tables, which all have the same edges, are drawn as one."""
    return snapshot.frame("""
        with ops as (select distinct 'kernels.' || op as name from kernels.datasets)
        select distinct upstream,
            if(downstream in (from ops), 'kernels.<op>', downstream) as downstream
        from lineage.edges
        order by all
    """)


def schema(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame("""
        with relations as (
            select schema_name, table_name, comment from duckdb_tables()
            union all
            select schema_name, view_name, comment from duckdb_views() where not internal
        )
        select schema_name || '.' || table_name as relation, relations.comment as about,
            column_name as "column", data_type as type, columns.comment as meaning
        from duckdb_columns() as columns join relations using (schema_name, table_name)
        where database_name = current_database()
        order by relation, column_index
    """)
