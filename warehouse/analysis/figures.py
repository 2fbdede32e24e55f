"""The runs and figures that trends and serving comparisons use, and the words for them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import polars as pl

from perflake.warehouse.analysis.serving import details
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FILES, FINDINGS
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot

Row = Mapping[str, Any]

SPEEDS = (
    "tpot",
    "decode_speed",
    "output_throughput",
    "output_throughput_per_gpu",
    "ttft",
    "prefill_throughput",
    "e2e_latency",
    "itl",
    "request_throughput",
    "total_throughput",
    "total_throughput_per_gpu",
)
"""The metrics that can be faster or slower, the most telling first."""
COSTS = ("energy_per_token", "power")

# An extreme, a deviation or a p99.9 rests on a request or two.
_CENTRAL, _HIGH, _LOW = ("median", "mean", ""), ("p90", "p95", "p99"), ("p10", "p5", "p1")
FIGURES = pl.DataFrame(
    [
        (metric, stat or None, stat not in _CENTRAL, METRICS[metric].worse, METRICS[metric].unit)
        for stats in (_CENTRAL, _HIGH, _LOW)
        for metric in (*SPEEDS, *COSTS)
        for stat in stats
        if stats != (_HIGH if METRICS[metric].higher_is_better else _LOW)
    ],
    schema=("metric", "stat", "is_tail", "worse", "unit"),
    orient="row",
).with_row_index("figure")
"""Each metric and statistic, numbered by how telling it is."""


def runs(snapshot: Snapshot) -> pl.LazyFrame:
    """Each run once, with its `source`, its `origin`, `is_own`, and why it is `left_out`, if it is.

    Whoever made a run knows what it ran on and with, so only other people's have to say.
    """
    errors = snapshot.scan(FINDINGS).filter(severity="error").select("run_id").collect()
    is_vague = pl.col("hardware").is_null() | pl.col("comparability_key").is_null()
    return (
        with_sources(snapshot, snapshot.scan(RUNS))
        .filter(pl.col("duplicate_of").is_null(), pl.col("series_id").is_not_null())
        .with_columns(
            left_out=pl.when(is_among("run_id", errors["run_id"].drop_nulls()))
            .then(pl.lit("with an error-level finding"))
            .when(is_vague & ~pl.col("is_own"))
            .then(pl.lit("of others that do not state their hardware, model or lengths"))
        )
    )


def with_sources(snapshot: Snapshot, its_runs: pl.LazyFrame) -> pl.LazyFrame:
    files = snapshot[FILES].select("file_id", "source", "origin", is_own=pl.col("credit").is_null())
    return its_runs.join(files.lazy(), on="file_id")


def of(
    snapshot: Snapshot, its_runs: pl.DataFrame, metrics: tuple[str, ...], *columns: str
) -> pl.DataFrame:
    """The `log` of each `figure` of some runs, with these `columns` of its run."""
    numbered = its_runs.lazy().select("run_id", "gpu_count").with_row_index("run")
    wanted = FIGURES.lazy().filter(pl.col("metric").is_in(metrics))
    # As in serving.results, rates per GPU are over all of a run's GPUs, and power is that of all.
    gpus = pl.when(metric="power").then(1).otherwise("gpu_count")
    value = pl.col("value") * (pl.col("divided_by") / gpus).fill_null(1)
    found = (
        snapshot.scan(RUN_METRICS)
        .filter(is_among("file_id", its_runs["file_id"].unique()), pl.col("value") > 0)
        .join(wanted, on=("metric", "stat"), nulls_equal=True)
        .join(numbered, on="run_id")
        .select("run", "figure", log=value.log())
        .collect(engine="streaming")
    )
    has_tpot = pl.col("run").is_in(found.filter(_is_of("tpot"))["run"].implode())
    found = found.filter(~(_is_of("decode_speed") & has_tpot))  # It is the same figure, inverted.
    return found.drop("run").with_columns(its_runs.select(columns)[found["run"]])


def _is_of(metric: str) -> pl.Expr:
    return pl.col("figure").is_in(FIGURES.filter(metric=metric)["figure"].implode())


def name(row: Row) -> str:
    return " ".join(filter(None, (row["stat"], row["metric"])))


def in_percent(ratio: float) -> str:
    return f"{ratio - 1:+.1%}" if ratio < 2 else f"{ratio - 1:+,.0%}"


def size(row: Row) -> str:
    """Such as `+7.1% (+6.0% to +8.2%)`."""
    ratio, low, high = (in_percent(row[f"ratio{end}"]) for end in ("", "_low", "_high"))
    return f"{ratio} ({low} to {high})"


def setups(rows: list[dict[str, Any]]) -> list[str]:
    """Each run's set-up in a few words, and in more where those would not tell two apart."""
    briefs, more = [in_brief(row) for row in rows], [details(row) for row in rows]
    alike = defaultdict(list)
    for brief, row, its in zip(briefs, rows, more, strict=True):
        its |= {"checkpoint": row["checkpoint"]} if row["checkpoint"] else {}
        alike[brief].append(its)
    shared = {brief: set.intersection(*({*d.items()} for d in its)) for brief, its in alike.items()}
    return [
        ", ".join([brief, *(f"{k}={v}" for k, v in its.items() if (k, v) not in shared[brief])])
        for brief, its in zip(briefs, more, strict=True)
    ]


def in_brief(run: Row) -> str:
    """How `setups` begins."""
    count = f"{run['gpu_count']} x " if (run["gpu_count"] or 1) > 1 else ""
    parts = (
        run["model_family"],
        run["hardware"] and count + run["hardware"],
        run["framework"],
        run["precision"],
        run["workload"],
        run["concurrency"] and f"concurrency {run['concurrency']}",
    )
    return ", ".join(filter(None, parts)) or "an unnamed set-up"
