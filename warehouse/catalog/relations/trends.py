"""The tables that follow serving runs over time."""

from dataclasses import replace

from perflake.warehouse.catalog.relation import Column, Relation, boolean, integer, real, text
from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS


def _day(name: str, description: str) -> Column:
    return Column(name, "DATE", description, derives_from=(f"{RUNS.name}.measured_on",))


def _figure(name: str, description: str) -> Column:
    return real(name, description, derives_from=(f"{RUN_METRICS.name}.value",))


def _of_run(name: str, description: str, column: str) -> Column:
    return text(name, description, derives_from=(f"{RUNS.name}.{column}",))


IN_BRIEF = (
    "model_family",
    "hardware",
    "gpu_count",
    "framework",
    "precision",
    "workload",
    "concurrency",
)
"""The columns of serving.runs that these tables repeat, so that they can be read on their own."""

_SERIES_ID = _of_run("series_id", "The series; joins serving.runs.", "series_id")
_CHANGE_ID = text("change_id", "Equal for the figures of a series that moved one way on one day.")
_CHANGED_ON = _day("changed_on", "The first day that was measured at the new level.")
_FIGURE = RUN_METRICS.copied("metric", "stat")
_RATIO = _figure("ratio", "value_after / value_before. A throughput is slower below 1.")
_IS_OWN = boolean("is_own", "Whether its newest run is from a source that credits nobody.")

SERIES = Relation(
    "serving.series",
    "Each set-up that has dated runs, under all versions of its framework.",
    (
        _SERIES_ID,
        *RUNS.copied(*IN_BRIEF),
        _IS_OWN,
        integer("days", "Days on which it was measured."),
        _day("first_day", "The first of them."),
        _day("last_day", "The last of them."),
        _of_run("last_run_id", "A run of that day.", "run_id"),
        integer("figures", "Its figures that have enough days to show a change."),
        integer("slow_days", "Its last days that are far slower, and as yet too few for a change."),
        text("slow_figure", "The most telling figure that shows them, such as median tpot."),
        _figure("slow_ratio", "Its last day's value, over its level."),
        text("inputs", "Hash of its runs and of the method. A change follows the series anew."),
    ),
    (RUNS.name, RUN_METRICS.name),
)

CANDIDATES = Relation(
    "serving.candidate_changes",
    "The steps that noise does not explain if their series is taken alone. serving.changes has "
    "those that also stand out among all series.",
    (
        _CHANGE_ID,
        _CHANGED_ON,
        *RUNS.copied(*IN_BRIEF),
        *_FIGURE,
        _RATIO,
        _figure("ratio_low", "Lower end of the ratio's 95% confidence interval."),
        _figure("ratio_high", "Upper end of the ratio's 95% confidence interval."),
        text("verdict", "Which way it went.", choices=("faster", "slower")),
        _figure("value_before", "The level since the figure's last change, as a geometric mean."),
        _figure("value_after", "The level until its next one."),
        *RUN_METRICS.copied("unit"),
        _of_run("version_before", "The framework's version on day_before.", "framework_version"),
        _of_run("version_after", "The framework's version on changed_on.", "framework_version"),
        _day("day_before", "The last day that was measured at the old level."),
        _day("earliest_day", "Further runs may move changed_on back as far as this."),
        _day("latest_day", "Further runs may move changed_on forward as far as this."),
        real("p_value", "The chance of such a step by noise, on any day and figure of the series."),
        text("note", "What else changed on that day: a commit, a driver, the benchmark tool."),
        boolean("is_older_version", "Whether its version was still run beside a newer one."),
        _IS_OWN,
        _SERIES_ID,
        _of_run("setup_id", "The set-up on changed_on; joins serving.runs.", "setup_id"),
        _of_run("run_id_before", "A run of day_before.", "run_id"),
        _of_run("run_id_after", "A run of changed_on.", "run_id"),
    ),
    (SERIES.name,),
)

_REASON = text("reason", "The reason that it was acknowledged with.")

ACKNOWLEDGEMENTS = Relation(
    "serving.acknowledgements",
    "The changes that someone has accepted, as they were then: one row for each figure.",
    (
        *(
            replace(column, derives_from=())
            for column in (_CHANGE_ID, _SERIES_ID, _CHANGED_ON, *_FIGURE, _RATIO)
        ),
        CANDIDATES["verdict"],
        _REASON,
        integer("decided_in", "The release that made the decision."),
    ),
)

CHANGES = Relation(
    "serving.changes",
    "Where a series got faster or slower: one row for each figure and step.",
    (
        *CANDIDATES.copied(*CANDIDATES.schema),
        text(
            "status",
            "A reversed change has been undone by a later one. Only an open one fails a gate.",
            choices=("open", "acknowledged", "reversed"),
        ),
        *ACKNOWLEDGEMENTS.copied("reason"),
        text(
            "acknowledged_as",
            "Its change_id in serving.acknowledgements, which stays if changed_on moves.",
            derives_from=(f"{ACKNOWLEDGEMENTS.name}.change_id",),
        ),
    ),
    (CANDIDATES.name, ACKNOWLEDGEMENTS.name),
)
