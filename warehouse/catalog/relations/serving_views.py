"""The views over serving runs: one wide row per run, and the marts that rank like with like."""

from dataclasses import replace

from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.relation import Column, Relation, boolean, integer, real, text
from perflake.warehouse.catalog.relations.prices import PRICES
from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FILES, FINDINGS

BASES = ("median", "mean", "p90", "p95", "p99", "unstated")
SERVER = (
    "hardware",
    "gpu_count",
    "framework",
    "framework_version",
    "precision",
    "kv_precision",
    "speculation",
    "tensor_parallel",
    "expert_parallel",
    "pipeline_parallel",
    "data_parallel",
    "attention_dp",
    "disaggregated",
    "prefill_gpus",
    "decode_gpus",
)
"""The fields of a set-up that describe the server, apart from its model and its load."""

_FROM_FIGURES = ("serving.metrics.value",)
_FILE_NAME = replace(*FILES.copied("name"), name="file_name")
_TERMS = FILES.copied("source", "credit", "licence")
_CONFIGURATION = RUNS.copied(
    *SERVER, "input_tokens", "output_tokens", "context_tokens", "concurrency", "request_rate"
)
_HAS_FAILURES = boolean("has_failures", "Whether requests failed. It then wins nothing on latency.")
_THROUGHPUT_FROM = text(
    "throughput_from",
    "Whether the source reports the output throughput, whole or per GPU. Otherwise it is derived: "
    "request rate x output tokens, the output's share of the total throughput, or concurrency x "
    "output tokens / a request's time, its TTFT included.",
    choices=("reported", "request rate", "total throughput", "latencies"),
)


def figure_column(metric: str, stat: str | None) -> str:
    return "_".join(filter(None, (metric, stat, "ms" if METRICS[metric].unit == "ms" else None)))


# (metric, stat) of each figure in serving.results. A stat never stands in for another.
RESULT_FIGURES: dict[str, tuple[str, str | None]] = {
    figure_column(name, stat): (name, stat)
    for name, metric in METRICS.items()
    for stat in (
        (None, "mean", "median", "p95", "p99")
        if metric.unit == "ms"
        else (None, "mean", "median", "p5")
        if name == "decode_speed"
        else (None, "mean")
    )
}


def _figure(column: str) -> Column:
    metric, stat = RESULT_FIGURES[column]
    about = f"Statistic: {stat or 'not stated'}."
    if column == "output_throughput_per_gpu":
        about = "It is filled wherever it follows; throughput_from says how."
    if column == "energy_per_token":
        about = "Where it is not reported, it is power over output throughput."
    description = f"{METRICS[metric].description} {about}"
    return real(column, description, METRICS[metric].unit, derives_from=_FROM_FIGURES)


RESULTS = Relation(
    "serving.results",
    "One wide row per serving run, counted once. Statistics that have no column here are in "
    "serving.metrics. Rates per GPU are over all of a run's GPUs, and power is that of all.",
    (
        *RUNS.copied("run_id", "model", "model_family"),
        *_CONFIGURATION,
        *map(_figure, RESULT_FIGURES),
        real(
            "whole_output_throughput",
            "Output tokens of the whole system, reported or derived; throughput_from says which.",
            "tok/s",
            derives_from=_FROM_FIGURES,
        ),
        _THROUGHPUT_FROM,
        *RUNS.copied("checkpoint", "model_size_b", "requests", "failed_requests", "settings"),
        *RUNS.copied("setup_id", "series_id", "setup_from"),
        *RUNS.copied("scenario", "warmth", "prompt_cache", "deployment", "variant", "caveats"),
        *RUNS.copied("tool", "workload", "comparability_key", "not_comparable", "supplied"),
        *RUNS.copied("measured_on", "power_scope", "flags", "file_id", "source_row"),
        _FILE_NAME,
        *_TERMS,
    ),
    (RUNS.name, RUN_METRICS.name, FILES.name),
)

STANDINGS = Relation(
    "serving.standings",
    "Whether each run of serving.results takes part in rankings, and if not, why.",
    (
        *RUNS.copied("run_id", "model_family", "comparability_key"),
        text(
            "standing",
            "Only current runs are ranked. A flagged one has an error-level finding, and a "
            "superseded one a newer version or a later day of the same set-up.",
            choices=("current", "superseded", "flagged", "not comparable"),
        ),
        text("superseded_by", "The run_id of a current run of the same set-up."),
        text("repeat_of", "One run_id for all the repeats of a set-up on one day."),
        _HAS_FAILURES,
    ),
    (RUNS.name, FINDINGS.name),
)

POINTS = Relation(
    "serving.points",
    "What may be ranked: each configuration's current runs (see serving.standings), once for each "
    "statistic that they report. Rank only within one comparability_key and basis.",
    (
        *RUNS.copied("comparability_key"),
        text("basis", "The statistic of its TTFT and TPOT.", choices=BASES),
        *RUNS.copied("model_family", "workload", "model", "checkpoint"),
        *_CONFIGURATION,
        *RUNS.copied("variant", "settings", "deployment", "measured_on", "failed_requests"),
        _HAS_FAILURES,
        real("ttft_ms", "Time to first token.", "ms", derives_from=_FROM_FIGURES),
        real(
            "user_speed",
            "1 / TPOT, or the reported speed of one stream.",
            "tok/s",
            derives_from=_FROM_FIGURES,
        ),
        real("output_throughput", "Of the whole system.", "tok/s", derives_from=_FROM_FIGURES),
        real(
            "output_throughput_per_gpu",
            "Over all of its GPUs.",
            "tok/s",
            derives_from=_FROM_FIGURES,
        ),
        _THROUGHPUT_FROM,
        real("prefill_throughput", "Of the whole system.", "tok/s", derives_from=_FROM_FIGURES),
        real("gpu_hours_per_million", "Device time for a million output tokens, at full use.", "h"),
        *PRICES.copied("usd_per_gpu_hour"),
        real("usd_per_million_output_tokens", "The prompts' cost included.", "USD"),
        real("usd_per_million_tokens", "Per million of input and output tokens together.", "USD"),
        boolean("on_frontier", "Whether no other point beats it in speed and throughput per GPU."),
        boolean("on_hardware_frontier", "The same, among the points of its hardware."),
        integer("repeats", "Runs of this configuration. The one of median throughput stands here."),
        *RUNS.copied("setup_id", "series_id", "run_id", "flags", "file_id", "source_row"),
        text(
            "price_from",
            "Your own price, or else the cheapest offer on demand of an instance that has as many "
            "GPUs as the run, up to 8.",
            derives_from=(f"{PRICES.name}.provider",),
        ),
        real("energy_per_token", "For each output token.", "J/token", derives_from=_FROM_FIGURES),
        *RUNS.copied("power_scope"),
        *_TERMS,
    ),
    (RUNS.name, RUN_METRICS.name, FINDINGS.name, PRICES.name),
)

PARETO = Relation(
    "serving.pareto",
    "The frontier of output throughput per GPU against per-user speed, for each key and basis.",
    POINTS.copied(*(name for name in POINTS.schema if not name.endswith("frontier"))),
    (POINTS.name,),
)
