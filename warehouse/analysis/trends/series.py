"""From runs to series and their candidate changes. Only a series whose runs differ is redone."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from perflake.warehouse import ids
from perflake.warehouse.analysis import figures, targets
from perflake.warehouse.analysis.figures import FIGURES, SPEEDS
from perflake.warehouse.analysis.trends import rules
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.trends import CANDIDATES, IN_BRIEF, SERIES
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot

_OF_A_RUN = ("run_id", "file_id", "series_id", "setup_id", "measured_on", "framework_version")
# A step is this many times likelier on a day that brings a new version than on another.
_NEW_VERSION_ODDS = 30
# Further runs move the day of a change by no more than this many measured days, as a rule.
_PLAY = 2
_MAIN = -1
# A run with fewer requests than this share of another's may be another benchmark.
_SAME_REQUESTS = 0.8


def follow(snapshot: Snapshot) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of serving.series and of serving.candidate_changes. Those that hold are kept."""
    runs = _usable(snapshot)
    inputs = _inputs(runs)
    kept = snapshot[SERIES].join(inputs, on=("series_id", "inputs"), how="semi")
    is_kept = is_among("series_id", kept["series_id"])
    series, candidates = [kept], [snapshot[CANDIDATES].filter(is_kept)]
    if kept.height < inputs.height:
        due = (
            runs.filter(~is_kept)
            .select(*_OF_A_RUN, "is_own", *IN_BRIEF)
            .collect(engine="streaming")
        )
        new_series, new_candidates = _followed(snapshot, _of_each_day(due))
        series.append(SERIES.conform(new_series.filter(track=_MAIN).join(inputs, on="series_id")))
        candidates.append(CANDIDATES.conform(new_candidates))
    return (
        pl.concat(series).sort("series_id"),
        pl.concat(candidates).sort("series_id", "changed_on", "metric", "stat", "version_after"),
    )


def daily(snapshot: Snapshot, change: Mapping[str, Any]) -> pl.DataFrame:
    """What a row of serving.changes was found in: its figure's `value` on each day, with a run."""
    of_series = _usable(snapshot).filter(series_id=change["series_id"])
    runs = _of_each_day(of_series.select(*_OF_A_RUN, "source_row", "gpu_count").collect())
    its = runs.filter(run_id=change["run_id_after"])
    runs = runs.filter(series=its.filter(is_older_version=change["is_older_version"])["series"][0])
    figure = FIGURES.filter(pl.col("stat").eq_missing(change["stat"]), metric=change["metric"])
    points = _points(snapshot, runs).join(figure, on="figure", how="semi")
    days = runs.group_by("day").agg(pl.col(*_OF_A_RUN, "source_row").first(), repeats=pl.len())
    return days.join(points.select("day", value=pl.col("log").exp()), on="day").sort("day")


def _usable(snapshot: Snapshot) -> pl.LazyFrame:
    return figures.runs(snapshot).filter(pl.col("left_out").is_null()).drop_nulls("measured_on")


def _inputs(runs: pl.LazyFrame) -> pl.DataFrame:
    """Ids and fingerprints are hashes already, so their sum is one of all of a series' runs."""
    hashes = (
        pl.col(name).str.tail(12).str.to_integer(base=16).cast(pl.UInt64).sum()
        for name in ("run_id", "fingerprint")
    )
    inputs = pl.concat_str(pl.lit(rules.VERSION), *hashes, pl.col("is_own").sum(), separator="-")
    return runs.group_by("series_id").agg(inputs=inputs).collect(engine="streaming")


