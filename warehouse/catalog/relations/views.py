"""Relations that are not stored in a release: the journal, the lake's own facts, and views.

A view's query is the file of its name in warehouse/sql/.
"""

from dataclasses import replace

from perflake.warehouse.catalog.relation import (
    DAGSTER_RUN,
    DATASET_ID,
    FILE_ID,
    LOGGED_AT,
    OP,
    SOURCE,
    Column,
    Relation,
    boolean,
    integer,
    moment,
    real,
    text,
)
from perflake.warehouse.catalog.relations import tables
from perflake.warehouse.catalog.relations.estimates import (
    BACKTEST_LOG,
    BACKTESTS,
    PREDICTION_ERRORS,
    PREDICTION_LOG,
    PREDICTIONS,
)
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.serving_views import PARETO, POINTS, RESULTS, STANDINGS
from perflake.warehouse.catalog.relations.sweeps import MEASUREMENTS, PROVIDERS, SWEEP_ID

_RELEASE = integer("release", "The release's number.")
_ENTRY = (LOGGED_AT, DAGSTER_RUN)

RELEASES = Relation(
    "lineage.releases",
    "Every release up to this one.",
    (
        _RELEASE,
        moment("created_at", "When it was published."),
        text("message", "What it changed."),
        Column("tags", "VARCHAR[]", "Its names."),
        DAGSTER_RUN,
        boolean("expired", "Whether gc has ended its retention, so that it cannot be opened."),
    ),
)

EDGES = Relation(
    "lineage.edges",
    "Which relation derives from which.",
    (text("upstream", "The relation that is read."), text("downstream", "The one that is made.")),
)

LAKE = Relation(
    "lineage.lake",
    "One row that says what this database shows.",
    (
        replace(_RELEASE, description="The release that it shows; 0 before the first."),
        integer("format", "The lake's format version."),
        text("stamp", "The state it was built from. perflake rebuilds it when that changes."),
    ),
)

FETCHES = Relation(
    "journal.fetches",
    "Every attempt to fetch a source, whether or not it led to a release.",
    (
        *_ENTRY,
        SOURCE,
        boolean("success", "Whether the source could be fetched."),
        integer("files", "Files that it had."),
        text("revision", "The commit or package version, where the source has one."),
        text("error", "Why it failed."),
        boolean("scheduled", "Whether a schedule started the fetch."),
    ),
)

REFUSALS = Relation(
    "journal.refusals",
    "Every file that an ingest refused, and why.",
    (
        *_ENTRY,
        SOURCE,
        text("name", "The file's name within its source."),
        text("sha256", "Hash of its bytes, if they could be read."),
        text("reason", "Why it was refused."),
    ),
)

EXPECTATION_LOG = Relation(
    "journal.expectations",
    "The result of each expectation on each candidate release.",
    (
        *_ENTRY,
        text("expectation", "The expectation's name, which is also that of its asset check."),
        boolean("success", "Whether it held."),
        boolean("blocking", "Whether a failure rejects the candidate."),
        integer("checked", "Files, datasets or relations that it looked at."),
        integer("unexpected", "How many of those failed it."),
        text("explanation", "What failed, in words."),
        boolean("accepted", "Whether the candidate as a whole was accepted."),
        integer("published_as", "The release that the candidate became, where that was recorded."),
    ),
)


EXPECTATIONS = Relation(
    "quality.expectations",
    "Great Expectations' verdicts on every candidate release, rejected ones included.",
    (
        replace(_RELEASE, description="The release that the candidate became; NULL if none."),
        *EXPECTATION_LOG.copied(*EXPECTATION_LOG.schema.names()[:-1]),
    ),
    (EXPECTATION_LOG.name, RELEASES.name),
)

CHECK_LOG = Relation(
    "journal.checks",
    "Each time that a source failed a check, or passed one that it had failed.",
    (
        *_ENTRY,
        SOURCE,
        text("check", "The asset check's name. CHECK is an SQL keyword: quote it."),
        Column("relations", "VARCHAR[]", "The tables that the failure concerns."),
        text("explanation", "What failed, in words."),
        boolean("blocking", "Whether it keeps something of the source out of the lake."),
        boolean("can_be_forced", "Whether a person may publish the source all the same."),
        boolean("mended", "Whether this entry ends the failure that it repeats."),
    ),
)

FAILING_CHECKS = Relation(
    "quality.failing_checks",
    "The checks that sources fail now. Like the journal, it is no part of a release.",
    CHECK_LOG.copied(*CHECK_LOG.schema.names()[:-1]),
    (CHECK_LOG.name,),
)

