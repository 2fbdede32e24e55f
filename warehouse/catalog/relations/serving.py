"""The tables of serving runs, their figures, and the claims that may become runs."""

from dataclasses import replace

from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.relation import (
    FILE_ID,
    FLAGS,
    RUN_ID,
    SOURCE_ROW,
    Column,
    Relation,
    integer,
    real,
    text,
)
from perflake.warehouse.catalog.setup import SETUP_COLUMNS

SETUP = tuple(SETUP_COLUMNS.values())

_CLAIM_ID = text("claim_id", "The claim; joins serving.claims.")

RUNS = Relation(
    "serving.runs",
    "One row per serving run in each file, with its set-up. Its figures are in serving.metrics.",
    (
        replace(RUN_ID, description="Derived from the source and what it reports of the run."),
        SETUP[0],
        text("model_family", "The model, whoever quantised, tuned or spelled it."),
        real("model_size_b", "Its parameters, where its name gives them.", "billions"),
        *SETUP[1:],
        text("setup_id", "Equal exactly for repeats of one configuration and workload."),
        text(
            "series_id",
            "Equal for the runs of one set-up under any version or build of its engine.",
        ),
        Column("setup_from", "MAP(VARCHAR, VARCHAR)", "Where each field of the set-up came from."),
        text("tool", "The benchmark tool whose output it was read from."),
        text("workload", "Its token counts, rounded, and the conditions that change the work."),
        text(
            "metric_definition",
            "How its figures were taken: of whole requests, or of prefill and decode apart.",
            choices=("whole requests", "single phase", "unspecified"),
        ),
        text("comparability_key", "Only runs with one key are ranked together; NULL, with none."),
        text("not_comparable", "Why it has no comparability key."),
        real("weights_read_gb", "The weights that one token reads, where known.", "GB"),
        FLAGS,
        text("duplicate_of", "The run_id of the same run in another file."),
        Column("supplied", "VARCHAR[]", "The columns that the user supplied, and not the file."),
        text("reported_hardware", "The hardware as the source wrote it."),
        text("reported_framework", "The framework as the source wrote it."),
        text("reported_precision", "The precision as the source wrote it."),
        text("extra", "What the source reports beyond these columns, as a JSON object."),
        text("fingerprint", "Hash of the normalised run; equal for an exact copy."),
        replace(_CLAIM_ID, description="The accepted claim that it was made from, if any."),
        FILE_ID,
        SOURCE_ROW,
        integer("last_row", "The last of its lines, if it takes several."),
        Column(
            "other_rows",
            "BIGINT[]",
            "Further lines that it was read from, such as a report's shared set-up.",
        ),
    ),
    ("lineage.files",),
)

_FIGURE = (
    text("metric", "What was measured; see catalog.metrics.", required=True, choices=(*METRICS,)),
    text("stat", "mean, median, p95 and so on, of the value itself; NULL when not stated."),
    real("value", "The figure, in the metric's unit.", required=True, minimum=0),
)
_UNIT = text("unit", "The metric's unit.", required=True)
_REPORTED_VALUE = text("reported_value", "The figure as the source wrote it.")

RUN_METRICS = Relation(
    "serving.metrics",
    "One row per figure of a serving run.",
    (
        RUN_ID,
        *_FIGURE,
        _UNIT,
        integer("divided_by", "The GPU count that the source divided it by, where known."),
        text("reported_name", "The figure's name as the source wrote it."),
        _REPORTED_VALUE,
        FILE_ID,
        SOURCE_ROW,
    ),
    (RUNS.name,),
)

CLAIMS = Relation(
    "serving.claims",
    "Figures from prose or unclear tables. Only an accepted one becomes a run, as corrected.",
    (
        replace(_CLAIM_ID, description="Derived from the source and the quote."),
        *_FIGURE,
        _UNIT,
        text(
            "status",
            "The review's outcome. A duplicate only repeats a run, and waits for no review.",
            choices=("proposed", "accepted", "rejected", "duplicate"),
        ),
        text("duplicate_of", "The run_id of the run that a duplicate repeats."),
        text("quote", "The words it was read from, exactly as the file has them."),
        _REPORTED_VALUE,
        text("reason", "Why it needs a review."),
        text("setup", "The set-up that the text around it states, as JSON."),
        text("proposal", "The metric, stat, value and setup as they were read, as JSON."),
        FILE_ID,
        SOURCE_ROW,
        integer("source_column", "The 1-based character of that line at which the figure starts."),
    ),
    ("lineage.files",),
)

REVIEWS = Relation(
    "serving.reviews",
    "The decision on each reviewed claim. It stays when the claim's file changes or goes.",
    (
        _CLAIM_ID,
        text("status", "The decision.", choices=("accepted", "rejected")),
        *_FIGURE,
        text("setup", "The set-up that was accepted, as JSON."),
        text("note", "The reviewer's remark."),
        integer("decided_in", "The release that made the decision."),
    ),
)
