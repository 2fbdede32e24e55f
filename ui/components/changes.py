"""What got slower or faster, in serving and in kernels, as tables and sentences."""

import polars as pl

from perflake.ui.components import names, release, tables, text, url
from perflake.ui.queries import trends
from perflake.ui.queries.runs import amount, figure_name
from perflake.ui.queries.trends import Changes, Row
from perflake.warehouse.analysis import figures
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.analysis.trends import wording

_ORDER = "the worst first"
_SLOWER = {"open": "Regression", "acknowledged": "Acknowledged", "reversed": "Reversed since"}
_COLUMNS = ("op", "hardware", "framework", "base_version", "framework_version", "dtype")


def of_serving(found: Changes) -> Row | None:
    """A line for each change, by its main figure. Returns the selected one."""
    lines = [
        {
            "verdict": (_SLOWER[row["status"]] if row["verdict"] == "slower" else "Faster")
            + " (trade-off)" * (row["change_id"] in found.trade_offs),
            "day": row["changed_on"],
            "figure": figure_name(row["metric"], row["stat"]),
            "change_pct": 100 * (row["ratio"] - 1),
            "versions": wording.versions(row),
            "setup": _setup(row),
            "change_id": row["change_id"],
            "before": row["value_before"],
            "after": row["value_after"],
            "unit": row["unit"],
        }
        for row, *_ in found.figures.values()
    ]
    rows = pl.DataFrame(lines, infer_schema_length=None)
    return tables.show(rows, "change", selectable=True, identity="change_id", order=_ORDER)


def serving_in_words(row: Row, found: Changes) -> str:
    other = found.trade_offs.get(row["change_id"])
    under = f", with version {named}" if (named := wording.versions(row)) else ""
    return (
        f"{_setup(row)} got {row['verdict']} on {row['changed_on']:%-d %b %Y}{under}. "
        + _step(row)
        + (f" It is a trade-off: on the same day, {_step(other)}" if other else "")
    )


def _step(row: Row) -> str:
    before, after = (amount(row[f"value_{side}"], row["unit"]) for side in ("before", "after"))
    return (
        f"{figure_name(row['metric'], row['stat'])} went from {before} to {after}: "
        f"{figures.size(row)}."
    )


def _setup(row: Row) -> str:
    parts = (
        f"{names.model(row['model_family'] or 'an unnamed model')} on "
        + names.machine(row, row["gpu_count"]),
        row["workload"],
        row["concurrency"] and f"concurrency {row['concurrency']}",
    )
    apart: str = row["setup"].removeprefix(figures.in_brief(row))
    return ", ".join(filter(None, parts)) + apart


def of_kernels() -> None:
    if (found := release.ask(trends.of_kernels)).is_empty():
        text.note("None. Each new framework version is compared with the one before it.")
        return
    columns = (*_COLUMNS, "median_ratio", "shapes", "warning")
    if row := tables.show(found, "regressions", columns, selectable=True, order=_ORDER):
        base, to = _targets(row)
        url.link("Compare", "Compare these shape by shape", op=row["op"], base=base, to=to)
    else:
        text.note("The ratio is the time over the earlier version's. Tick a row to look into it.")


def kernel_in_words(row: Row) -> str:
    what = " in ".join(filter(None, (names.words(row["op"]), row["dtype"])))
    doubt = " It was timed another way, so that may be the harness." * bool(row["warning"])
    return (
        f"{what} on {names.target(_targets(row)[1])} takes {row['median_ratio']:.2f}× as long as "
        f"in {row['base_version']}.{doubt}"
    )


def _targets(row: Row) -> list[Target]:
    versions = (row["base_version"], row["framework_version"])
    return [Target(row["hardware"], row["framework"], version) for version in versions]
