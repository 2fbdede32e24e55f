"""How each source is doing now, by the checks that it fails and the time of its last fetch."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

import polars as pl

from perflake.warehouse.settings import Source
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted

Row = Mapping[str, Any]

# These two checks judge the fetch and the files. Every other check judges a candidate release.
_FETCHED, _FILES_READABLE = "fetched", "files_readable"

# The journal names a file of the inbox by its whole path, and a release by its path in the lake.
_SOURCE = "if(source ^@ ($lake || '/inbox'), source[len($lake) + 2:], source)"

_LAST_FETCHES = f"""
    select {_SOURCE} as source, logged_at as tried_at, success, revision, error, scheduled,
        dagster_run_id, max(logged_at) filter (success) over (partition by {_SOURCE}) as fetched_at
    from journal.fetches
    qualify row_number() over (partition by {_SOURCE} order by logged_at desc) = 1
"""


class Level(IntEnum):
    NEEDS_ATTENTION = 0
    HAS_WARNINGS = 1
    HEALTHY = 2


def failures(snapshot: Snapshot) -> pl.DataFrame:
    """The checks that sources fail now, with those that keep data out of the lake first."""
    return snapshot.frame(
        f"""
        with last as ({_LAST_FETCHES}),
        -- A fetch without `scheduled` is older than journal.checks, which lacks its failures.
        unchecked as (from last where scheduled is null),
        failing as (
            select {_SOURCE} as source, "check", explanation, blocking, can_be_forced
            from quality.failing_checks
            union all
            select source, '{_FETCHED}', error, true, false from unchecked where not success
            union all
            select source, '{_FILES_READABLE}', concat('Refused ', name, ': ', reason), true, false
            from journal.refusals as refusal
            where exists (
                from unchecked
                where dagster_run_id = refusal.dagster_run_id
                    and starts_with(refusal.source || '/', source || '/')
            ) and not exists (
                from last where source = refusal.source and tried_at > refusal.logged_at
            )
        )
        select failing.*, revision,
            blocking and "check" not in ('{_FETCHED}', '{_FILES_READABLE}') as is_rejection
        from failing left join last using (source)
        order by not is_rejection, not blocking, source, "check", explanation
        """,
        lake=str(snapshot.folder),
    )


def force_command(snapshot: Snapshot, failure: Row) -> str:
    """The command that publishes a rejected source all the same."""
    word = failure["source"]
    if word.startswith("inbox/"):
        word = str(snapshot.folder / word)
    elif is_package(failure):  # Its name alone would fetch the newest version.
        word = failure["revision"].replace(" ", "==")
    return shlex.join(["perflake", "ingest", word, "--force", "--lake", snapshot.address])


def is_package(failure: Row) -> bool:
    """A package's revision is its name and its version, whereas a commit's is one word."""
    return " " in (failure["revision"] or "")


def health(snapshot: Snapshot, failing: pl.DataFrame) -> pl.DataFrame:
    """A row for each source, the worst first. `failing` is what `failures` gives.

    Health is as of now. Files and rows are those of the release.
    """
    found = snapshot.frame(
        f"""
        with last as ({_LAST_FETCHES}),
        fetched as (from last where fetched_at is not null),
        sources as (
            -- A file that was fetched by itself and with its folder counts under the folder.
            from fetched as part
            where not exists (from fetched where starts_with(part.source, fetched.source || '/'))
            union all by name
            -- A source that was never fetched, such as a mistyped path, goes with its failure.
            select source from (select unnest($failing::varchar[]) as source) as failing
            where not exists (from fetched where starts_with(failing.source || '/', source || '/'))
        ),
        held as (
            select sources.source, count(*) as files, sum(rows_loaded)::bigint as rows_loaded,
                sum(rows_quarantined)::bigint as rows_quarantined,
                string_agg(distinct licence, ', ' order by licence)
                    || if(count(licence) < count(*), ', in part', '') as licence
            from sources join lineage.files as files
                on starts_with(files.source || '/', sources.source || '/')
            where status <> 'retracted'
            group by all
        )
        select source, fetched_at, scheduled, revision, files, rows_loaded, rows_quarantined,
            licence
        from sources left join held using (source)
        order by tried_at desc nulls first, source
        """,
        lake=str(snapshot.folder),
        failing=failing["source"].unique().to_list(),
    )
    configured, failed = snapshot.settings().sources, failing.to_dicts()

    def judged(row: Row) -> tuple[str, Level]:
        # Each file of the inbox, or of a folder that is not configured, is a source of its own.
        its = [one for one in failed if f"{one['source']}/".startswith(f"{row['source']}/")]
        # A package's files are kept under its family's name, and its revision begins with its own.
        package = configured.get(row["revision"].split()[0]) if is_package(row) else None
        return _judged(row, its, package or configured.get(row["source"]))

    schema = {"health": pl.String, "level": pl.Int8}
    states = pl.DataFrame([*map(judged, found.to_dicts())], schema, orient="row")
    return found.hstack(states).sort("level", maintain_order=True)


def _judged(row: Row, failed: Sequence[Row], source: Source | None) -> tuple[str, Level]:
    checks = [one["check"] for one in failed]
    if any(one["is_rejection"] for one in failed):
        return "Rejected", Level.NEEDS_ATTENTION
    if _FETCHED in checks:
        return "Fetch failed", Level.NEEDS_ATTENTION
    if refused := checks.count(_FILES_READABLE):
        return f"{counted(refused, 'file')} refused", Level.NEEDS_ATTENTION

    # A schedule that is off in the settings may have been switched on in Dagster.
    is_due = source and (row["scheduled"] or (source.schedule and source.enabled))
    window = source.fresh_within if source and is_due and row["fetched_at"] else None
    if window and datetime.now(UTC) - row["fetched_at"] > window:
        return "Stale", Level.NEEDS_ATTENTION
    if failed:
        return counted(len(failed), "warning"), Level.HAS_WARNINGS
    return "Fresh" if window else "Loaded" if row["files"] else "Fetched", Level.HEALTHY
