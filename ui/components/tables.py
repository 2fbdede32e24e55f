"""A table on a page, with its download and the source of the selected row."""

import io
import math
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl
import streamlit as st

from perflake.ui.components import names, source, text
from perflake.ui.queries import MOST_ROWS
from perflake.warehouse import ids
from perflake.warehouse.exports import distinct, write_csv

_NAMED: dict[str, Callable[[str], str]] = {
    "hardware": names.device,
    "model_family": names.model,
    "framework": names.framework,
    **dict.fromkeys(("op", "check", "expectation", "metric"), names.words),
}
_SHARES = ("roofline_fraction", "share_of_rows", "share", "spread")
_ROW_PX, _WIDEST_PX = 30, 1000
_WRAPPED_ROW_PX, _WRAPPED_PX = 68, 300
_LETTER_PX, _HEADING_LETTER_PX = 6.1, 5.6
_ROWS_IN_VIEW = 10


def show(
    rows: pl.DataFrame,
    name: str,
    columns: Iterable[str] = (),
    selectable: bool = False,
    as_is: bool = False,
    wrap: bool = False,
) -> dict[str, Any] | None:
    """Returns the selected row. A column that is empty throughout is left out.

    `as_is` keeps the names and values of the warehouse, for the result of a query. `wrap` gives
    long text three lines.
    """
    is_long = not as_is and rows.height >= MOST_ROWS
    rows = rows.head(MOST_ROWS) if is_long else rows
    shown = rows if as_is else _readable(rows.select([*columns] or rows.columns))
    has_source = {"file_id", "source_row"} <= {*rows.columns} and not selectable
    row_px, widest = (_WRAPPED_ROW_PX, _WRAPPED_PX) if wrap else (_ROW_PX, _WIDEST_PX)
    event = st.dataframe(
        shown,
        hide_index=True,
        placeholder="–",
        row_height=row_px,
        height=row_px * min(shown.height, _ROWS_IN_VIEW - 4 * wrap) + 38,
        column_config={
            column.name: _exact(column) if as_is else _format(column, widest) for column in shown
        },
        on_select="rerun" if has_source or selectable else "ignore",
        selection_mode="single-row",
        # The key follows the rows, so that a selection never passes to another row.
        key=f"table_{name}_{ids.digest(rows.hash_rows().to_list() if rows.width else [])}",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "Download CSV",
            as_csv(shown),
            f"{name}.csv",
            "text/csv",
            key=f"download_{name}",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )
        hints = (
            is_long and f"The first {MOST_ROWS:,} rows; the SQL page has all.",
            has_source and "Tick a row to see its source.",
        )
        if hint := " ".join(hint for hint in hints if hint):
            text.note(hint)
    picked = event["selection"]["rows"] if isinstance(event, dict) else []
    selected = rows.row(picked[0], named=True) if picked else None
    if has_source:
        source.show(selected)
    return selected


def as_csv(shown: pl.DataFrame) -> bytes:
    file = io.StringIO()
    write_csv(file, shown.columns, shown.iter_rows())
    return file.getvalue().encode("utf-8-sig")  # Excel needs the byte-order mark.


def named(column: pl.Series) -> pl.Series:
    name = _NAMED[column.name]
    return column.replace({value: name(value) for value in column.drop_nulls().unique()})


def _readable(rows: pl.DataFrame) -> pl.DataFrame:
    def readable(column: pl.Series) -> pl.Series:
        label = names.column(column.name)
        if column.name in _SHARES:
            return (100 * column).alias(f"{label} (%)")
        if isinstance(column.dtype, pl.List):
            return column.list.join(", ").replace("", None).alias(label)
        if column.dtype == pl.Boolean:
            return column.replace_strict({True: "yes", False: "no"}, default=None).alias(label)
        return (named(column.cast(pl.String)) if column.name in _NAMED else column).alias(label)

    columns = [column for column in map(readable, rows) if column.count()]
    return pl.DataFrame(dict(zip(distinct([c.name for c in columns]), columns, strict=True)))


def _format(column: pl.Series, widest: int) -> Any:
    """Streamlit would size a column by a sample of its rows, and cut the others off."""
    is_text = column.dtype == pl.String
    longest = max(column.str.len_chars().drop_nulls(), default=0) if is_text else 5
    width = min(
        widest, round(max(_LETTER_PX * longest, _HEADING_LETTER_PX * len(column.name))) + 22
    )
    if isinstance(column.dtype, pl.Datetime):
        return st.column_config.DatetimeColumn(
            format="D MMM YYYY, HH:mm", timezone="UTC", width=140
        )
    if not column.dtype.is_numeric():
        return st.column_config.Column(width=width)
    decimals = 0
    if column.dtype.is_float():  # Its smallest value gets three significant digits.
        smallest = min(column.filter(column.is_finite() & (column != 0)).abs(), default=1)
        most = 2 if column.name.endswith("(%)") else 3 if (column < 0).any() else 5
        decimals = min(most, max(0, 2 - math.floor(math.log10(smallest))))
    return st.column_config.NumberColumn(format=f"%,.{decimals}f", width=width)


def _exact(column: pl.Series) -> Any:
    """Every column needs a configuration, because Streamlit hides one for which it gets None."""
    if column.dtype.is_float():  # The format "plain" would show 35.49 as 35.489999999999995.
        return st.column_config.NumberColumn(format="%.15g")
    return st.column_config.Column()
