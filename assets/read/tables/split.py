"""Lines into cells, for comma, semicolon, tab and Markdown tables."""

import csv
import re
from collections.abc import Iterator
from functools import cache

import polars as pl
from markdown_it import MarkdownIt

from perflake.warehouse.errors import BadFile

DELIMITERS = ("\t", "|", ";", ",")

_ROWS = pl.Schema({"source_row": pl.Int64(), "cells": pl.List(pl.String)})
_PIPE = re.compile(r"(?<!\\)\|")
_MARKUP = re.compile(r"[*`\[<\\&]|^_")


@cache
def _markdown() -> MarkdownIt:
    return MarkdownIt("commonmark")


def _plain(cell: str) -> str:
    """A Markdown cell's text, without emphasis or link targets. Struck-out text stays marked."""
    cell = cell.strip()
    if not _MARKUP.search(cell):
        return cell
    [inline] = _markdown().parseInline(cell)
    return "".join(
        " " if token.content.startswith("<br") else token.content
        for token in inline.children or ()
        if token.type in ("text", "code_inline") or token.content.startswith("<br")
    )


def _pipe_cells(line: str) -> list[str]:
    cells = _PIPE.split(line.strip().removeprefix("|"))
    return [_plain(cell) for cell in (cells if cells[-1] else cells[:-1])]


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == "|":
        return _pipe_cells(line)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def split_lines(lines: pl.Series, first: int, delimiter: str) -> pl.DataFrame:
    """`source_row` and `cells` of each record. `first` is the number of the first line."""
    if delimiter == "|":
        records = ((n, _pipe_cells(line)) for n, line in enumerate(lines, first) if "|" in line)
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
