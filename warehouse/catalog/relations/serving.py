"""The tables of serving runs, their figures, and the claims that may become runs."""

from dataclasses import replace

from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.relation import (
    FILE_ID,
    FLAGS,
    FRAMEWORK,
    FRAMEWORK_VERSION,
    HARDWARE,
    RUN_ID,
    SOURCE_ROW,
    Column,
    Relation,
    boolean,
    integer,
    real,
    text,
)

SETUP = (
    text("model", "The model as the source names it."),
    HARDWARE,
    integer("gpu_count", "Devices that served it.", minimum=1),
    FRAMEWORK,
    FRAMEWORK_VERSION,
    text("precision", "Canonical number format of the weights."),
    text("speculation", "The speculative decoding in use; NULL when none is stated."),
    integer("tensor_parallel", "Devices that each layer is split over.", minimum=1),
    boolean("disaggregated", "Whether prefill and decode ran on separate devices."),
    integer("input_tokens", "Prompt tokens per request, on average.", minimum=0),
    integer("output_tokens", "Generated tokens per request, on average.", minimum=0),
    integer("context_tokens", "A context length not said to be the prompt's.", minimum=0),
    integer("concurrency", "Requests in flight, at most.", minimum=1),
    real("request_rate", "The rate at which requests were sent, if limited.", "req/s", minimum=0),
    integer("requests", "Requests that completed.", minimum=0),
    text("scenario", "A named workload that token counts do not describe, such as MLPerf's."),
    text("warmth", "Whether the server was warmed up.", choices=("first_run", "warm")),
    text("prompt_cache", "Whether the prompt was seen before.", choices=("fresh", "cached")),
    text("deployment", "Whose hardware served it.", choices=("local", "hosted")),
    text("variant", "What sets this run apart from others of the same set-up."),
    Column("caveats", "VARCHAR[]", "Limits that the source puts on its figures."),
    Column("measured_on", "DATE", "The date that the source gives."),
)

_CLAIM_ID = text("claim_id", "The claim; joins serving.claims.")

RUNS = Relation(
    "serving.runs",
    "One row per serving run in each file, with its set-up. Its figures are in serving.metrics.",
    (
        replace(RUN_ID, description="Derived from the source and what it reports of the run."),
        SETUP[0],
        text("model_family", "The model, whoever quantised, tuned or spelled it."),
        *SETUP[1:],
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
        text("status", "The review's outcome.", choices=("proposed", "accepted", "rejected")),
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
