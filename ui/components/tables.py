"""A table on a page, with its download and the source of the selected row."""

import io
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from perflake.ui.components import download, names, source, text
from perflake.ui.components.arrangement import Arrangement
from perflake.warehouse.catalog import checks
from perflake.warehouse.exports import distinct, write_csv

MOST_ROWS = 1000

_NAMED: dict[str, Callable[[str], str]] = {
    "hardware": names.device,
    "model_family": names.model,
    "framework": names.framework,
    **dict.fromkeys(("op", "metric"), names.words),
    **dict.fromkeys(("check", "expectation"), names.check),
}
_SHARES = ("roofline_fraction", "share_of_rows", "share", "spread")
_ROW_PX, _WIDEST_PX = 30, 1000
_WRAPPED_ROW_PX, _WRAPPED_PX = 68, 280
_LETTER_PX, _HEADING_LETTER_PX = 6.1, 5.6
_ROWS_IN_VIEW = 10


def show(
    rows: pl.DataFrame,
    name: str,
    columns: Iterable[str] = (),
    selectable: bool = False,
    identity: str | None = None,
    order: str = "",
    as_is: bool = False,
    wrap: bool = False,
) -> dict[str, Any] | None:
    """Returns the selected row. A column that is empty throughout is left out.

    `identity` is the column that names a selected row in the URL. `order` says how the rows came
    sorted, as in "largest first". `as_is` keeps every row, name and value, for the result of a
    query. `wrap` gives long text three lines.
    """
    fields = [c for c in [*columns] or rows.columns if as_is or _has_values(rows[c])]
    shown = rows if as_is else _readable(rows.select(fields))
    headings = dict(zip(fields, shown.columns, strict=True))
    table = Arrangement(name, rows, shown, headings, identity, rows.height if as_is else MOST_ROWS)
    table.follow_visitor()
    has_source = {"file_id", "source_row"} <= {*rows.columns} and not selectable
    place, visible = table.selected(), table.shown.head(table.most)
    has_ticks = has_source or selectable
    ticked = [place] if place is not None and table.is_visible(place) else []
    row_px, widest = (_WRAPPED_ROW_PX, _WRAPPED_PX) if wrap else (_ROW_PX, _WIDEST_PX)
    style = _exact if as_is else partial(_format, widest=widest)
    st.dataframe(
        visible,
        hide_index=True,
        placeholder="–",
        row_height=row_px,
        height=row_px * min(shown.height, _ROWS_IN_VIEW - 4 * wrap) + 38,
        column_config={one.name: style(one, table.heading(one.name)) for one in visible},
        on_select="rerun",
        # A click on a heading selects its column, which is how the server learns of it.
        selection_mode=("single-column", "single-row") if has_ticks else "single-column",
        selection_default={"selection": {"rows": ticked}},
        key=table.key(),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        make = partial(as_csv, table.shown)
        download.button("Download CSV", make, f"{name}.csv", f"download_{name}", "text/csv")
        hints = (table.cut(order), has_source and "Tick a row to see its source.")
        if hint := " ".join(hint for hint in hints if hint):
            text.note(hint)
    selected = None if place is None else table.rows.row(place, named=True)
    if has_source:
        source.show(selected)
    return selected


def _has_values(column: pl.Series) -> bool:
    return bool(column.list.len().sum() if isinstance(column.dtype, pl.List) else column.count())


def as_csv(shown: pl.DataFrame) -> bytes:
    file = io.StringIO()
    write_csv(file, shown.columns, shown.iter_rows())
    return file.getvalue().encode("utf-8-sig")  # Excel needs the byte-order mark.


def with_advice(rows: pl.DataFrame, check: str = "check") -> pl.DataFrame:
    advice = [checks.described(name).advice for name in rows[check]]
    return rows.with_columns(advice=pl.Series(advice, dtype=pl.String))


def named(column: pl.Series) -> pl.Series:
    name = _NAMED[column.name]
    return column.replace({value: name(value) for value in column.drop_nulls().unique()})


def _readable(rows: pl.DataFrame) -> pl.DataFrame:
    def readable(column: pl.Series) -> pl.Series:
        label = names.column(column.name)
        if column.name in _SHARES:
            return (100 * column).alias(f"{label} (%)")
        if isinstance(column.dtype, pl.List):
            return column.cast(pl.List(pl.String)).list.join(", ").replace("", None).alias(label)
        if column.dtype == pl.Boolean:
            return column.replace_strict({True: "yes", False: "no"}, default=None).alias(label)
        return (named(column.cast(pl.String)) if column.name in _NAMED else column).alias(label)

    columns = list(map(readable, rows))
    return pl.DataFrame(dict(zip(distinct([c.name for c in columns]), columns, strict=True)))


def _format(column: pl.Series, label: str, widest: int) -> Any:
    """Streamlit would size a column by a sample of its rows, and cut the others off."""
    decimals, longest = _decimals(column), 5
    if column.dtype == pl.String:
        longest = max(column.str.len_chars().drop_nulls(), default=0)
    elif column.dtype.is_numeric():
        longest = max((len(f"{one:,.{decimals}f}") for one in column.drop_nulls()), default=0)
    width = min(widest, round(max(_LETTER_PX * longest, _HEADING_LETTER_PX * len(label))) + 22)
    if isinstance(column.dtype, pl.Datetime):
        return st.column_config.DatetimeColumn(
            label, format="D MMM YYYY, HH:mm", timezone="UTC", width=140
        )
    if column.dtype == pl.Date:
        return st.column_config.DateColumn(label, format="D MMM YYYY", width=max(width, 95))
    if not column.dtype.is_numeric():
        return st.column_config.Column(label, width=width)
    return st.column_config.NumberColumn(label, format=f"%,.{decimals}f", width=width)


def _decimals(column: pl.Series) -> int:
    """Enough to give its smallest value three significant digits."""
    if not column.dtype.is_float():
        return 0
    smallest = min(column.filter(column.is_finite() & (column != 0)).abs(), default=1)
    most = 2 if column.name.endswith("(%)") else 3 if (column < 0).any() else 5
    return min(most, max(0, 2 - math.floor(math.log10(smallest))))


def _exact(column: pl.Series, label: str) -> Any:
    """Every column needs a configuration, because Streamlit hides one for which it gets None."""
    if column.dtype == pl.Date:
        return st.column_config.DateColumn(label, format="YYYY-MM-DD")
    if column.dtype.is_float():  # The format "plain" would show 35.49 as 35.489999999999995.
        return st.column_config.NumberColumn(label, format="%.15g")
    return st.column_config.Column(label)
