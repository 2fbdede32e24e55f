"""The order of a table's rows, and which of them is selected.

The server sorts a table, and not the browser. So the order is in the URL, it holds for the
download, and a long table is cut only after it has been sorted.
"""

from dataclasses import dataclass

import polars as pl
import streamlit as st

from perflake.ui.components import text, url
from perflake.warehouse import ids


@dataclass
class Arrangement:
    """The URL has the order as `NAME_by`, and the selected row as `NAME`."""

    name: str
    rows: pl.DataFrame
    shown: pl.DataFrame
    headings: dict[str, str]
    """For each column of the rows that is shown, its name in `shown`."""
    identity: str | None
    most: int
    """The rows that the page shows."""
    sorted_by: tuple[str, bool] | None = None
    """A heading, and whether the largest come first."""

    def follow_visitor(self) -> None:
        """Sort as the URL says, and then take in a click on a heading or a row."""
        self._sort()
        if not (state := st.session_state.get(self.key())):
            return
        if ticked := state["selection"]["rows"]:
            url.write(self.name, self._name_of(ticked[0]))
        elif self.is_visible(self._place()):
            url.write(self.name, None)
        for field, heading in self.headings.items():
            if heading in state["selection"]["columns"]:
                url.write(f"{self.name}_by", "-" * (self.sorted_by == (heading, False)) + field)
                self._sort()

    def _sort(self) -> None:
        word = url.read(f"{self.name}_by") or ""
        is_falling = word not in self.headings
        if heading := self.headings.get(word.removeprefix("-") if is_falling else word):
            by = pl.arg_sort_by(
                heading, descending=is_falling, nulls_last=True, maintain_order=True
            )
            order = self.shown.select(by).to_series()
            self.rows, self.shown = self.rows[order], self.shown[order]
            self.sorted_by = heading, is_falling

    def key(self) -> str:
        """It follows the rows, so that a selection never passes to another row."""
        visible = self.shown.head(self.most)
        hashes = visible.hash_rows().to_list() if visible.width else []
        return f"table_{self.name}_{ids.digest(hashes, self.sorted_by, url.visit())}"

    def selected(self) -> int | None:
        if (place := self._place()) is None and (asked := url.read(self.name)):
            if self.identity and url.is_exact():
                text.warning(f"The link names {asked[:100]}, which is not in this table.")
            url.write(self.name, None)
        return place

    def _place(self) -> int | None:
        if not (asked := url.read(self.name)):
            return None
        if self.identity:
            return self.rows[self.identity].index_of(asked)
        places = range(min(self.rows.height, self.most))
        return next((place for place in places if self._name_of(place) == asked), None)

    def _name_of(self, place: int) -> str:
        return (
            self.rows[self.identity][place] if self.identity else ids.digest(self.rows.row(place))
        )

    def is_visible(self, place: int | None) -> bool:
        return place is not None and place < self.most

    def heading(self, name: str) -> str:
        arrows = {(name, False): " ↑", (name, True): " ↓"}
        return name + (arrows.get(self.sorted_by, "") if self.sorted_by else "")

    def cut(self, order: str) -> str | None:
        if self.rows.height <= self.most:
            return None
        how = f"by {self.heading(self.sorted_by[0])}" if self.sorted_by else order
        return (
            f"The first {self.most:,} of {self.rows.height:,} rows{f', {how}' * bool(how)}. "
            "A click on a heading sorts them all, and the download has them all."
        )
