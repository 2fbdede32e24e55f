"""What each check means to a person, and what to do about it. docs/quality.md has the rules."""

from typing import NamedTuple


class Check(NamedTuple):
    title: str
    advice: str


_LEFT_OUT = "Analyses leave errors out."
_LABELS = f"Check the device and dtype that the file names, or time it again. {_LEFT_OUT}"
_REMEASURE = "Time it again before you rely on it. The Sweeps page prepares that."
_ALIAS = "If it is another spelling of a known name, add an alias to perflake.toml."
_MEND_ROW = "Mend the line in the file, and ingest it again."
_OVERRIDE = "If the set-up is wrong, correct it with perflake ingest --override."
_FOLDER = "The rows are filed under their folder's label. Check that this is the right one."
_VERIFY = "Run perflake verify. If it finds nothing, this is a fault of perflake."
_FORCE = "Check the source. If the change is right, ingest it again with --force."
_NOTHING = "Nothing needs doing."

_OF_KERNELS = {
    "faster_than_peak": Check("Faster than the device can compute", _LABELS),
    "faster_than_memory": Check("Faster than the device's memory", _LABELS),
    "faster_than_link": Check("Faster than the link between GPUs", _LABELS),
    "zero_latency": Check("A latency of zero", f"Time the shape again if you need it. {_LEFT_OUT}"),
    "spike": Check("Far slower than its neighbours", _REMEASURE),
    "repeats_disagree": Check("Repeats disagree", f"Their median is used. {_REMEASURE}"),
    "files_disagree": Check("Two files disagree", "Retract the file that is wrong, if one is."),
    "wrong_result": Check("The kernel gave a wrong result", f"Mend the kernel. {_LEFT_OUT}"),
    "throttled": Check(
        "The GPU was throttled", "Check its cooling and power cap, and sweep again."
    ),
    "grid_hole": Check("A size is missing from the grid", "Fill it with a sweep, or estimate it."),
    "version_lost_shapes": Check(
        "A version lacks shapes of the one before", "Comparisons cover only the shapes of both."
    ),
    "revision_lost_shapes": Check(
        "A revision lost shapes", "Check that the file is whole. An earlier release still has them."
    ),
    "hardware_mismatch": Check("A row names another device than its folder", _FOLDER),
    "version_mismatch": Check("Rows name another version than their folder", _FOLDER),
    "framework_mismatch": Check("Rows name another framework than their folder", _FOLDER),
    "same_rows_other_label": Check(
        "One table under several labels", "Do not take a comparison of these as evidence."
    ),
    "incomplete_collection": Check("Its publisher calls the table partial", "Expect gaps in it."),
    "inferred_label": Check(
        "A label is inferred from the path or a README", "If it is wrong, ingest with --set."
    ),
}
_OF_RUNS = {
    "failed_requests": Check(
        "Some requests failed",
        "Its latencies are of the others only. Find the cause and run again.",
    ),
    "invalid_run": Check("Its tool calls the run invalid", f"Run it again. {_LEFT_OUT}"),
    "probably_estimated": Check("Probably an estimate", f"Do not cite it as measured. {_LEFT_OUT}"),
    "doubted_by_source": Check("Its publisher doubts it", "Read its origin before you rely on it."),
    "summary_of_runs": Check("A summary of other runs", "Ingest the reports of its stages."),
    "setup_conflict": Check("Two statements of the set-up disagree", _OVERRIDE),
    "contradicts_concurrency": Check("Its figures contradict its concurrency", _OVERRIDE),
    "contradicts_tokens": Check("Its throughput contradicts its token counts", _OVERRIDE),
    "out_of_order": Check("Its latencies are out of order", f"Check their units. {_LEFT_OUT}"),
    "speed_beyond_memory": Check(
        "Faster than memory can deliver the weights",
        f"It may speculate without saying so, or be a sum of streams. {_OVERRIDE}",
    ),
    "faster_than_kernels": Check(
        "Faster than its kernels allow", f"It may speculate without saying so. {_OVERRIDE}"
    ),
    "unknown_gpu_count": Check(
        "The GPU count is unknown", "It cannot be costed. For your own file, use --set gpu_count=N."
    ),
    "incomplete_block": Check("Part of a tool's output is missing", "Ingest the whole output."),
    "too_many_claims": Check("Too many figures in prose", "Put them in a table or a YAML report."),
    "approximate": Check("A count is only approximate", "Allow for that when you compare."),
}
_OF_FILES = {
    "unknown_hardware": Check(
        "An unknown device", "Add the device, or an alias, to perflake.toml, so that it is checked."
    ),
    "unknown_dtype": Check("An unknown number format", _ALIAS),
    "unknown_framework": Check("An unknown framework", _ALIAS),
    "unknown_column": Check("An unknown column", f"It is kept as it is. {_NOTHING}"),
    "unknown_kind": Check("An unknown kind of kernel table", "No physical check applies."),
    "count_mismatch": Check("The title's count is wrong", "Check that the page was saved whole."),
    "possibly_truncated": Check("The file may be cut short", "Check its last line."),
    "supplied_value_ignored": Check("--set contradicts the file", f"The file won. {_OVERRIDE}"),
    "guessed_provider": Check(
        "A price list's cloud is unknown", "Name its folder after the cloud."
    ),
    "no_unit": Check("A column of times has no unit", "Put one in its heading, or use --map."),
    "ambiguous_date": Check("A date can be read in two ways", "Write it as YYYY-MM-DD."),
}
_OF_QUARANTINE = {
    "malformed_row": Check("A row could not be read", _MEND_ROW),
    "malformed_run": Check("A run could not be read", _MEND_ROW),
    "missing_value": Check("A required value is missing", _MEND_ROW),
    "out_of_range": Check("A value is out of range", _MEND_ROW),
    "wrong_type": Check("A value is of the wrong kind", _MEND_ROW),
    "no_figures": Check("A run has no figures", "If it has some, name their columns with --map."),
    "failed_run": Check("The run measured nothing", "Find why it failed, and run it again."),
    "unconfirmed_run": Check("A leaderboard's table and list disagree", "Paste the whole page."),
    "summary_row": Check("A row of totals", f"It is no run. {_NOTHING}"),
    "not_a_serving_run": Check("Not a measured run of a language model", _NOTHING),
}
_OF_RELEASES = {
    "fetched": Check("The source can be fetched", "Check its address, and ingest it again."),
    "files_readable": Check("Its files can be read", "Mend or remove the file, and ingest again."),
    "rows_accounted_for": Check("Every row is loaded or quarantined", _VERIFY),
    "rows_stored": Check("Every loaded row is stored", _VERIFY),
    "references_resolve": Check("Every id refers to something", _VERIFY),
    "ids_unique": Check("No id stands twice", _VERIFY),
    "no_sudden_loss": Check("No source loses half of its rows", _FORCE),
    "no_change_of_unit": Check("No dataset changes its unit", _FORCE),
    "datasets_keep_their_shapes": Check("Datasets keep their shapes", "Check that it is whole."),
    "latencies_plausible": Check("Latencies are plausible", "Check the unit of the latencies."),
    "few_errors": Check("Few rows of a dataset have errors", "Read the dataset's findings."),
    "few_quarantined": Check("Few rows of a file are quarantined", "Read its quarantined rows."),
}

CHECKS = _OF_KERNELS | _OF_RUNS | _OF_FILES | _OF_QUARANTINE | _OF_RELEASES

NO_RUNS = ("summary_row", "not_a_serving_run")
"""A row that these quarantine is no fault of its file."""


def described(name: str) -> Check:
    """An earlier release may name a check that is gone."""
    return CHECKS.get(name) or Check(name.replace("_", " ").capitalize(), "See its explanation.")