def _of_each_day(runs: pl.DataFrame) -> pl.DataFrame:
    """The runs in order, each with the numbers of its `series` and its `day`.

    Of two versions on one day only the newer counts, since they are no repeats of each other.
    An older one that goes on for days is followed too, on a `track` of its own.
    """
    ordered = targets.in_order(runs["framework_version"].unique())
    ranks = {version: rank for rank, version in enumerate(ordered, 1)}
    rank = pl.col("framework_version").replace_strict(ranks, default=0, return_dtype=pl.Int64)
    runs = runs.with_columns(rank=rank).with_columns(
        is_older_version=pl.col("rank") < pl.col("rank").max().over("series_id", "measured_on")
    )
    days_beside = pl.col("measured_on").filter("is_older_version").n_unique()
    going_on = runs.join(runs.filter("is_older_version"), on=("series_id", "rank"), how="semi")
    going_on = going_on.filter(days_beside.over("series_id", "rank") >= rules.LEAST_DAYS)
    tracks = (
        runs.filter(~pl.col("is_older_version")).with_columns(track=pl.lit(_MAIN, pl.Int64)),
        going_on.with_columns(track="rank"),
    )
    return (
        pl.concat(tracks)
        .sort("series_id", "track", "measured_on", "run_id")
        .with_columns(series=pl.struct("series_id", "track").rle_id())
        .with_columns(day=pl.struct("series", "measured_on").rle_id())
    )


