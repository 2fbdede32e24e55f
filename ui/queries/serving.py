"""The measured set-ups of one model and workload: ranked, priced, and over time."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from perflake.ui.queries.runs import PUBLISHER
from perflake.warehouse.analysis import frontiers, serving
from perflake.warehouse.analysis.credits import provenance
from perflake.warehouse.analysis.serving import By, Limits
from perflake.warehouse.analysis.tally import Tally
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot

MOST_DAYS = 5
"""The frontiers of this many days can be told apart in one chart."""


@dataclass(frozen=True)
class Scope:
    """The points that may stand in one ranking. No `publishers` means all."""

    family: str
    comparability_key: str
    basis: str
    publishers: tuple[str, ...]


@dataclass(frozen=True)
class View:
    points: pl.DataFrame
    """Those of the scope, best first, each with its `outcome`."""
    left_out: Counter[str]
    """The model's other runs, by why they are not among the points."""
    tally: Tally
    provenance: list[str]


def choices(snapshot: Snapshot) -> pl.DataFrame:
    """Every point, with what the filters need. `is_drawn` if it has a place in the chart."""
    return snapshot.frame(f"""
        select model_family, comparability_key, basis, {PUBLISHER} as publisher, user_speed,
            output_throughput_per_gpu, throughput_from, energy_per_token, power_scope,
            user_speed * output_throughput_per_gpu is not null as is_drawn
        from serving.points
    """)


def view(
    snapshot: Snapshot,
    scope: Scope,
    by: By,
    limits: tuple[float | None, float | None, float | None],
    prices: tuple[tuple[str, float], ...],
) -> View:
    """`limits` are the TTFT, the speed and the load."""
    bases = {scope.comparability_key: scope.basis}
    ranking = serving.best(snapshot, scope.family, Limits(*limits, dict(prices)), bases, by)
    of_workload = ranking.points.filter(comparability_key=scope.comparability_key)
    like = pl.col("power_scope") if by == "energy" else pl.col("basis")
    points = _of_publishers(snapshot, of_workload, scope).with_columns(
        pl.col("rank").rank("ordinal").over(like)
    )
    everywhere, in_workload, here = (
        int(one["repeats"].sum()) for one in (ranking.points, of_workload, points)
    )
    outcomes = ranking.tally.outcomes
    left_out = Counter(
        {
            "of other workloads": everywhere - in_workload,
            "of other sources": in_workload - here,
            "with another latency statistic": outcomes["other basis"],
            "superseded": outcomes["superseded"],
        }
    )
    left_out["that cannot be ranked"] = outcomes.total() - here - left_out.total()
    return View(points, +left_out, ranking.tally, provenance(snapshot, points))


def _of_publishers(snapshot: Snapshot, rows: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    if not scope.publishers:
        return rows
    query = f"select file_id from lineage.files where list_contains($names, {PUBLISHER})"
    files = snapshot.frame(query, names=list(scope.publishers))
    return rows.filter(is_among("file_id", files["file_id"]))


def days(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """The points that stood on each day on which their device was measured."""
    points = frontiers.history(snapshot, scope.comparability_key, scope.basis)
    return frontiers.on_each_day(_of_publishers(snapshot, points, scope))


def best_by_day(stood: pl.DataFrame, limits: Limits) -> pl.DataFrame:
    """Each device's most productive point within the limits. A day without one has a gap."""
    within = stood.filter(
        ~pl.col("has_failures"),
        pl.col("ttft_ms") <= limits.max_ttft_ms if limits.max_ttft_ms else True,
        pl.col("user_speed") >= (limits.min_user_speed or 0),
    )
    key = ("hardware", "day")
    best = within.sort("output_throughput_per_gpu", "run_id").unique(key, keep="last")
    return stood.select(key).unique().join(best, on=key, how="left").sort(key)


def frontiers_by_day(stood: pl.DataFrame) -> pl.DataFrame:
    """One device's frontier on its first day, its last, and a few days in between."""
    held = stood["day"].unique().sort()
    chosen = held[sorted({round(n * (len(held) - 1) / (MOST_DAYS - 1)) for n in range(MOST_DAYS)})]
    return stood.filter(pl.col("day").is_in(chosen.implode())).filter(
        frontiers.is_on_frontier(pl.col("output_throughput_per_gpu"), ["day"])
    )


def offers(snapshot: Snapshot, hardware: tuple[str, ...]) -> pl.DataFrame:
    """Each cloud's cheapest offers of some devices, on demand and spot."""
    return snapshot.frame(
        """
        select hardware, provider, usd_per_gpu_hour, spot, gpus, instance, region, as_of,
            file_id, source_row
        from catalog.prices
        where list_contains($hardware::text[], hardware) and provider is not null
        qualify 1 = row_number() over (
            partition by hardware, provider, spot
            order by round(usd_per_gpu_hour, 6), gpus desc, region, instance
        )
        order by spot, hardware, usd_per_gpu_hour, provider
        """,
        hardware=list(hardware),
    )
