"""The tables of a release, besides those of kernels, serving runs, trends and sweeps."""

from dataclasses import replace

import polars as pl

from perflake.warehouse.catalog.relation import (
    DATASET_ID,
    FILE_ID,
    FRAMEWORK,
    FRAMEWORK_VERSION,
    HARDWARE,
    OP,
    RUN_ID,
    SOURCE,
    SOURCE_ROW,
    TIMING_METHOD,
    Column,
    Relation,
    boolean,
    integer,
    moment,
    real,
    text,
)
from perflake.warehouse.catalog.relations import prices, serving, sweeps, trends

_TARGET = (HARDWARE, FRAMEWORK, FRAMEWORK_VERSION)
_FROM_FILES = ("lineage.files",)

FILES = Relation(
    "lineage.files",
    "Every file behind this release. Its bytes are kept unchanged under raw/.",
    (
        replace(FILE_ID, description="Derived from the source, the name and the bytes."),
        SOURCE,
        text("name", "The file's name within its source."),
        text("origin", "Where it was first fetched from: a path, URL, commit or package release."),
        text("path", "Its path at the origin. Upstream's folders name hardware and framework."),
        text("sha256", "Hash of the bytes."),
        integer("size_bytes", "Size of the bytes.", unit="B"),
        text("licence", "The terms it came under; NULL when unknown."),
        text("credit", "Who made it; NULL when unknown."),
        text("format", "The reader that recognised it."),
        text("supplied", "Context that the user supplied for what the file leaves out, as JSON."),
        text("supplied_by", "Where each supplied value came from, as JSON."),
        text("overridden", "What the user put in place of the file's own set-up, as JSON."),
        text("mapped", "The fields that the user named its columns as, as JSON."),
        text("inferred", "What its path and the files beside it say, by origin, as JSON."),
        moment("fetched_at", "When these bytes were first fetched."),
        integer("rows_in", "Rows that the file holds: rows_loaded + rows_quarantined."),
        integer("rows_loaded", "Rows that passed validation."),
        integer("rows_quarantined", "Rows in quality.quarantine."),
        text("status", "Whether it counts.", choices=("current", "withdrawn", "retracted")),
        integer("added_in", "The release that first held it."),
        integer("withdrawn_in", "The release in which its source stopped having it."),
        Column("names_used", "VARCHAR[]", "The names that were looked up in the catalog for it."),
        text("recipe", "Hash of the versions, context and catalog entries that read it."),
    ),
)

_DATASET = (
    replace(DATASET_ID, description="Derived from source, op, target and stated timing method."),
    OP,
    *_TARGET,
    TIMING_METHOD,
    SOURCE,
    integer("row_count", "Rows, repeats included."),
    integer("flagged_rows", "Rows with at least one flag."),
    text("reported_hardware", "The device as the source wrote it."),
    text("reported_framework", "The framework as the source wrote it."),
    text("reported_version", "The version as the source wrote it."),
    text("fingerprint", "Hash of the op, the target and the normalised rows, in any order."),
    Column("measured_on", "DATE", "The last day on which its rows were timed; NULL when unknown."),
)

PIECES = Relation(
    "lineage.pieces",
    "Which file gives which dataset its rows: one row per file and dataset.",
    (
        *_DATASET,
        FILE_ID,
        text(
            "status",
            "Only current and withdrawn pieces are in the kernel tables.",
            choices=("current", "withdrawn", "duplicate", "retracted"),
        ),
        text("duplicate_of", "The dataset that already holds these same rows."),
        text("rows_hash", "Like the fingerprint, but without hardware, framework and version."),
        integer("shape_count", "Distinct shapes."),
        integer("error_rows", "Rows with an error-level flag."),
        real("median_latency_ms", "Median of the rows that are not zero.", "ms"),
        text("part", "The Parquet file, in the table's folder, that holds the rows."),
    ),
    _FROM_FILES,
)

COUNTS = pl.col("status").is_in(["current", "withdrawn"])
"""Whether a piece's rows are in the kernel tables."""

