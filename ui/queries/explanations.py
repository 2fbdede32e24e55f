"""Breakdowns as charts need them, and how predictions have fared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.models.serving.architectures import parts_of
from perflake.warehouse.models.serving.breakdown import Breakdown, differences, method_warnings
from perflake.warehouse.models.serving.pricing import Pricer
from perflake.warehouse.models.serving.refused import Refused
from perflake.warehouse.snapshot import Snapshot

Sides = dict[Target, dict[str, Any]]
"""The summary of each target's breakdown."""

_MOST_STEPS = 6
_MOST_DRAWN = 3000
_KINDS = {
    "attention$|indexer$|Mamba$": "Attention",
    "projection": "Projections",
    "all-reduce|exchange|transfer|hand-over": "Communication",
    "MLP (gate|up|down)|expert|router": "MLP or experts",
    "overhead|launching": "Engine overhead",
    "waiting|pauses": "Other requests",
}


@dataclass(frozen=True)
class Explained:
    sides: Sides
    refusals: dict[Target, str]
    differences: pl.DataFrame
    """It is empty unless two targets have an estimate."""
    warnings: list[str]


def models(snapshot: Snapshot) -> list[str]:
    """The models whose architecture `explain` covers."""
    query = (
        "select distinct model, architecture from upstream.model_configs where model is not null"
    )
    return sorted({model for model, kind in snapshot.frame(query).rows() if parts_of(kind)})


def targets(snapshot: Snapshot) -> list[Target]:
    return Pricer(snapshot).offered


def explained(snapshot: Snapshot, /, on: tuple[Target, ...], **setup: Any) -> Explained:
    """A target that refuses the set-up takes nothing from the other's answer."""
    pricer, found, sides, refusals = Pricer(snapshot, as_timed=True), [], {}, {}
    for target in on:
        try:
            one = Breakdown.on(pricer, target, setup, reads_files=False)
            sides[target] = one.summary()
            found.append(one)
        except Refused as refusal:
            refusals[target] = str(refusal)
    changes = differences(*found) if len(found) == 2 else []
    table = pl.DataFrame(changes, infer_schema_length=None)
    return Explained(sides, refusals, table, method_warnings(changes))


def by_kind(sides: Sequence[dict[str, Any]], phase: str) -> pl.DataFrame:
    kinds = (
        pl.when(pl.col("op").str.contains(word)).then(pl.lit(kind)) for word, kind in _KINDS.items()
    )
    return pl.DataFrame(
        {"side": side, "op": row["op"], "time_ms": row["time_ms"], "basis": row["basis"]}
        for side, one in enumerate(sides)
        for row in one["ops"]
        if row["phase"] == phase
    ).with_columns(kind=pl.coalesce(*kinds, pl.lit("Small kernels and logits")))


def waterfall(changes: pl.DataFrame, base: str, to: str) -> pl.DataFrame:
    """From one total to the other by the largest changes, and the rest as one."""
    steps = changes.select("op", "change_ms").rows()
    steps[_MOST_STEPS:] = [("all others", sum(change for _, change in steps[_MOST_STEPS:]))]
    level = float(changes["base_ms"].sum())
    bars = [(base, 0.0, level, None, "total")]
    for op, change in steps:
        bars.append(
            (op, level, level := level + change, change, "slower" if change > 0 else "faster")
        )
    bars.append((to, 0.0, level, None, "total"))
    return pl.DataFrame(bars, ["op", "start", "end", "change_ms", "effect"], orient="row")


def predictions(snapshot: Snapshot) -> pl.DataFrame:
    """A run_id is a hash, so the first ones are a fair sample `of_all`."""
    return snapshot.frame(f"""
        select *, count(*) over () as of_all
        from estimates.serving
        order by run_id
        limit {_MOST_DRAWN}
    """)


def errors_by_setup(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame("from estimates.serving_errors order by is_moe, model_family, runs desc")


def journaled(snapshot: Snapshot) -> int:
    """How many predictions the journal has. It changes with a backtest that makes no release."""
    return int(snapshot.frame("select count(*) from journal.predictions").item())


def errors(snapshot: Snapshot, _journaled: int) -> pl.DataFrame:
    """The count only tells a cache one backtest from the next."""
    return snapshot.frame("""
        select is_moe, count(*) as runs,
            median(abs(tpot_error_pct)) as tpot, median(abs(ttft_error_pct)) as ttft
        from estimates.serving
        group by is_moe
        order by is_moe
    """)
