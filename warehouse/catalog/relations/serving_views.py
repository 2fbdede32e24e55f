"""The views over serving runs: one wide row per run, and the marts that rank like with like."""

from dataclasses import replace

from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.relation import Relation, boolean, integer, real, text
from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FILES, FINDINGS, PRICES

BASES = ("median", "mean", "p90", "p95", "p99", "unstated")
SERVER = (
    "hardware",
    "gpu_count",
    "framework",
    "framework_version",
    "precision",
    "speculation",
    "tensor_parallel",
    "disaggregated",
)
"""The fields of a set-up that describe the server, apart from its model and its load."""

_FROM_FIGURES = ("serving.metrics.value",)
_FILE_NAME = replace(*FILES.copied("name"), name="file_name")
_CONFIGURATION = RUNS.copied(
    *SERVER, "input_tokens", "output_tokens", "context_tokens", "concurrency", "request_rate"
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

RESULTS = Relation(
    "serving.results",
    "One wide row per serving run, counted once. Statistics that have no column here are in "
    "serving.metrics. Rates per GPU are over all of a run's GPUs, and power is that of all.",
    (
        *RUNS.copied("run_id", "model", "model_family"),
        *_CONFIGURATION,
        *(
            real(
                column,
                f"{METRICS[metric].description} Statistic: {stat or 'not stated'}.",
                METRICS[metric].unit,
                derives_from=_FROM_FIGURES,
            )
            for column, (metric, stat) in RESULT_FIGURES.items()
        ),
        *RUNS.copied("scenario", "warmth", "prompt_cache", "deployment", "variant", "caveats"),
        *RUNS.copied("tool", "workload", "comparability_key", "not_comparable", "supplied"),
        *RUNS.copied("measured_on", "flags", "file_id", "source_row"),
        _FILE_NAME,
    ),
    (RUNS.name, RUN_METRICS.name, FILES.name),
)

POINTS = Relation(
    "serving.points",
    "What may be ranked: each configuration with a comparability key and no error-level flag, once "
    "for each statistic that it reports. Rank only within one comparability_key and basis.",
    (
        *RUNS.copied("comparability_key"),
        text("basis", "The statistic of its TTFT and TPOT.", choices=BASES),
        *RUNS.copied("model_family", "workload", "model"),
        *_CONFIGURATION,
        *RUNS.copied("variant"),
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
        text(
            "throughput_from",
            "Whether the source reports it, or it is request rate x output tokens, or concurrency "
            "x output tokens / (TTFT + TPOT x the later tokens).",
            choices=("reported", "request rate", "latencies"),
        ),
        real("gpu_hours_per_million", "Device time for a million output tokens, at full use.", "h"),
        *PRICES.copied("usd_per_gpu_hour"),
        real("usd_per_million_output_tokens", "The prompts' cost included.", "USD"),
        real("usd_per_million_tokens", "Per million of input and output tokens together.", "USD"),
        boolean("on_frontier", "Whether no other point beats it in speed and throughput per GPU."),
        boolean("on_hardware_frontier", "The same, among the points of its hardware."),
        integer("repeats", "Runs of this configuration. The one of median throughput stands here."),
        *RUNS.copied("run_id", "flags", "file_id", "source_row"),
    ),
    (RUNS.name, RUN_METRICS.name, FINDINGS.name, PRICES.name),
)

PARETO = Relation(
    "serving.pareto",
    "The frontier of output throughput per GPU against per-user speed, for each key and basis.",
    POINTS.copied(*(name for name in POINTS.schema if not name.endswith("frontier"))),
    (POINTS.name,),
)