RETRACTIONS = Relation(
    "lineage.retractions",
    "What has been taken out of current answers, and why.",
    (
        text("id", "The dataset_id, file_id or run_id."),
        text("kind", "What the id names.", choices=("dataset", "file", "run")),
        text("subject", "What it is, in words."),
        text("reason", "The reason that was given."),
        integer("retracted_in", "The release that took it out."),
        Column("fingerprints", "VARCHAR[]", "Its content, which stays out under any other name."),
    ),
)

DATASETS = Relation(
    "kernels.datasets",
    "One op's table for one hardware, framework, version and timing method, from one source.",
    (
        *_DATASET,
        text(
            "status",
            "A withdrawn dataset is gone from its source; its rows stay queryable.",
            choices=("current", "withdrawn"),
        ),
    ),
    (PIECES.name,),
)

COMPARISONS = Relation(
    "kernels.comparisons",
    "Each framework version against the one before it, per op and dtype, as `compare` judges it.",
    (
        OP,
        HARDWARE,
        FRAMEWORK,
        text("base_version", "The version before."),
        replace(FRAMEWORK_VERSION, description="The version that is judged."),
        text("dtype", "The op's dtype columns, joined with /."),
        integer("shapes", "Shapes that both versions have."),
        real("median_ratio", "Median of the shapes' latency, over that of the version before."),
        real("ratio_low", "Lower end of the median's 95% confidence interval."),
        real("ratio_high", "Upper end of the median's 95% confidence interval."),
        text(
            "verdict", "A change under 5% is same.", choices=("faster", "slower", "same", "unclear")
        ),
        integer("only_base", "Shapes that only the version before has."),
        integer("only_to", "Shapes that only this version has."),
        text("warning", "Why the verdict may mislead, such as a change of timing method."),
        text("inputs", "Hash of the two versions' rows. A change repeats the comparison."),
    ),
    (DATASETS.name,),
)

REGRESSIONS = Relation(
    "kernels.regressions",
    "The comparisons whose verdict is slower.",
    tuple(
        replace(column, derives_from=(f"{COMPARISONS.name}.{column.name}",))
        for column in COMPARISONS.columns
    ),
    (COMPARISONS.name,),
)

_PROBLEM = (
    text("check", "The check's name. CHECK is an SQL keyword: quote it, or write f.check."),
    text(
        "severity",
        "Analyses leave out rows with an error.",
        choices=("error", "warning", "info"),
    ),
    text("explanation", "What is wrong, in words."),
)

FINDINGS = Relation(
    "quality.findings",
    "What is suspicious about loaded data. source_row is NULL when it is about more than a row.",
    (*_PROBLEM, DATASET_ID, RUN_ID, FILE_ID, SOURCE_ROW),
    _FROM_FILES,
)

QUARANTINE = Relation(
    "quality.quarantine",
    "Input rows that were invalid and were not loaded: one row each.",
    (
        *_PROBLEM,
        text("raw_row", "The row as the file has it."),
        FILE_ID,
        SOURCE_ROW,
        text("setup", "Of a serving run in which no request completed, as JSON."),
    ),
    _FROM_FILES,
)

TOO_FAST_CHECK = "faster_than_kernels"

TOO_FAST = Relation(
    "quality.faster_than_kernels",
    "The runs that the last backtest found far faster than their kernels. Each has a finding for "
    "as long as the run and those kernel tables stay as they were.",
    (
        RUN_ID,
        text("fingerprint", "Of the run; joins serving.runs."),
        Column("rests_on", "VARCHAR[]", "The fingerprints of the kernels.datasets that were used."),
        text("explanation", "The finding's words."),
    ),
)

