"""Serving changes, the worst first, and what each was found in."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.warehouse.analysis.selection import Selection
from perflake.warehouse.analysis.trends import answer, series, wording
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.models.serving.attribution import Attribution
from perflake.warehouse.snapshot import Snapshot

Row = dict[str, Any]


@dataclass(frozen=True)
class Changes:
    headline: str
    notes: list[str]
    figures: dict[str, list[Row]]
    """The rows of serving.changes by change_id: the worst change, and its main figure, first."""


def models(snapshot: Snapshot) -> list[str]:
    query = "select distinct model_family from serving.runs where measured_on is not null"
    return sorted(snapshot.frame(query)["model_family"].drop_nulls())


def changes(snapshot: Snapshot, model: str | None = None, own: bool = False) -> Changes:
    selection = Selection({"model": model} if model else {}, snapshot.catalog)
    found = answer.trend(snapshot, selection, own=own)
    if found.is_empty:
        return Changes(found.why_nothing(), [], {})
    ordered = sorted(
        wording.by_change(found.changes), key=lambda rows: _harm(rows[0]), reverse=True
    )
    by_id = {rows[0]["change_id"]: rows for rows in ordered}
    return Changes(found.headline(), list(found.notes()), by_id)


def is_regression(row: Row) -> bool:
    return (row["verdict"], row["status"]) == ("slower", "open")


def _harm(row: Row) -> tuple[bool, float]:
    """Whether it is an open regression, and how many times as long things take since."""
    return is_regression(row), row["ratio"] ** METRICS[row["metric"]].worse


def evidence(
    snapshot: Snapshot, change: tuple[tuple[str, Any], ...]
) -> tuple[pl.DataFrame, str | None]:
    """For the items of a row of serving.changes: its series' days, and what its kernels say."""
    return series.daily(snapshot, dict(change)), Attribution(snapshot).of(dict(change))


def of_kernels(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame(
        "from kernels.regressions order by median_ratio desc, op, hardware, dtype"
    )
