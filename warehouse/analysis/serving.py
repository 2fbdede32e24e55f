"""Questions about serving runs: whether two compare, and which is best under a limit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from perflake.warehouse.analysis.tally import LACKING, Tally
from perflake.warehouse.catalog.relations.serving_views import BASES, SERVER, figure_column
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.snapshot import Snapshot

By = Literal["cost", "energy"]

_SET_UP = ("checkpoint", *SERVER, "concurrency", "request_rate", "variant")
_DETAILS = {
    "kv_precision": "kv",
    "speculation": "speculation",
    "tensor_parallel": "tp",
    "expert_parallel": "ep",
    "pipeline_parallel": "pp",
    "data_parallel": "dp",
    "attention_dp": "attention_dp",
    "disaggregated": "disaggregated",
    "prefill_gpus": "prefill_gpus",
    "decode_gpus": "decode_gpus",
    "request_rate": "request_rate",
    "variant": "variant",
}
_KEY = {"model_family": "model", "workload": "workload", "metric_definition": "way of measuring"}


@dataclass(frozen=True)
class Limits:
    max_ttft_ms: float | None = None
    min_user_speed: float | None = None
    load: float | None = None
    """Output tok/s to be served."""
    prices: Mapping[str, float] = field(default_factory=dict)
    """USD per GPU and hour, by canonical hardware. They override the prices of the release."""


@dataclass(frozen=True)
class Ranking:
    points: pl.DataFrame
    """Those of one basis for each workload, best first. Each has its `outcome` under the limits,
    and in `differs_in` what tells it from the others of its workload."""
    tally: Tally


def best(
    snapshot: Snapshot,
    family: str,
    limits: Limits,
    bases: Mapping[str, str] | str | None = None,
    by: By = "cost",
) -> Ranking:
    """Rank a model's points. `bases` gives the statistic for all comparability keys, or by key."""
    judged = snapshot.frame(
        """
        from serving.judged_at(
            $ttft::double, $speed::double, $load::double, map($hardware::text[], $usd::double[])
        )
        where model_family = $family
        """,
        ttft=limits.max_ttft_ms,
        speed=limits.min_user_speed,
        load=limits.load,
        hardware=list(limits.prices),
        usd=list(limits.prices.values()),
        family=family,
    )
    judged = _by_energy(judged) if by == "energy" else judged
    chosen = [_with_differences(judged.clear())]
    for (key,), its in judged.group_by("comparability_key", maintain_order=True):
        basis = bases.get(key) if isinstance(bases, Mapping) else bases
        chosen.append(_with_differences(its.filter(basis=basis or usual_basis(its, by))))
    points = pl.concat(chosen)
    return Ranking(points, Tally.of(snapshot, family, points, judged))


def _by_energy(points: pl.DataFrame) -> pl.DataFrame:
    """The energy of GPUs is ranked apart from that of whole systems, each from 1."""
    like = ("comparability_key", "basis", "power_scope")
    is_known = pl.col("energy_per_token").is_not_null() & pl.col("power_scope").is_not_null()
    meets_limits = pl.col("outcome").is_in(["qualified", *LACKING])
    points = points.with_columns(
        outcome=pl.when(~meets_limits)
        .then("outcome")
        .when(is_known)
        .then(pl.lit("qualified"))
        .otherwise(pl.lit("no energy")),
        ranked_by=pl.lit("energy_per_token"),
    ).sort(*like, "has_failures", "energy_per_token", "run_id", nulls_last=True)
    qualifies = pl.col("outcome") == "qualified"
    return points.with_columns(rank=pl.when(qualifies).then(qualifies.cum_sum().over(like)))


def _with_differences(points: pl.DataFrame) -> pl.DataFrame:
    rows = [details(point) for point in points.iter_rows(named=True)]
    names = {name for row in rows for name in row}
    names -= {"input_limit", "output_limit"}  # The workload says as much.
    varying = {name for name in names if len({row.get(name) for row in rows}) > 1}
    said = (", ".join(f"{k}={v}" for k, v in row.items() if k in varying) or None for row in rows)
    return points.with_columns(differs_in=pl.Series(list(said), dtype=pl.String))


def details(point: Mapping[str, Any]) -> dict[str, str]:
    """What a point states beyond the columns that every ranking shows."""
    own = {short: point[name] for name, short in _DETAILS.items() if point[name]}
    return {name: _shown(value) for name, value in (own | (point["settings"] or {})).items()}


def usual_basis(points: pl.DataFrame, by: By = "cost") -> str:
    """The statistic under which the most of one key's points can be ranked.

    Those with a measured throughput count first, so that many derived ones do not crowd them out.
    """
    rankable = points.drop_nulls(["user_speed", "output_throughput_per_gpu"])
    groups = [rankable.filter(throughput_from="reported"), rankable, points]
    if by == "energy":
        groups.insert(0, points.drop_nulls(["energy_per_token", "power_scope"]))
    return max(BASES, key=lambda basis: [(one["basis"] == basis).sum() for one in groups])


def cheaper_fleet(points: pl.DataFrame) -> dict[str, Any] | None:
    """Of one workload's ranked points, the one that carries the load for least, if not the first.

    Ranks go by the cost of busy GPUs, and a small load leaves a large set-up mostly idle.
    """
    rented = points.filter(pl.col("ranked_by") != "energy_per_token", ~pl.col("has_failures"))
    rented = rented.drop_nulls(["rank", "usd_per_hour"])
    cheapest = rented.sort(pl.col("usd_per_hour").round(2), "rank").head(1)
    return next(iter(cheapest.filter(pl.col("rank") > 1).to_dicts()), None)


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
        if differences := _differences(a, b):
            reasons.append(f"They differ in {', '.join(differences)}.")
        reasons += (
            f"Requests failed in run {run['run_id']}, so its latencies are of the others only."
            for run in (a, b)
            if run["failed_requests"]
        )
    if (a["duplicate_of"] or a["run_id"]) == (b["duplicate_of"] or b["run_id"]):
        reasons.append("They are one and the same run.")
    return {
        "comparable": is_comparable,
        "explanation": " ".join(reasons),
        "shared_figures": shared if is_comparable else [],
    }


def _differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[str]:
    ours, theirs = (run["settings"] or {} for run in (a, b))
    pairs = [(name, a[name], b[name]) for name in _SET_UP]
    pairs += ((name, ours.get(name), theirs.get(name)) for name in sorted({*ours, *theirs}))
    return [f"{name} ({_shown(x)} against {_shown(y)})" for name, x, y in pairs if x != y]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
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