HARDWARE_CATALOG = Relation(
    "catalog.hardware",
    "The devices in force for this release. Compute rates are dense. NULL means no source.",
    (
        replace(HARDWARE, description="Canonical device name."),
        text("label", "The name for people."),
        *(
            real(f"{peak}_tflops", f"Peak {peak} rate.", "TFLOP/s")
            for peak in ("bf16", "fp8", "fp4", "int8")
        ),
        real("memory_gb", "Its memory, less what the driver is known to keep back.", "GiB"),
        real("bandwidth_gb_s", "Peak memory bandwidth.", "GB/s"),
        real("cache_mb", "On-chip cache.", "MB"),
        real("link_gb_s", "Peak rate to peer GPUs, in one direction.", "GB/s"),
        integer("linked_gpus", "GPUs that reach each other at that rate. NULL is taken as 8."),
        real("network_gb_s", "One GPU's rate to any others, in one direction.", "GB/s"),
        real("tdp_w", "Power limit.", "W"),
        real("compute_headroom", "The highest credible compute peak, over the one listed."),
        real("bandwidth_headroom", "The highest credible bandwidth, over the one listed."),
        text("source", "Where the figures come from."),
        text("notes", "Where sources disagree."),
    ),
)

ALIASES = Relation(
    "catalog.aliases",
    "The spellings that map to each canonical name in this release.",
    (
        text("kind", "What is named.", choices=("hardware", "framework", "dtype", "model")),
        text("alias", "The spelling, in lower case, without brand, spaces or punctuation."),
        text("name", "The canonical name."),
    ),
)

METRIC_CATALOG = Relation(
    "catalog.metrics",
    "The vocabulary of serving metrics.",
    (
        text("metric", "The metric's name."),
        text("unit", "Its unit."),
        boolean("higher_is_better", "Which direction is better."),
        text("description", "What it measures."),
    ),
)

COLLECTIONS = Relation(
    "upstream.collections",
    "Upstream's record of how each kernel table was collected: one row per table.",
    (
        replace(OP, description="The kind of table; NULL for a note on the whole folder."),
        *_TARGET,
        text("status", "Upstream's word on whether the collection finished."),
        integer("stated_rows", "The rows that upstream says the table has."),
        text("collected_at", "When it was collected, as upstream wrote it."),
        text("image", "The container image it ran in."),
        text("collector_ref", "The revision of the collector."),
        text("details", "All that upstream records about the table and its runtime, as JSON."),
        FILE_ID,
        SOURCE_ROW,
    ),
    _FROM_FILES,
)

REUSE = Relation(
    "upstream.reuse",
    "Versions for which upstream reuses another version's table. perflake copies no such rows.",
    (
        replace(OP, description="The kind of table; NULL for a note on the whole folder."),
        *_TARGET,
        text("from_version", "The version that was really measured."),
        text("reason", "Upstream's reason."),
        FILE_ID,
        SOURCE_ROW,
    ),
    _FROM_FILES,
)

MODEL_CONFIGS = Relation(
    "upstream.model_configs",
    "Hugging Face model configurations. For a multimodal model, the sizes are the text model's.",
    (
        text("model", "The model's Hugging Face ID; NULL when the file does not tell."),
        text("kind", "Which of the model's files it is.", choices=("config", "quantization")),
        text("architecture", "The architecture class."),
        integer("num_hidden_layers", "Layers."),
        integer("hidden_size", "Features per token."),
        integer("num_attention_heads", "Query heads."),
        integer("num_key_value_heads", "Key and value heads."),
        integer("head_dim", "Features per head, where stated."),
        integer("intermediate_size", "Intermediate features of a dense MLP."),
        integer("moe_intermediate_size", "Intermediate features of an expert."),
        integer("num_experts", "Routed experts."),
        integer("num_experts_per_tok", "Experts chosen per token."),
        integer("vocab_size", "Tokens in the vocabulary."),
        text("config", "The whole file, as JSON."),
        FILE_ID,
        SOURCE_ROW,
    ),
    _FROM_FILES,
)

TABLES = {
    table.name: table
    for names in (vars(sweeps), vars(serving), vars(trends), vars(prices), dict(globals()))
    for table in names.values()
    if isinstance(table, Relation)
}
