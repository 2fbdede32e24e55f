"""Serving changes, the worst first, and what each was found in."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.ui.queries.runs import amount, figure_name
from perflake.warehouse.analysis import figures
from perflake.warehouse.analysis.selection import Selection
from perflake.warehouse.analysis.trends import answer, series, wording
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.models.serving.attribution import Attribution
from perflake.warehouse.snapshot import Snapshot

Row = dict[str, Any]

_VERDICTS = {"open": "Regression", "acknowledged": "Acknowledged", "reversed": "Reversed since"}


@dataclass(frozen=True)
class Changes:
    headline: str
    notes: list[str]
    listed: pl.DataFrame
    """A row for each change, as its most telling figure shows it."""
    figures: dict[str, list[Row]]
    """The rows of serving.changes by change_id, the most telling first."""


def models(snapshot: Snapshot) -> list[str]:
    query = "select distinct model_family from serving.runs where measured_on is not null"
    return sorted(snapshot.frame(query)["model_family"].drop_nulls())


def changes(snapshot: Snapshot, model: str | None = None, own: bool = False) -> Changes:
    selection = Selection({"model": model} if model else {}, snapshot.catalog)
    found = answer.trend(snapshot, selection, own=own)
    if found.is_empty:
        return Changes(found.why_nothing(), [], pl.DataFrame(), {})
    ordered = sorted(
        wording.by_change(found.changes), key=lambda rows: _harm(rows[0]), reverse=True
    )
    listed = pl.DataFrame([_line(rows[0]) for rows in ordered], infer_schema_length=None)
    by_id = {rows[0]["change_id"]: rows for rows in ordered}
    return Changes(found.headline(), list(found.notes()), listed, by_id)


def _harm(row: Row) -> tuple[bool, float]:
    """Whether it is an open regression, and how many times as long things take since."""
    is_regression = (row["verdict"], row["status"]) == ("slower", "open")
    return is_regression, row["ratio"] ** METRICS[row["metric"]].worse


def _line(row: Row) -> Row:
    return {
        "verdict": _VERDICTS[row["status"]] if row["verdict"] == "slower" else "Faster",
        "day": row["changed_on"],
        "figure": figure_name(row["metric"], row["stat"]),
        "change_pct": 100 * (row["ratio"] - 1),
        "versions": wording.versions(row),
        "setup": row["setup"],
        "change_id": row["change_id"],
    }


def in_words(row: Row) -> str:
    before, after = (amount(row[f"value_{side}"], row["unit"]) for side in ("before", "after"))
    under = f", version {named}" if (named := wording.versions(row)) else ""
    return (
        f"{row['setup']} got {row['verdict']} on {row['changed_on']:%-d %b %Y}{under}. "
        f"{figure_name(row['metric'], row['stat'])} went from {before} to {after}: "
        f"{figures.size(row)}."
    )


def evidence(
    snapshot: Snapshot, change: tuple[tuple[str, Any], ...]
) -> tuple[pl.DataFrame, str | None]:
    """For the items of a row of serving.changes: its series' days, and what its kernels say."""
    return series.daily(snapshot, dict(change)), Attribution(snapshot).of(dict(change))


def of_kernels(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame(
        "from kernels.regressions order by median_ratio desc, op, hardware, dtype"
    )
