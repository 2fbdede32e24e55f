"""Questions about serving runs: whether two compare, and which is best under a limit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from perflake.warehouse.catalog.relations.serving_views import BASES, SERVER, figure_column
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.snapshot import Snapshot

_SET_UP = (*SERVER, "concurrency", "request_rate", "variant")
_KEY = {"model_family": "model", "workload": "workload", "metric_definition": "way of measuring"}


@dataclass(frozen=True)
class Limits:
    max_ttft_ms: float | None = None
    min_user_speed: float | None = None
    load: float | None = None
    """Output tok/s to be served."""
    prices: Mapping[str, float] = field(default_factory=dict)
    """USD per GPU and hour, by canonical hardware. They override the prices of the release."""


def best(snapshot: Snapshot, limits: Limits, key: str | None = None) -> pl.DataFrame:
    """The points that meet the limits, ranked within each comparability key and basis."""
    return snapshot.frame(
        """
        from serving.best_at(
            $ttft::double, $speed::double, $load::double, map($hardware::text[], $usd::double[])
        )
        where comparability_key = coalesce($key, comparability_key)
        """,
        ttft=limits.max_ttft_ms,
        speed=limits.min_user_speed,
        load=limits.load,
        hardware=list(limits.prices),
        usd=list(limits.prices.values()),
        key=key,
    )


def usual_basis(points: pl.DataFrame) -> str:
    """The statistic under which the most of one key's points can be ranked."""
    rankable = points.drop_nulls(["user_speed", "output_throughput_per_gpu"])["basis"].to_list()
    everywhere = points["basis"].to_list()
    return max(BASES, key=lambda basis: (rankable.count(basis), everywhere.count(basis)))


def comparable(snapshot: Snapshot, first: str, second: str) -> dict[str, Any]:
    """Whether two runs may be ranked together, and why, in words."""
    a, b = (_run(snapshot, run_id) for run_id in (first, second))
    shared = sorted({*a["figures"]} & {*b["figures"]})
    reasons = [
        f"Run {run['run_id']} compares with no other: {run['not_comparable']}."
        for run in (a, b)
        if run["not_comparable"]
    ]
    reasons += (
        f"The {name} differs: {a[key]} against {b[key]}."
        for key, name in _KEY.items()
        if a[key] and b[key] and a[key] != b[key]
    )
    reasons += (
        f"Run {run['run_id']} is flagged: {error}" for run in (a, b) for error in run["errors"]
    )
    if not reasons and not shared:
        reasons.append("They report no figure in common, by metric and statistic.")
    is_comparable = not reasons
    if is_comparable:
        reasons.append(f"Both are {a['model_family']}, {a['workload']}, {a['metric_definition']}.")
        differences = [
            f"{key} ({_shown(a[key])} against {_shown(b[key])})"
            for key in _SET_UP
            if a[key] != b[key]
        ]
        reasons += [f"They differ in {', '.join(differences)}."] if differences else []
    if (a["duplicate_of"] or a["run_id"]) == (b["duplicate_of"] or b["run_id"]):
        reasons.append("They are one and the same run.")
    return {
        "comparable": is_comparable,
        "explanation": " ".join(reasons),
        "shared_figures": shared if is_comparable else [],
    }


def _shown(value: Any) -> str:
    return "not stated" if value is None else str(value)


def _run(snapshot: Snapshot, run_id: str) -> dict[str, Any]:
    def rows(query: str) -> pl.DataFrame:
        return snapshot.frame(f"{query} run_id = $run_id", run_id=run_id)

    if (run := rows("from serving.runs where")).is_empty():
        raise PerflakeError(f"There is no run {run_id!r}. serving.runs has them under run_id.")
    figures = rows("select metric, stat from serving.metrics where").rows()
    errors = rows("select explanation from quality.findings where severity = 'error' and")
    return run.row(0, named=True) | {
        "figures": [
            figure_column(*figure) for figure in figures if figure[0] != "unspecified_throughput"
        ],
        "errors": errors["explanation"].to_list(),
    }
