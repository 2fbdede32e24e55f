"""How good the estimates are. They are no measurements, and so stand in the journal."""

from perflake.warehouse.catalog.relation import (
    DAGSTER_RUN,
    DATASET_ID,
    FRAMEWORK,
    FRAMEWORK_VERSION,
    HARDWARE,
    LOGGED_AT,
    OP,
    Relation,
    integer,
    real,
    text,
)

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
