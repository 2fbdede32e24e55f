"""The tables and headings that a page has as HTML."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from perflake.assets.read.text.page import Block, Grid, Page, Span, Title

_WIDEST_SPAN = 100


def find(page: Page) -> list[tuple[int, int, Block]]:
    """Each block comes with its start and its end in the page."""
    parser = _Html(page)
    if re.search(r"(?i)<(table|h[1-6])\b", page.raw):
        parser.feed(page.raw)
        parser.close()
        parser.handle_endtag("table")
    return parser.found


@dataclass
class _Cell:
    start: int
    is_header: bool
    columns: int
    rows: int
    end: int | None = None


@dataclass
class _OpenTable:
    start: int
    rows: list[list[_Cell]] = field(default_factory=list)
    caption: _Cell | None = None


class _Html(HTMLParser):
    """Of tables inside tables, as in an old page's layout, it finds the innermost."""

    def __init__(self, page: Page) -> None:
        super().__init__()
        self.found: list[tuple[int, int, Block]] = []
        self._page = page
        self._table: _OpenTable | None = None
        self._cell: _Cell | None = None
        self._title: int | None = None

    @property
    def _here(self) -> int:
        line, column = self.getpos()
        return self._page.line_starts[line - 1] + column

    def _close_cell(self) -> None:
        if self._cell:
            self._cell.end, self._cell = self._here, None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("table", "caption", "tr", "td", "th"):
            self._close_cell()
        if tag == "table":
            self._table = _OpenTable(self._here)
        elif self._table is None:
            self._title = self._here if re.fullmatch("h[1-6]", tag) else self._title
        elif tag == "caption":
            self._cell = self._table.caption = _Cell(self._here, False, 1, 1)
        elif tag == "tr":
            self._table.rows.append([])
        elif tag in ("td", "th"):
            spans = (
                re.match(r"[1-9]\d{0,5}", dict(attrs).get(key) or "")
                for key in ("colspan", "rowspan")
            )
            columns, rows = (min(int(found[0]), _WIDEST_SPAN) if found else 1 for found in spans)
            self._cell = _Cell(self._here, tag == "th", columns, rows)
            self._table.rows = self._table.rows or [[]]
            self._table.rows[-1].append(self._cell)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("table", "caption", "tr", "td", "th"):
            self._close_cell()
        if tag == "table" and (table := self._table):
            self._table = self._title = None
            if rows := self._spread_out([row for row in table.rows if row]):
                caption = self._span(table.caption) if table.caption else None
                self.found.append((table.start, self._here, Grid(rows, caption)))
        elif re.fullmatch("h[1-6]", tag) and self._title is not None and not self._table:
            title = Title(int(tag[1]), self._page.span(self._title, self._here))
            self.found.append((self._title, self._here, title))
            self._title = None

    def _span(self, cell: _Cell) -> Span:
        return self._page.span(cell.start, cell.end or cell.start)

    def _spread_out(self, rows: list[list[_Cell]]) -> list[list[Span]]:
        """A merged cell is in each of its places, and the rows of a header are joined."""
        places: list[dict[int, Span]] = [{} for _ in rows]
        for index, row in enumerate(rows):
            column = 0
            for cell in row:
                while column in places[index]:
                    column += 1
                for taken in places[index : index + cell.rows]:
                    taken |= dict.fromkeys(range(column, column + cell.columns), self._span(cell))
        grid = [[row[column] for column in sorted(row)] for row in places]
        depth = next((n for n, row in enumerate(rows) if not all(c.is_header for c in row)), 1)
        depth = max(depth, 1, *(cell.rows for row in rows[:1] for cell in row))
        header = [
            Span(
                cells[-1].start,
                cells[-1].end,
                " ".join(dict.fromkeys(c.text for c in cells)).strip(),
            )
            for cells in zip(*grid[:depth], strict=False)
        ]
        return [header, *grid[depth:]] if grid else []
