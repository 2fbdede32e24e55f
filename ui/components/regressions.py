"""The kernels that got slower with a new version of their framework."""

from typing import Any

from perflake.ui.components import names, release, tables, text, url
from perflake.ui.queries import trends
from perflake.warehouse.analysis.targets import Target

_COLUMNS = ("op", "hardware", "framework", "base_version", "framework_version", "dtype")


def show() -> None:
    if (found := release.ask(trends.of_kernels)).is_empty():
        text.note("None. Each new framework version is compared with the one before it.")
        return
    columns = (*_COLUMNS, "median_ratio", "shapes", "warning")
    if row := tables.show(found, "regressions", columns, selectable=True, order="the worst first"):
        base, to = _targets(row)
        url.link("Compare", "Compare these shape by shape", op=row["op"], base=base, to=to)
    else:
        text.note("The ratio is the time over the earlier version's. Tick a row to look into it.")


def in_words(row: dict[str, Any]) -> str:
    what = " in ".join(filter(None, (names.words(row["op"]), row["dtype"])))
    doubt = " It was timed another way, so that may be the harness." * bool(row["warning"])
    return (
        f"{what} on {names.target(_targets(row)[1])} takes {row['median_ratio']:.2f}× as long as "
        f"in {row['base_version']}.{doubt}"
    )


def _targets(row: dict[str, Any]) -> list[Target]:
    versions = (row["base_version"], row["framework_version"])
    return [Target(row["hardware"], row["framework"], version) for version in versions]