SUMMARY = Relation(
    "quality.summary",
    "Findings counted per dataset, or per file for serving runs, and check.",
    (
        *tables.DATASETS.copied("dataset_id", "op", "hardware", "framework", "framework_version"),
        replace(*tables.FILES.copied("name"), name="file_name"),
        *tables.FINDINGS.copied("check", "severity"),
        integer("findings", "How many findings."),
        real("share_of_rows", "Findings on single rows, over the rows of the dataset or file."),
        text("example", "The explanation of the first one."),
    ),
    (tables.FINDINGS.name, tables.DATASETS.name, tables.FILES.name),
)

CAUSES = Relation(
    "quality.causes",
    "Findings grouped by what causes them, across files and datasets: a row for each thing to "
    "look into.",
    (
        *tables.FINDINGS.copied("check", "severity"),
        text("cause", "The name or field that the findings are about; NULL if the check says all."),
        integer("findings", "How many findings."),
        integer("files", "Files that have one."),
        integer("datasets", "Kernel datasets that have one."),
        integer("runs", "Serving runs that they concern."),
        text("example", "The explanation of the first one."),
        replace(*tables.FILES.copied("name"), name="file_name"),
        *tables.FINDINGS.copied("file_id", "source_row"),
    ),
    (tables.FINDINGS.name, tables.FILES.name, RUNS.name),
)

SWEEP_DIED = "Its process died. The counts are those that it last reported."
"""The note of a sweep that ended without saying so."""

SWEEP_LOG = Relation(
    "journal.sweeps",
    "Each sweep's progress, as it was reported.",
    (
        *_ENTRY,
        replace(SWEEP_ID, description="When the sweep began, and a hash of what it measures."),
        OP,
        text("runner", "The runner's name."),
        text("device", "The kind of device.", choices=("cuda", "cpu")),
        text("plan", "How its shapes were chosen."),
        text(
            "status",
            "complete only when every shape has a timing.",
            choices=("running", "partial", "complete"),
        ),
        integer("planned", "Shapes in the plan."),
        integer("measured", "Shapes with a timing."),
        integer("skipped", "Shapes that were declined, or are too big."),
        integer("failed", "Shapes that hung, crashed or gave a wrong output."),
        integer("pending", "Shapes that have not been tried."),
        real("seconds", "How long this attempt had run.", "s"),
        real("budget_s", "The attempt's time budget.", "s"),
        boolean("automatic", "Whether the sensor started it."),
        text("note", "Why it stopped early."),
        text("provider", "Whose kernels it ran: a name, or a file's name and hash."),
        text("missing", "How many shapes have no timing, with the reasons and an example of each."),
    ),
)

_SWEPT_TARGET = text("target", "hardware/framework/version, as `compare` takes it.")

SWEEP_DATASETS = Relation(
    "sweeps.datasets",
    "Which sweep gave which dataset its rows. Sweeps of one op and target append to one dataset.",
    (
        SWEEP_ID,
        replace(DAGSTER_RUN, description="The run of its last attempt; journal.sweeps has all."),
        replace(DATASET_ID, description="The dataset; joins kernels.datasets."),
        OP,
        _SWEPT_TARGET,
        integer("row_count", "The rows that this sweep gave it."),
        text("provider_file_id", "The provider file in lineage.files; NULL for torch."),
        replace(FILE_ID, description="The sweep's results in lineage.files."),
    ),
    (tables.PIECES.name, MEASUREMENTS.name, PROVIDERS.name, SWEEP_LOG.name),
)

SWEEP_STATUS = Relation(
    "sweeps.status",
    "The last word on each sweep.",
    (
        *SWEEP_LOG.copied(*SWEEP_LOG.schema.names()),
        replace(DATASET_ID, description="Where its rows are. sweeps.datasets lists any others."),
        _SWEPT_TARGET,
    ),
    (SWEEP_LOG.name, SWEEP_DATASETS.name),
)

JOURNAL = (FETCHES, REFUSALS, EXPECTATION_LOG, CHECK_LOG, SWEEP_LOG, BACKTEST_LOG, PREDICTION_LOG)
ESTIMATES = (BACKTESTS, PREDICTIONS, PREDICTION_ERRORS)
SERVING = (RESULTS, STANDINGS, POINTS, PARETO)
SWEEPS = (SWEEP_DATASETS, SWEEP_STATUS)
VIEWS = (*SERVING, SUMMARY, CAUSES, EXPECTATIONS, FAILING_CHECKS, *SWEEPS, *ESTIMATES)
