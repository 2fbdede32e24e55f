"""Printing. Data goes to stdout and messages to stderr; a source's text stays text in both."""

import io
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, TextIO

from perflake.pipelines.cli import markdown
from perflake.warehouse.exports import distinct, plain, write_csv

if TYPE_CHECKING:
    import polars as pl

MOST_TABLE_ROWS = 1000

# DuckDB's EXPLAIN draws its plan on many lines of one cell.
_QUERY_PLAN = ["explain_key", "explain_value"]
# All control codes but the tab, the separators of lines, and the marks that turn text around.
_CONTROL = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"
)


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"

    @property
    def is_for_people(self) -> bool:
        return self in (Format.TABLE, Format.MARKDOWN)


def harmless(text: str) -> str:
    """One line, with escapes in place of the characters that would steer a terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def tell(message: str = "") -> None:
    """A line break at either end is the message's own, and one inside it may be a source's.

    Only an error has several lines. They are indented, so that none passes for another message.
    """
    before, words, after = message.partition(message.strip("\n") or "\n")
    lines = words.split("\n") if words.startswith("Error:") else [words.strip("\n")]
    print(before + "\n  ".join(map(harmless, lines)) + after, file=sys.stderr)


class _CsvTerminal(io.StringIO):
    """A CSV writer hands over one whole row at a time."""

    def write(self, row: str, /) -> int:
        return sys.stdout.write(harmless(row.removesuffix("\n")) + "\n")


def rounded(row: Mapping[str, Any]) -> dict[str, Any]:
    """Estimates for a table, which are not worth more digits than these."""

    def short(value: float) -> float:
        return round(value) if abs(value) >= 100 else float(f"{value:.3g}")

    return {key: short(value) if isinstance(value, float) else value for key, value in row.items()}


def print_records(
    records: Sequence[Mapping[str, Any]],
    format: Format,
    columns: Sequence[str] = (),
    null: str | None = None,
) -> None:
    """`null` is what a table shows for NULL, where that word would only be noise."""
    names = list(columns or dict.fromkeys(name for record in records for name in record))
    blank = null if format.is_for_people else None
    rows = (
        [blank if (value := record.get(name)) is None else value for name in names]
        for record in records
    )
    print_rows(names, rows, format)


def print_frame(rows: "pl.DataFrame", format: Format) -> None:
    print_rows(rows.columns, rows.iter_rows(), format)


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], format: Format) -> None:
    if format == Format.CSV:
        write_csv(_CsvTerminal() if sys.stdout.isatty() else sys.stdout, columns, rows)
    elif format == Format.JSON:
        names, separator = distinct(columns), "\n"
        print("[", end="")
        for row in rows:
            record = dict(zip(names, map(plain, row), strict=True))
            print(separator + json.dumps(record), end="")
            separator = ",\n"
        print("\n]")
    elif format == Format.MARKDOWN:
        cells = ([shown(value) for value in row] for row in rows)
        print(*markdown.table([harmless(name) for name in columns], cells), sep="\n")
    elif list(columns) == _QUERY_PLAN:
        print("\n".join(harmless(line) for _, plan in rows for line in str(plan).split("\n")))
    else:
        first = list(islice(rows, MOST_TABLE_ROWS + 1))
        print_table(columns, first[:MOST_TABLE_ROWS], sys.stdout)
        if len(first) > MOST_TABLE_ROWS:
            tell(
                f"Only the first {MOST_TABLE_ROWS:,} rows are shown. --format csv prints them all."
            )


def print_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], file: TextIO) -> None:
    """No value is ever cut short. On a terminal, long text wraps; elsewhere a row is one line."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    columns = [harmless(name) for name in columns]
    cells = [[shown(value) for value in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    narrowest = 0
    for index, name in enumerate(columns):
        is_number = any(isinstance(row[index], int | float | Decimal) for row in rows)
        words = [word for row in ([name], *([r[index]] for r in cells)) for word in row[0].split()]
        longest_word = max(map(len, words), default=1)
        longest = max(len(name), *(len(row[index]) for row in cells), 0)
        width = max(longest_word, min(longest, 30))
        narrowest += width + 2
        justify: Literal["right", "left"] = "right" if is_number else "left"
        table.add_column(Text(name), justify=justify, min_width=width, overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(file=file)
    console.width = max(console.width, narrowest) if file.isatty() else 1_000_000
    with console.capture() as captured:
        console.print(table, crop=False)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), file=file)


def shown(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, float) and math.isfinite(value):
        # Six significant digits, but a whole part is never rounded or written with an exponent.
        digits = max(6, len(str(int(abs(value)))) + 1)
        return f"{value:.{digits}g}"
    if isinstance(value, datetime) and value.tzinfo:
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    if isinstance(value, Mapping):
        # Polars has no maps, and gives one as a list of such entries.
        pairs = [(*value.values(),)] if [*value] == ["key", "value"] else value.items()
        return ", ".join(f"{shown(key)}={shown(item)}" for key, item in pairs)
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    return harmless(str(value))
