"""Rows of serving.changes as a person reads them: in order, by change, and in words."""

from typing import Any

import polars as pl

from perflake.warehouse.analysis import figures
from perflake.warehouse.analysis.figures import FIGURES
from perflake.warehouse.analysis.trends.changes import IS_REGRESSION
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted

Row = dict[str, Any]


def described(snapshot: Snapshot, found: pl.DataFrame) -> pl.DataFrame:
    """Rows of serving.changes with their `setup`: regressions first, then the newest and largest.

    Within one change, the most telling figure comes first.
    """
    found = found.join(FIGURES["metric", "stat", "figure"], on=("metric", "stat"), nulls_equal=True)
    size = pl.col("ratio").log().abs().sort_by("figure").first().over("change_id")
    ordered = found.sort(
        ~IS_REGRESSION.any().over("change_id"),
        -pl.col("changed_on").cast(pl.Int32),
        -size,
        "change_id",
        ~IS_REGRESSION,
        "figure",
    ).drop("figure")
    return ordered.with_columns(setup=_setups(snapshot, ordered))


def _setups(snapshot: Snapshot, rows: pl.DataFrame) -> pl.Series:
    if rows.is_empty():  # Most releases have no change, and a lake's runs may be many.
        return pl.Series([], dtype=pl.String)
    one_each = rows.unique("series_id")["run_id_after"]
    runs = snapshot.scan(RUNS).filter(is_among("run_id", one_each)).collect(engine="streaming")
    words = dict(zip(runs["series_id"], figures.setups(runs.to_dicts()), strict=True))
    return pl.Series([words[one] for one in rows["series_id"]], dtype=pl.String)


def by_change(found: pl.DataFrame) -> list[list[Row]]:
    """The rows of each change_id, in the order of `described`."""
    grouped: dict[str, list[Row]] = {}
    for row in found.iter_rows(named=True):
        grouped.setdefault(row["change_id"], []).append(row)
    return list(grouped.values())


def trade_offs(changes: list[list[Row]]) -> dict[str, Row]:
    """For a change_id, the main figure that went the other way on its day and in its series."""
    firsts = {(row["series_id"], row["changed_on"], row["verdict"]): row for row, *_ in changes}
    return {
        row["change_id"]: other
        for (series, day, verdict), row in firsts.items()
        if (other := firsts.get((series, day, "faster" if verdict == "slower" else "slower")))
    }


def versions(row: Row) -> str | None:
    before, after = (row[f"version_{side}"] or "unknown" for side in ("before", "after"))
    return row["version_after"] if before == after else f"{before} to {after}"


def in_words(rows: list[Row]) -> str:
    """One change as a sentence."""
    first, more = rows[0], len(rows) - 1
    under = f", version {named}" if (named := versions(first)) else ""
    others = f", and {counted(more, 'other figure')}" if more else ""
    return (
        f"{first['setup']} got {first['verdict']} on {first['changed_on']}{under}: "
        f"{figures.name(first)} {figures.size(first)}{others}. Its id is {first['change_id']}. "
        f"{first['note'] or ''}"
    ).strip()