def _followed(snapshot: Snapshot, runs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    days = runs.filter(pl.col("day").is_first_distinct())  # The number of a day is its row here.
    series = days.group_by("series").agg(
        pl.col("series_id", "track", "is_own", *IN_BRIEF).last(),
        days=pl.len(),
        first_day=pl.col("measured_on").first(),
        last_day=pl.col("measured_on").last(),
        last_run_id=pl.col("run_id").last(),
    )
    long_enough = series.filter(pl.col("days") >= rules.LEAST_HISTORY)
    points = _points(snapshot, runs.join(long_enough, on="series", how="semi"))
    histories = (
        points.with_row_index("first")
        .group_by(pl.struct("series", "figure").rle_id().alias("history"), maintain_order=True)
        .agg(pl.col("first", "series", "figure").first(), length=pl.len())
        .filter(pl.col("length") >= rules.LEAST_HISTORY)
        .with_columns(figures=pl.len().over("series"))
        .join(FIGURES, on="figure", maintain_order="left")
    )
    if histories.is_empty():
        return series.with_columns(figures=0, slow_days=0), CANDIDATES.frame()
    searched, steps = map(pl.concat, zip(*_searched(histories, points), strict=True))
    name = pl.concat_str("stat", "metric", separator=" ", ignore_nulls=True)
    slow = searched.filter(pl.col("slow_days") > 0).sort("figure").unique("series", keep="first")
    for more in (
        searched.select("series", "figures").unique(),
        slow.select("series", "slow_days", "slow_ratio", slow_figure=name),
    ):
        series = series.join(more, on="series", how="left")
    candidates = _described(_dated(steps, points["day"], days), points["day"], days)
    return (
        series.with_columns(pl.col("figures", "slow_days").fill_null(0)),
        candidates.with_columns(note=_notes(snapshot, candidates)),
    )


def _points(snapshot: Snapshot, runs: pl.DataFrame) -> pl.DataFrame:
    """Each figure's median on each day, one history after the other."""
    found = figures.of(snapshot, runs, SPEEDS, "series", "day")
    if runs["day"].is_duplicated().any():
        found = found.group_by("day", "figure").agg(pl.first("series"), pl.median("log"))
    return found.sort("series", "figure", "day")


def _searched(
    histories: pl.DataFrame, points: pl.DataFrame
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """For the histories of each length: them with their `slow_days`, and their steps."""
    from perflake.warehouse.analysis.trends import change_points  # ruptures takes a second to load

    logs = points["log"].to_numpy()
    for (length,), alike in histories.group_by("length"):
        first, worse, count = (alike[name].to_numpy() for name in ("first", "worse", "figures"))
        slowness = logs[first[:, None] + np.arange(length)] * worse[:, None]
        found = change_points.find(slowness, count.astype(float))
        slow_days = np.where(alike["is_tail"], 0, found.straying)
        yield (
            alike.with_columns(slow_days=slow_days, slow_ratio=np.exp(found.last_excess * worse)),
            found.steps.hstack(alike[found.steps["row"]]),
        )


def _point(shift: int = 0) -> pl.Expr:
    """The row of the points that is so many measured days from a step's `place`."""
    return pl.col("first") + (pl.col("place") + shift).clip(0, pl.col("length") - 1)


def _dated(steps: pl.DataFrame, day_of: pl.Series, days: pl.DataFrame) -> pl.DataFrame:
    """Settle each step's `place`. Where its own figure leaves a doubt, the rest has a say.

    That is a new version, and the days on which the other figures of the series moved.
    """
    options = steps.with_row_index("step").explode("places", "chances")
    options = options.rename({"places": "place"}).filter(pl.col("chances") > 0)
    day, day_before = (day_of[options.select(_point(shift)).to_series()] for shift in (0, -1))
    is_new = (days["framework_version"][day] != days["framework_version"][day_before]).alias("new")
    odds = pl.col("chances") * pl.when("new").then(_NEW_VERSION_ODDS).otherwise(1)
    weight = pl.col("weight")
    share = weight / weight.sum().over("step")
    return (
        options.with_columns(day, is_new)
        .with_columns(weight=odds)
        .with_columns(weight=share)
        .with_columns(weight=weight * (weight.sum().over("day") - weight + 0.1) ** 2)
        .filter(share.cum_sum().over("step") >= 0.5)
        .unique("step", keep="first")
    )


def _described(steps: pl.DataFrame, day_of: pl.Series, days: pl.DataFrame) -> pl.DataFrame:
    def on(shift: int) -> pl.DataFrame:
        return days[day_of[steps.select(_point(shift)).to_series()]]

    before, after, worse = on(-1), on(0), pl.col("worse")
    step, margin = (pl.col("after") - pl.col("before")) * worse, pl.col("margin")
    found = steps.with_columns(
        after.select("series_id", "setup_id", "track", "is_older_version", "is_own", *IN_BRIEF),
        changed_on=after["measured_on"],
        day_before=before["measured_on"],
        earliest_day=on(-_PLAY)["measured_on"],
        latest_day=on(_PLAY)["measured_on"],
        version_before=before["framework_version"],
        version_after=after["framework_version"],
        run_id_before=before["run_id"],
        run_id_after=after["run_id"],
        ratio=step.exp(),
        ratio_low=(step - margin).exp(),
        ratio_high=(step + margin).exp(),
        value_before=(pl.col("before") * worse).exp(),
        value_after=(pl.col("after") * worse).exp(),
        verdict=pl.when(step * worse > 0).then(pl.lit("slower")).otherwise(pl.lit("faster")),
    )
    # Until the newer version came, the main track had the same days, and so the same steps.
    found = found.filter((pl.col("track") == _MAIN) | pl.col("is_older_version"))
    events = found.select("series_id", "changed_on", "verdict").unique()
    named = pl.Series("change_id", [ids.change_id(*row) for row in events.rows()], pl.String)
    return found.join(events.with_columns(named), on=events.columns)


def _notes(snapshot: Snapshot, candidates: pl.DataFrame) -> pl.Series:
    """What else is different on the day of each change."""
    pairs = candidates.select("run_id_before", "run_id_after").rows()
    wanted = is_among("run_id", {one for pair in pairs for one in pair})
    rows = snapshot.scan(RUNS).filter(wanted).select("run_id", "tool", "requests", "settings")
    runs = {row.pop("run_id"): row for row in rows.collect().iter_rows(named=True)}
    notes = {pair: _note(*(runs[one] for one in pair)) for pair in {*pairs}}
    return pl.Series([notes[pair] for pair in pairs], dtype=pl.String)


def _note(*runs: dict[str, Any]) -> str | None:
    before, after = ({**(run["settings"] or {}), "the benchmark tool": run["tool"]} for run in runs)
    counts = [run["requests"] or 0 for run in runs]
    if 0 < min(counts) < _SAME_REQUESTS * max(counts):
        before["the number of requests"], after["the number of requests"] = counts
    changed = [
        f"{name} went from {before.get(name) or 'unknown'} to {after.get(name) or 'unknown'}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]
    return f"On that day, {', and '.join(changed)}." if changed else None
