"""What changed among some series, and what could not be judged."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import polars as pl

from perflake.warehouse.analysis import failures, figures, pairing
from perflake.warehouse.analysis.credits import credits
from perflake.warehouse.analysis.failures import Failures
from perflake.warehouse.analysis.selection import Selection
from perflake.warehouse.analysis.trends import changes, rules, series, wording
from perflake.warehouse.analysis.trends.changes import IS_REGRESSION
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.trends import ACKNOWLEDGEMENTS, IN_BRIEF
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted

Row = dict[str, Any]

_MOST_NAMED = 5
# A set-up that has not been run for this long, while others have, is taken to be retired.
_STILL_RUN = timedelta(days=7)


@dataclass(frozen=True)
class Trend:
    snapshot: Snapshot
    selection: Selection
    since: date | None
    runs: pl.LazyFrame
    """Those that were selected, whether or not they could be used."""
    series: pl.DataFrame
    changes: pl.DataFrame
    """Rows of serving.changes, with their `setup` in words. Regressions come first."""

    @cached_property
    def searched(self) -> pl.DataFrame:
        return self.series.filter(pl.col("figures") > 0)

    @property
    def regressions(self) -> int:
        return self.changes.filter(IS_REGRESSION)["change_id"].n_unique()

    @property
    def failing(self) -> int:
        return sum(days >= rules.LEAST_DAYS for _, days in self._losses)

    @property
    def is_empty(self) -> bool:
        return self.searched.is_empty() and not self.failing

    def headline(self) -> str:
        if self.searched.is_empty():
            return f"{self.failing:,} series failing."
        total, since = self.changes["change_id"].n_unique(), f" since {self.since}"
        found = f"{counted(self.regressions, 'open regression')} among {counted(total, 'change')}"
        return (
            f"{found if total else 'No change'} in {self.searched.height:,} series"
            f"{since if self.since else ''}, last measured on {self.searched['last_day'].max()!s}."
            + (f" {self.failing:,} failing." if self.failing else "")
        )

    def why_nothing(self) -> str:
        """For when no series has been searched."""
        everything = figures.runs(self.snapshot)
        if everything.filter(self.selection.condition).head(1).collect().is_empty():
            return self.selection.why_none(everything)
        recent = f", the last of them on or after {self.since}" if self.since else ""
        needed = f"No set-up was measured on {rules.LEAST_HISTORY} days{recent}."
        longest = f"The longest series has {self.series['days'].max()!s}."
        return " ".join([needed, *([longest] if self.series.height else []), *self._left_out()])

    def notes(self) -> Iterator[str]:
        for title, lines in (
            ("Losing its requests", [words for words, _ in self._losses]),
            (
                f"Far slower of late, which counts once it has lasted {rules.LEAST_DAYS} days",
                self._slow(),
            ),
            ("Not followed across a change of set-up", self._handovers()),
        ):
            yield from (f"{title}: {line}" for line in lines[:_MOST_NAMED])
            if (more := len(lines) - _MOST_NAMED) > 0:
                yield f"And {more:,} more such series."
        if short := self.series.height - self.searched.height:
            yield f"Not judged: {short:,} series with fewer than {rules.LEAST_HISTORY} days."
        yield from self._left_out()
        used = self.runs.filter(is_among("series_id", self.changes["series_id"].unique()))
        if makers := credits(self.snapshot, used.select("file_id").unique().collect().to_series()):
            yield f"Data: {'; '.join(makers)}."

    @cached_property
    def _last_runs(self) -> dict[str, Row]:
        """Each series' last run, with its `setup` in words."""
        runs = self.snapshot.scan(RUNS).filter(is_among("run_id", self.series["last_run_id"]))
        rows = runs.collect().sort("series_id").to_dicts()
        words = figures.setups(rows)
        return {r["series_id"]: r | {"setup": w} for r, w in zip(rows, words, strict=True)}

    @cached_property
    def _losses(self) -> list[tuple[str, int]]:
        """The series that are still run and have only failed of late, and on how many days."""
        failed = failures.runs(self.snapshot).filter(self.selection.condition, "is_own")
        if (failed := failed.drop_nulls("measured_on")).is_empty() or self.series.is_empty():
            return []
        recent = max(max(self.series["last_day"]) - _STILL_RUN, self.since or date.min)
        alike, found = Failures(failed, {"framework_version"}), []
        for run in self._last_runs.values():
            days = {one["measured_on"] for one in alike.like(run)}
            if (days := {d for d in days if d > run["measured_on"]}) and max(days) >= recent:
                words = f"{run['setup']}, on {counted(len(days), 'day')} from {min(days)}."
                found.append((words, len(days)))
        return sorted(found, key=lambda one: -one[1])

    def _slow(self) -> list[str]:
        slow = self.series.filter(pl.col("slow_days") > 0).sort("last_day", descending=True)
        return [
            f"{self._last_runs[one['series_id']]['setup']}: {one['slow_figure']} "
            f"{figures.in_percent(one['slow_ratio'])} on {one['last_day']}."
            for one in slow.iter_rows(named=True)
        ]

    def _handovers(self) -> list[str]:
        """Where one series ends and a like one begins, a step would go unseen."""
        later = self.series.filter("is_own", pl.col("days") >= rules.LEAST_DAYS)
        pairs = (
            self.searched.filter("is_own")
            .join(later, on=IN_BRIEF, nulls_equal=True, suffix="_new")
            .filter(pl.col("last_day") < pl.col("first_day_new"))
            .sort("first_day_new", "series_id_new")
            .unique("series_id", keep="first", maintain_order=True)
        )
        found = []
        for *series_ids, day in pairs.select("series_id", "series_id_new", "first_day_new").rows():
            old, new = (self._last_runs[one] for one in series_ids)
            fields = pairing.differences(
                *(pairing.key_of(r, {"framework_version"}) for r in (old, new))
            )
            found.append(f"{new['setup']} differs in {', '.join(fields)} from {day}.")
        return found[::-1]

    def _left_out(self) -> Iterator[str]:
        undated = pl.lit("without a date, which --set measured_on=DATE supplies at ingest")
        why = pl.coalesce("left_out", pl.when(pl.col("measured_on").is_null()).then(undated))
        tally = self.runs.group_by(why).len().drop_nulls().sort("left_out").collect()
        yield from (f"Left out: {counted(count, 'run')} {words}." for words, count in tally.rows())


def trend(
    snapshot: Snapshot, selection: Selection, since: date | None = None, own: bool = False
) -> Trend:
    """A series is chosen by any of its runs. A release from before trends has them worked out."""
    followed, candidates = series.follow(snapshot)
    found = changes.settled(followed, candidates, snapshot[ACKNOWLEDGEMENTS])
    runs = figures.runs(snapshot).filter(selection.condition, pl.col("is_own") if own else True)
    chosen = is_among("series_id", runs.select("series_id").unique().collect().to_series())
    first = since or date.min
    followed = followed.filter(chosen, pl.col("last_day") >= first)
    found = found.filter(chosen, pl.col("changed_on") >= first)
    return Trend(snapshot, selection, since, runs, followed, wording.described(snapshot, found))
