"""Comparing two selections of serving runs, set-up by set-up and figure by figure."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl

from perflake.warehouse.analysis import failures, figures, pairing, repeats
from perflake.warehouse.analysis.credits import credits
from perflake.warehouse.analysis.failures import Failures
from perflake.warehouse.analysis.figures import COSTS, FIGURES, SPEEDS
from perflake.warehouse.analysis.pairing import Key, Setups
from perflake.warehouse.analysis.selection import Selection, field
from perflake.warehouse.analysis.trends.rules import LEAST_DAYS
from perflake.warehouse.analysis.verdicts import THRESHOLD
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.relations.trends import CHANGES, IN_BRIEF
from perflake.warehouse.errors import NothingToCompare, UsageError
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted

Row = dict[str, Any]

REGRESSIONS = ("failed", "slower")
VERDICTS = (*REGRESSIONS, "ambiguous", "faster", "higher", "lower", "same")
ROW = pl.Schema(
    {
        **dict.fromkeys(("setup", "metric", "stat"), pl.String()),
        **dict.fromkeys(("ratio", "ratio_low", "ratio_high"), pl.Float64()),
        **dict.fromkeys(("verdict", "reason"), pl.String()),
        **dict.fromkeys(("base_value", "to_value"), pl.Float64()),
        "unit": pl.String(),
        **dict.fromkeys(("base_runs", "to_runs"), pl.Int64()),
        **dict.fromkeys(("base_version", "to_version"), pl.String()),
        **{name: CHANGES[name].dtype for name in IN_BRIEF},
        **dict.fromkeys(("base_setup_id", "to_setup_id", "base_run_id", "to_run_id"), pl.String()),
    }
)
UNPAIRED = pl.Schema(
    {
        **dict.fromkeys(("side", "setup"), pl.String()),
        "nearest_differs_in": pl.List(pl.String),
        "setup_id": pl.String(),
    }
)

_METRICS = (*SPEEDS, *COSTS)
_IS_USED = pl.col("left_out").is_null()
_OF_A_SIDE = {"version": "framework_version", "setup_id": "setup_id", "run_id": "run_id"}
_FAILED = {
    "metric": "failed_requests",
    "verdict": "failed",
    "reason": "So many requests failed in its newest runs that their figures say nothing.",
}


@dataclass(frozen=True)
class _Side:
    selection: Selection
    runs: pl.DataFrame
    """Those that can be used."""
    left_out: list[tuple[str, int]]
    setups: Setups

    @classmethod
    def of(cls, selection: Selection, runs: pl.DataFrame, differing: set[str]) -> "_Side":
        left_out = runs.group_by("left_out").len().drop_nulls().sort("left_out").rows()
        used = runs.filter(_IS_USED)
        return cls(selection, used, left_out, Setups.of(used, differing))


@dataclass(frozen=True)
class ServingComparison:
    snapshot: Snapshot
    base: _Side
    to: _Side
    failures: Failures
    """Those of `to`."""
    threshold: float

    @cached_property
    def _keys(self) -> list[Key]:
        """Those that both sides have. A pair's number is its place here."""
        ours = self.base.setups.newest

        def order(key: Key) -> tuple[object, ...]:
            about = (ours[key][name] for name in (*IN_BRIEF, "setup_id"))
            return tuple((value is None, value or 0) for value in about)

        return sorted(ours.keys() & self.to.setups.newest.keys(), key=order)

    @cached_property
    def rows(self) -> list[Row]:
        """One for each pair and figure, a pair's most telling figure first."""
        base, to = (self._summary(side) for side in (self.base, self.to))
        both = base.join(to, on=("pair", "figure"), suffix="_to").join(FIGURES, on="figure")
        both = both.join(self._noise(), on=("pair", "figure"), how="left")
        judged = repeats.judged(both, self.threshold).with_columns(
            base_value=pl.col("level").exp().round_sig_figs(12),
            to_value=pl.col("level_to").exp().round_sig_figs(12),
            base_runs="runs",
            to_runs="runs_to",
        )
        rows = (self._pairs[row["pair"]] | row for row in judged.sort("pair", "figure").to_dicts())
        return [{name: row.get(name) for name in ROW} for row in (*self._failed(), *rows)]

    @cached_property
    def _pairs(self) -> list[Row]:
        pairs = [[side.setups.newest[key] for side in (self.base, self.to)] for key in self._keys]
        shared = [{k: v if v == to[k] else None for k, v in base.items()} for base, to in pairs]
        return [
            {name: both[name] for name in IN_BRIEF}
            | {"setup": words}
            | {f"base_{name}": base[column] for name, column in _OF_A_SIDE.items()}
            | {f"to_{name}": to[column] for name, column in _OF_A_SIDE.items()}
            for (base, to), both, words in zip(pairs, shared, figures.setups(shared), strict=True)
        ]

    def _paired_runs(self, side: _Side) -> pl.DataFrame:
        setup_ids = pl.Series(
            [side.setups.newest[key]["setup_id"] for key in self._keys], dtype=pl.String
        )
        return side.runs.join(setup_ids.to_frame("setup_id").with_row_index("pair"), on="setup_id")

    def _summary(self, side: _Side) -> pl.DataFrame:
        runs = _since_last_change(self._paired_runs(side), self.snapshot[CHANGES])
        return repeats.summarised(figures.of(self.snapshot, runs, _METRICS, "pair"))

    def _noise(self) -> pl.DataFrame:
        """That of each base's whole series, which may have far more runs than its version."""
        series = self._paired_runs(self.base).select("pair", "series_id").unique()
        runs = figures.runs(self.snapshot).filter(_IS_USED).drop_nulls("measured_on")
        history = runs.join(series.lazy(), on="series_id").collect()
        found = figures.of(self.snapshot, history, _METRICS, "pair", "measured_on")
        return repeats.daily_noise(found)

    def _failed(self) -> list[Row]:
        """A row for each of the base's set-ups that mostly failed on the other side's last day."""
        broken = []
        for key, run in self.base.setups.newest.items():
            if not (failed := [one["measured_on"] or date.min for one in self.failures.like(run)]):
                continue
            partner = self.to.setups.newest.get(key, {}).get("setup_id")
            days = self.to.runs.filter(is_among("setup_id", [partner] if partner else []))
            good = days["measured_on"].fill_null(date.min).to_list()
            last = max([*failed, *good])
            if failed.count(last) >= good.count(last):
                broken.append(run)
        return [
            {name: run[name] for name in IN_BRIEF}
            | {f"base_{name}": run[column] for name, column in _OF_A_SIDE.items()}
            | {"setup": words, **_FAILED}
            for run, words in zip(broken, figures.setups(broken), strict=True)
        ]

    @cached_property
    def unpaired(self) -> list[Row]:
        rows = []
        for name, side, other in (("base", self.base, self.to), ("to", self.to, self.base)):
            judged = {row[f"{name}_setup_id"] for row in self.rows}
            alone = {
                k: run for k, run in side.setups.newest.items() if run["setup_id"] not in judged
            }
            words = figures.setups([*alone.values()])
            differences = pairing.nearest(alone, other.setups.newest)
            its = (
                {"side": name, "setup": setup, "nearest_differs_in": near}
                | {"setup_id": run["setup_id"]}
                for run, setup, near in zip(alone.values(), words, differences, strict=True)
            )
            rows += sorted(its, key=lambda row: (row["setup"], row["setup_id"]))
        return rows

    @property
    def has_regression(self) -> bool:
        return any(row["verdict"] in REGRESSIONS for row in self.rows)

    @property
    def may_have_regression(self) -> bool:
        """Whether an ambiguous figure is slower by the threshold or more."""
        return any(
            (row["ratio"] - 1) * METRICS[row["metric"]].worse >= self.threshold
            for row in self.rows
            if row["verdict"] == "ambiguous" and row["metric"] in SPEEDS
        )

    def headline(self) -> str:
        verdicts = [row["verdict"] for row in self.rows]
        tally = ", ".join(f"{verdicts.count(one):,} {one}" for one in VERDICTS if one in verdicts)
        pairs = counted(len({row["base_setup_id"] for row in self.rows}), "set-up")
        sides = f"{self.to.selection} against {self.base.selection}"
        return f"{sides}, on {pairs}. Figures: {tally}."

    def notes(self) -> Iterator[str]:
        for side in (self.base, self.to):
            for words, count in side.left_out:
                yield f"Left out of {side.selection}: {counted(count, 'run')} {words}."
            if older := side.setups.passed_over:
                yield f"Passed over in {side.selection}: {counted(older, 'older set-up')}."
        if not self.rows:
            return
        used = pl.concat(self._paired_runs(side) for side in (self.base, self.to))
        for column, what in (("hardware", "hardware"), ("comparability_key", "model or lengths")):
            if vague := used.filter(pl.col(column).is_null())["pair"].n_unique():
                yield f"Nothing states the {what} of {counted(vague, 'pair')}, so it may differ."
        if mixed := used.filter(pl.col("tool").n_unique().over("pair") > 1)["pair"].n_unique():
            yield f"More than one benchmark tool measured {counted(mixed, 'pair')}."
        if makers := credits(self.snapshot, used["file_id"]):
            yield f"Data: {'; '.join(makers)}."

    def why_nothing(self) -> str:
        said = [f"No set-up of {self.to.selection} has a partner with a figure in common."]
        if names := pairing.commonest(row["nearest_differs_in"] for row in self.unpaired):
            said.append(f"The nearest differ in {', '.join(names)}.")
            if keys := [name for name in names if name not in ("workload", "metric_definition")]:
                said.append(f"To pair them anyway: {' '.join(f'--ignore {key}' for key in keys)}")
        return " ".join([*self.notes(), *said])


