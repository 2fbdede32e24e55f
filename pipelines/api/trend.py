"""`perflake.trend`."""

from dataclasses import dataclass
from datetime import date, datetime

import polars as pl

from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import (
    At,
    Pairs,
    PathLike,
    Say,
    Words,
    conditions,
    quiet,
    words,
)
from perflake.pipelines.api.function import returns_rows
from perflake.warehouse.analysis.selection import Selection
from perflake.warehouse.analysis.trends import answer as analysis
from perflake.warehouse.analysis.trends.answer import Trend
from perflake.warehouse.analysis.trends.changes import IS_REGRESSION
from perflake.warehouse.errors import NothingToCompare, PerflakeError, Regression, UsageError
from perflake.warehouse.ids import is_among
from perflake.warehouse.models.serving.attribution import Attribution
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.snapshot import Snapshot

_ALL = "all"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Changes(Answer):
    """What changed among some series. Its notes say which could not be judged."""

    trend: Trend
    """It also has the `series`, and counts the open `regressions` and the `failing` series."""
    published: Release | None
    """The release that an acknowledgement or a reopening made."""


@returns_rows
def trend(
    model: str | None = None,
    *,
    where: Pairs = None,
    own: bool = False,
    since: date | datetime | str | None = None,
    fail_on_regression: bool = False,
    acknowledge: Words = None,
    reason: str = "",
    reopen: Words = None,
    at: At = None,
    lake: PathLike | None = None,
    progress: Say = quiet,
) -> Changes:
    """Say which serving set-ups got slower or faster, on which day, and with which version.

    The frame has a row for each change and figure, the open regressions first. There is a warning
    if no series is long enough to tell, or if one only fails its requests.

    Args:
        model: In any spelling. By default, every model.
        where: Only these serving runs, such as `{"hardware": "h200"}`.
        own: Leave out the sources that credit someone.
        since: Only changes from this day on.
        fail_on_regression: Raise `Regression` for an open regression or a failing series, and
            `NothingToCompare` if no series can tell.
        acknowledge: Accept these changes by their `change_id`, or with `all` each regression that
            is found. That publishes a release, and the frame is then of that release.
        reason: Why they are accepted.
        reopen: Undo the acknowledgement of these changes.
        at: A release's number, tag or date. By default, the newest.
        lake: A folder or `s3://bucket/prefix`. By default `$PERFLAKE_LAKE`, then `./lake`.
        progress: A function, such as `print`, to tell of a wait for another writer.
    """
    if (acknowledge or reopen) and (at or fail_on_regression or (acknowledge and reopen)):
        raise UsageError("Make one kind of decision at a time, without --at and a gate.")
    if reason and not acknowledge:
        raise UsageError("--reason goes with --acknowledge.")
    first_day, snapshot = _day(since), Snapshot.open(lake, at)
    selection = Selection(conditions({"model": model} if model else {}, where), snapshot.catalog)
    found, published = analysis.trend(snapshot, selection, first_day, own), None
    if acknowledge or reopen:
        published = _decide(found, words(acknowledge), reason, words(reopen), progress)
    if published:
        found = analysis.trend(Snapshot(snapshot.lake, published), selection, first_day, own)

    kernels = map(Attribution(found.snapshot).of, found.changes.to_dicts())
    headline = found.why_nothing() if found.is_empty else found.headline()
    error: PerflakeError | None = None
    if fail_on_regression and found.is_empty:
        error = NothingToCompare(headline)
    elif fail_on_regression and (found.regressions or found.failing):
        error = Regression(headline)
    return Changes(
        rows=found.changes.with_columns(kernels=pl.Series(list(kernels), dtype=pl.String)),
        headline=headline,
        notes=[] if found.is_empty else list(found.notes()),
        # Neither has a row, and no rows look like good news.
        warnings=[headline] if (found.is_empty or found.failing) and not error else [],
        error=error,
        trend=found,
        published=published,
    )


def _day(since: date | str | None) -> date | None:
    try:
        return None if since is None else datetime.fromisoformat(str(since)).date()
    except ValueError:
        raise UsageError(f"since must be a date, such as 2026-03-01, but is {since!r}.") from None


def _decide(
    found: Trend, acknowledged: list[str], reason: str, reopened: list[str], progress: Say
) -> Release | None:
    # Publishing needs the checks of a release, which a mere question should not wait for.
    from perflake.assets.release.acknowledge import Acknowledge, Reopen
    from perflake.assets.release.publish import publish
    from perflake.pipelines.api.writer import as_writer

    named = {*acknowledged} - {_ALL}
    for unknown in sorted(named - {*found.changes["change_id"]}):
        raise PerflakeError(f"There is no change {unknown!r}. `perflake trend` lists them.")
    named |= {*found.changes.filter(IS_REGRESSION)["change_id"]} if _ALL in acknowledged else set()
    rows = found.changes.filter(is_among("change_id", named))
    decision = Reopen(reopened) if reopened else Acknowledge(rows, reason)
    with as_writer(found.snapshot.lake, progress) as writer:
        return publish(writer, decision).release
