"""Sweeps, what they measured, and what is left to measure."""

import polars as pl

from perflake.warehouse.analysis.remeasure import SUSPECT_CHECKS
from perflake.warehouse.catalog.ops import SWEEPABLE
from perflake.warehouse.catalog.relations.views import SWEEP_DIED
from perflake.warehouse.snapshot import Snapshot

_SHAPE_AS_TEXT = """replace(replace(regexp_replace(shape, '[{}"]', '', 'g'), ': ', '='), ',', '')"""


def status(snapshot: Snapshot) -> pl.DataFrame:
    """The rows of sweeps.status, newest first. A sweep that died or met a fault is partial.

    The journal takes a dead sweep to be running until Dagster's daemon has noticed it.
    """
    running = snapshot.frame("select sweep_id from sweeps.status where status = 'running'")
    # The journal is read again afterwards, because a sweep may have ended in good order meanwhile.
    gone = [sweep_id for sweep_id in running["sweep_id"] if not snapshot.is_sweeping(sweep_id)]
    return snapshot.frame(
        """
        select * exclude (is_dead) replace (
            if(is_dead or status = 'complete' and note is not null, 'partial', status) as status,
            if(is_dead, $died, note) as note
        )
        from (
            select *, status = 'running' and list_contains($gone::varchar[], sweep_id) as is_dead
            from sweeps.status
        )
        order by logged_at desc
        """,
        gone=gone,
        died=SWEEP_DIED,
    )


def datasets(snapshot: Snapshot, sweep_id: str) -> pl.DataFrame:
    query = "select dataset_id, target from sweeps.datasets where sweep_id = $sweep order by all"
    return snapshot.frame(query, sweep=sweep_id)


def results(snapshot: Snapshot, sweep_id: str) -> pl.DataFrame:
    return snapshot.frame(
        f"""
        select {_SHAPE_AS_TEXT} as shape, coalesce(status, 'measured') as status, device,
            latency_ms, original_ms, spread,
            coalesce(reason, nullif(throttle_reasons, '')) as note, file_id, source_row
        from (from sweeps.measurements union all by name from sweeps.unmeasured)
        left join (
            select file_id, source_row, median(original_ms) as original_ms
            from sweeps.evidence
            group by all
        ) using (file_id, source_row)
        where sweep_id = $sweep_id
        order by file_id, source_row
        """,
        sweep_id=sweep_id,
    )


def to_remeasure(snapshot: Snapshot) -> pl.DataFrame:
    """The datasets with suspect rows or holes, of the ops that a sweep can measure."""
    return snapshot.frame(
        """
        select dataset_id, op, hardware, framework, framework_version,
            count(*) filter ("check" <> 'grid_hole') as suspects,
            count(*) filter ("check" = 'grid_hole') as gaps
        from quality.findings join kernels.datasets using (dataset_id)
        where list_contains($checks, "check") and list_contains($ops, op) and source <> 'sweeps'
        group by all
        order by suspects + gaps desc, dataset_id
        """,
        checks=[*SUSPECT_CHECKS, "grid_hole"],
        ops=list(SWEEPABLE),
    )