def compare(
    snapshot: Snapshot,
    base: Selection,
    to: Selection,
    where: Selection,
    ignored: Collection[str] = (),
    threshold: float = THRESHOLD,
) -> ServingComparison:
    """`where` narrows both sides, and `ignored` are further keys in which partners may differ."""
    if base.fields.keys() != to.fields.keys() or base.fields == to.fields:
        raise UsageError("--base and --to need the same keys, and another value for one of them.")
    differing = {name for name in base.fields if base.fields[name] != to.fields[name]}
    differing |= {key if key == "settings" else field(key) for key in ignored}
    everything = figures.runs(snapshot)
    runs = everything.filter(where.condition)
    if runs.head(1).collect().is_empty():
        raise NothingToCompare(where.why_none(everything))
    before, after = (runs.filter(one.condition).collect() for one in (base, to))
    failed = failures.runs(snapshot).filter(where.condition, to.condition)
    if before.is_empty() or (after.is_empty() and failed.is_empty()):
        raise NothingToCompare((base if before.is_empty() else to).why_none(runs))

    # One folder may lie within the other, and its runs are then its own.
    if (shared := before.join(after, on="run_id", how="semi")).height:
        if before.height == after.height:
            raise UsageError(f"{base} and {to} choose the same runs.")
        if before.height > after.height:
            before = before.join(shared, on="run_id", how="anti")
        else:
            after, failed = (rows.filter(~base.condition) for rows in (after, failed))
    sides = _Side.of(base, before, differing), _Side.of(to, after, differing)
    return ServingComparison(snapshot, *sides, Failures(failed, differing), threshold)


def _since_last_change(runs: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """Runs from before and after a change of their series are no repeats of each other.

    A change among a side's last two days may be the next version's, dated a little early.
    """
    day = pl.col("measured_on")
    starts = (
        runs.join(changes.select("series_id", "changed_on").unique(), on="series_id")
        .filter(day >= pl.col("changed_on"))
        .group_by("pair", "changed_on")
        .agg(days=day.n_unique())
        .filter(pl.col("days") >= LEAST_DAYS)
        .group_by("pair")
        .agg(start=pl.max("changed_on"))
    )
    with_start = runs.join(starts, on="pair", how="left")
    return with_start.filter(pl.col("start").is_null() | (day >= pl.col("start")))
