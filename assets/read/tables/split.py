"""Lines into cells, for comma, semicolon, tab and Markdown tables."""

import csv
from collections.abc import Iterator

import polars as pl

from perflake.assets.read.text import markdown
from perflake.warehouse.errors import BadFile

DELIMITERS = ("\t", "|", ";", ",")

_ROWS = pl.Schema({"source_row": pl.Int64(), "cells": pl.List(pl.String)})


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == "|":
        return markdown.cells(line)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def split_lines(lines: pl.Series, first: int, delimiter: str) -> pl.DataFrame:
    """The `source_row` and `cells` of each record. `first` is the number of the first line."""
    if delimiter == "|":
        records = ((n, markdown.cells(line)) for n, line in enumerate(lines, first) if "|" in line)
    elif lines.str.contains('"', literal=True).any():
        records = (record for record in _quoted_records(lines, first, delimiter))
    else:
        numbers = pl.int_range(first, first + len(lines), eager=True)
        return pl.DataFrame({"source_row": numbers, "cells": lines.str.split(delimiter)})
    return pl.DataFrame(list(records), schema=_ROWS, orient="row")


def _quoted_records(
    lines: pl.Series, first: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    # An open quote would swallow the rest of the file without an error, but for this last line.
    end = "\x1e"
    reader = csv.reader(
        (f"{line}\n" for line in (*lines, end)), delimiter=delimiter, skipinitialspace=True
    )
    start = first
    try:
        for cells in reader:
            if cells == [end]:
                return
            if cells and cells[-1].endswith(f"{end}\n"):
                break
            yield start, cells
            start = first + reader.line_num
    except csv.Error:
        pass
    raise BadFile("a quote opens here and never closes; the file may be truncated.", start)
