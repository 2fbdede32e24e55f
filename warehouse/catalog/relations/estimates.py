"""How good the estimates are. They are no measurements, and so stand in the journal."""

from perflake.warehouse.catalog.relation import (
    DAGSTER_RUN,
    DATASET_ID,
    FRAMEWORK,
    FRAMEWORK_VERSION,
    HARDWARE,
    LOGGED_AT,
    OP,
    RUN_ID,
    Relation,
    boolean,
    integer,
    real,
    text,
)
from perflake.warehouse.catalog.relations.serving import RUNS

BACKTEST_LOG = Relation(
    "journal.backtests",
    "Every backtest of a kernel estimator.",
    (
        *(LOGGED_AT, DAGSTER_RUN, DATASET_ID, OP, HARDWARE, FRAMEWORK, FRAMEWORK_VERSION),
        text("gap", "What was hidden: scattered holes, unseen values of a size, or the far end."),
        integer("shapes", "Hidden shapes that were scored."),
        real("median_error_pct", "Median absolute error.", "%"),
        real("mean_error_pct", "Mean absolute error.", "%"),
        real("p95_error_pct", "The absolute error that 95% stay under.", "%"),
        real("coverage_pct", "Hidden shapes that fell inside their 90% interval.", "%"),
        text("fingerprint", "Of the dataset's rows; joins lineage.pieces."),
        text("model", "Hash of the timings and the code that the model was fitted from."),
    ),
)

BACKTESTS = Relation(
    "estimates.backtests",
    "How far to trust estimates from each dataset of this release: a row for each kind of gap.",
    BACKTEST_LOG.copied(*BACKTEST_LOG.schema.names()[2:-2], "logged_at"),
    (BACKTEST_LOG.name, "lineage.pieces"),
)

_PREDICTED = (
    real("predicted_ttft_ms", "An estimate from kernel tables.", "ms"),
    real("predicted_tpot_ms", "An estimate from kernel tables.", "ms"),
    real("step_kernels_ms", "The estimated kernel time of one decode step, and no more.", "ms"),
    real("roofline_share", "How much of that was priced by roofline, for lack of a table."),
    boolean("is_moe", "Whether the model has experts."),
)

PREDICTION_LOG = Relation(
    "journal.predictions",
    "Every prediction for a serving run.",
    (
        *(LOGGED_AT, DAGSTER_RUN, RUN_ID, *_PREDICTED),
        text("fingerprint", "Of the run; joins serving.runs."),
        integer("release", "The release whose tables it was made from."),
    ),
)

PREDICTIONS = Relation(
    "estimates.serving",
    "Predicted beside measured, for each serving run that says enough about itself and has no "
    "error-level flag. A run that states no precision is taken as bf16.",
    (
        *RUNS.copied("run_id", "model_family", "hardware", "gpu_count", "framework", "precision"),
        *RUNS.copied("concurrency", "input_tokens", "output_tokens"),
        *_PREDICTED,
        *(
            real(f"measured_{name}_ms", "Its mean, or else what it reports.", "ms")
            for name in ("ttft", "tpot")
        ),
        *(
            real(f"{name}_error_pct", "Positive where the estimate is slower.", "%")
            for name in ("ttft", "tpot")
        ),
        *RUNS.copied("file_id", "source_row"),
    ),
    (PREDICTION_LOG.name, "serving.results"),
)

PREDICTION_ERRORS = Relation(
    "estimates.serving_errors",
    "The error of predictions by model, device and framework.",
    (
        *PREDICTIONS.copied("model_family", "hardware", "framework", "is_moe"),
        integer("runs", "Runs that were predicted."),
        *(
            real(f"{name}_median_error_pct", "Median absolute error.", "%")
            for name in ("ttft", "tpot")
        ),
    ),
    (PREDICTIONS.name,),
)
