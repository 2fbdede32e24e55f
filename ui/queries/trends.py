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
    trade_offs: dict[str, Row]


def models(snapshot: Snapshot) -> list[str]:
    query = "select distinct model_family from serving.runs where measured_on is not null"
    return sorted(snapshot.frame(query)["model_family"].drop_nulls())


def changes(snapshot: Snapshot, model: str | None = None, own: bool = False) -> Changes:
    selection = Selection({"model": model} if model else {}, snapshot.catalog)
    found = answer.trend(snapshot, selection, own=own)
    if found.is_empty:
        return Changes(found.why_nothing(), [], {}, {})
    grouped = wording.by_change(found.changes)
    traded = wording.trade_offs(grouped)
    ordered = sorted(grouped, key=lambda rows: _harm(rows[0], traded), reverse=True)
    by_id = {rows[0]["change_id"]: rows for rows in ordered}
    return Changes(found.headline(), list(found.notes()), by_id, traded)


def is_regression(row: Row) -> bool:
    return (row["verdict"], row["status"]) == ("slower", "open")


def _harm(row: Row, trade_offs: dict[str, Row]) -> tuple[bool, bool, float]:
    """Whether it is an open regression, one that bought nothing, and how much it slowed things."""
    is_open = is_regression(row)
    is_loss = is_open and row["change_id"] not in trade_offs
    return is_open, is_loss, row["ratio"] ** METRICS[row["metric"]].worse


def evidence(
    snapshot: Snapshot, change: tuple[tuple[str, Any], ...]
) -> tuple[pl.DataFrame, str | None]:
    """For the items of a row of serving.changes: its series' days, and what its kernels say."""
    return series.daily(snapshot, dict(change)), Attribution(snapshot).of(dict(change))


def of_kernels(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.frame(
        "from kernels.regressions order by median_ratio desc, op, hardware, dtype"
    )
