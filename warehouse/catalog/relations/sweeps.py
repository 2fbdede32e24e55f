"""What a release knows of sweeps. Their timings are rows of the kernel tables like any other."""

from dataclasses import replace

from perflake.warehouse.catalog.relation import (
    FILE_ID,
    OP,
    SOURCE_ROW,
    TIMING_METHOD,
    Relation,
    integer,
    moment,
    real,
    text,
)

SWEEP_ID = text("sweep_id", "The sweep; joins sweeps.status.")
_ATTEMPT = (
    SWEEP_ID,
    OP,
    text("shape", "The shape, as JSON."),
    text("device", "The device, as its driver names it."),
    text("host", "The machine that it is in."),
    moment("at", "When it was tried."),
)
_PLACE = (FILE_ID, SOURCE_ROW)
_FROM_FILES = ("lineage.files",)

MEASUREMENTS = Relation(
    "sweeps.measurements",
    "How each swept row was measured. Joins the kernel tables on file_id and source_row.",
    (
        *_ATTEMPT,
        real("latency_ms", "The median of the samples.", "ms"),
        text("samples_ms", "Every sample, as a JSON list. Each is the mean of calls_per_sample."),
        real("spread", "The samples' standard deviation, over their mean."),
        text("stopped_by", "Why sampling stopped: quiet, settled, time_limit or sample_limit."),
        integer("calls_per_sample", "Kernel calls in one sample."),
        integer("weight_copies", "Copies of the weights that the calls took turns on."),
        real("output_error", "The output's relative error against the reference."),
        TIMING_METHOD,
        integer("cpu_threads", "torch's thread count."),
        text("driver", "The GPU driver's version."),
        real("sm_clock_mhz", "Median clock of the multiprocessors while sampling.", "MHz"),
        real("max_sm_clock_mhz", "Their highest clock.", "MHz"),
        real("memory_clock_mhz", "Median memory clock while sampling.", "MHz"),
        real("power_w", "Median power draw. NVML averages over a second, so it lags.", "W"),
        text("throttle_reasons", "What the driver said held the clock down, comma-separated."),
        text("provider_sha256", "Hash of the provider file; joins sweeps.providers on sha256."),
        text("environment", "Library versions, the seed and the device's id, as JSON."),
        *_PLACE,
    ),
    _FROM_FILES,
)

PROVIDERS = Relation(
    "sweeps.providers",
    "The provider files that sweeps have run. Their bytes are kept like those of any other file.",
    (
        text("framework", "The file's stem, which its results carry as their framework."),
        text("sha256", "Hash of the bytes. Its start is the default version of its results."),
        *_PLACE,
    ),
    _FROM_FILES,
)

UNMEASURED = Relation(
    "sweeps.unmeasured",
    "Attempts that gave no timing. A failed shape is tried again when its sweep is rerun.",
    (
        *_ATTEMPT,
        text("status", "Declined or too big, or else broken.", choices=("skipped", "failed")),
        text("reason", "Why."),
        *_PLACE,
    ),
    _FROM_FILES,
)

EVIDENCE = Relation(
    "sweeps.evidence",
    "New measurements beside the findings that caused them. The original rows stay as they are.",
    (
        text("cause_id", "The finding, by its check, dataset and shape."),
        text("check", "The finding's check. CHECK is an SQL keyword: quote it, or write e.check."),
        text("role", "How the shape relates to it.", choices=("flagged", "neighbour", "gap")),
        *_ATTEMPT,
        text("framework", "The framework that measured it again."),
        real("latency_ms", "The new timing.", "ms"),
        real("original_ms", "The original timing; NULL for a gap.", "ms"),
        *(
            text(f"original_{name}", f"The {name} of the original.")
            for name in ("dataset_id", "hardware", "framework", "framework_version")
        ),
        replace(FILE_ID, name="finding_file_id", description="The finding's file_id."),
        replace(SOURCE_ROW, name="finding_source_row", description="The finding's source_row."),
        *_PLACE,
    ),
    _FROM_FILES,
)
