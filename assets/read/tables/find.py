"""Finding a reader's tables in a file, among titles, notes, empty rows and repeated headers."""

import re
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

import polars as pl

from perflake.assets.read.tables.column_map import column_map
from perflake.assets.read.tables.split import DELIMITERS, split_line, split_lines
from perflake.assets.read.tables.table import MISSING, Heading, Table
from perflake.assets.read.text import markdown
from perflake.assets.read.text.mentions import mentioned
from perflake.assets.read.text.vocabulary import unit_at_end
from perflake.validations.problems import NO_PROBLEMS, invalid
from perflake.warehouse.catalog.metrics import UNITS
from perflake.warehouse.errors import BadFile
from perflake.warehouse.labels import LABEL, distinct, relabelled
from perflake.warehouse.storage.content import MAX_COLUMNS, Content, Parquet, Text

NUMERIC_CELL = r'(?:^|[,;\t|])[\s"]*[-+]?\d[\d.]*[\s"]*(?:[,;\t|]|$)'
_MARKDOWN_RULE = f"^{markdown.RULE}$"
_LONGEST_HEADER = 100 * MAX_COLUMNS
# Only this many distinct lines are tried as headers, which keeps a large log quick.
_MOST_CANDIDATES = 2000
_LINES_TO_A_ROW = 8


@dataclass(frozen=True)
class Header:
    """How a reader knows its own header."""

    mentions: str
    """A pattern that the line must hold, in any letter case. It spares `accepts` most lines."""
    accepts: Callable[[Sequence[Heading]], bool]
    is_handmade: bool = False
    """Whether people write such tables by hand, and so use its words in sentences too.

    A header then needs a row below it. A dash is told from a blank, and a first column of words
    counts even without a heading. One with bars is left to the reader of documents.
    """


def find_tables(content: Content, header: Header) -> list[Table]:
    """One table for each run of rows under the same header."""
    if isinstance(content, Parquet):
        headings = [Heading.of(name).under(column_map(content)) for name in content.frame.columns]
        return [_from_parquet(content.frame, headings)] if header.accepts(headings) else []

    if not (starts := _header_lines(content, header)):
        return []
    # The same header again, as in a printout or in joined files, continues its table.
    firsts = [
        n
        for n, before in zip(starts, [0, *starts], strict=False)
        if starts[n] != starts.get(before)
    ]
    ends = [*(number - 1 for number in firsts[1:]), content.height]
    return [
        _from_text(content, starts, first, end, header.is_handmade)
        for first, end in zip(firsts, ends, strict=False)
    ]


def headerless(content: Text, names: Sequence[str]) -> Table:
    """A comma-separated file whose columns are known only by their order."""
    rows = split_lines(content.lines, 1, ",")
    return _tabulate(content, rows, [Heading.of(name) for name in names], None, ",")


def _header_lines(text: Text, header: Header) -> dict[int, tuple[str, list[Heading]]]:
    columns = column_map(text)
    mentions = "|".join([header.mentions, *columns.patterns])
    if not re.search(mentions, text.text, re.IGNORECASE):
        return {}
    line = pl.col("line")
    candidates = (
        text.lines.to_frame("line")
        .with_row_index("number", offset=1)
        .filter(line.str.contains(f"(?i){mentions}"))
        .filter(line.str.len_bytes() < _LONGEST_HEADER, ~line.str.contains(NUMERIC_CELL))
    )
    accepted = {}
    for candidate in candidates["line"].unique(maintain_order=True).head(_MOST_CANDIDATES):
        present = [delimiter for delimiter in DELIMITERS if delimiter in candidate]
        if header.is_handmade and candidate.count("|") > 1:
            continue
        if "`" in candidate and "|" not in present:  # A sentence that lists a table's columns.
            continue
        for delimiter in sorted(present, key=candidate.count, reverse=True):
            headings = [
                Heading.of(cell).under(columns) for cell in split_line(candidate, delimiter)
            ]
            if len(headings) > 1 and header.accepts(headings):
                accepted[candidate] = (delimiter, headings)
                break
    starts = {number: accepted[line] for number, line in candidates.iter_rows() if line in accepted}
    if header.is_handmade:
        rowed = {text.lines[n - 1] for n in starts if _has_a_row(text, n, starts[n][0])}
        return {
            number: start for number, start in starts.items() if text.lines[number - 1] in rowed
        }
    return starts


def _has_a_row(text: Text, line: int, delimiter: str) -> bool:
    """A header at the very end counts, as it is that of a file that was cut short."""
    below = [one for one in text.lines[line : line + _LINES_TO_A_ROW] if one.strip()]
    fewest = text.lines[line - 1].rstrip(f"{delimiter} ").count(delimiter) / 2
    rows = (
        one for one in below if one.count(delimiter) >= fewest and len(one.split()) < 50 * fewest
    )
    return len(below) < 2 or any(re.search(rf"(?:^|[{delimiter}])\W*\d", row) for row in rows)


def _from_parquet(frame: pl.DataFrame, headings: list[Heading]) -> Table:
    _refuse_repeats(headings, None)
    cells = {}
    for heading, column in zip(headings, frame.iter_columns(), strict=True):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = _cleaned(column.cast(LABEL))
        elif column.dtype.is_float():
            column = column.fill_nan(None)  # pandas writes a missing number as NaN.
        if heading.key:
            cells[heading] = column
    return Table(cells, pl.int_range(1, frame.height + 1, eager=True), NO_PROBLEMS)


def _from_text(
    text: Text,
    starts: dict[int, tuple[str, list[Heading]]],
    first: int,
    end: int,
    is_handmade: bool,
) -> Table:
    delimiter, headings = starts[first]
    _refuse_repeats(headings, first)
    above = text.lines[: min(starts) - 1]
    body = text.lines[first:end]
    no_row = (
        body.str.contains(r'^[\s,;|"]*$|^[\s"]*#(?:[ #]|[^,;\t]*[,;\t]*$)')
        | body.str.contains(rf"{_MARKDOWN_RULE}|^\s*```\w*\s*$")
        | body.is_in(above.filter(~above.str.contains(NUMERIC_CELL)).implode())  # A title again.
    )
    passed_over = [*starts, *(no_row.arg_true() + first + 1)]
    if delimiter == "|":
        passed_over += _other_markdown_tables(body, first + 1, starts)
    rows = split_lines(body, first + 1, delimiter).filter(~pl.col("source_row").is_in(passed_over))

    if rows.height and (with_units := _with_units(headings, *rows.row(0))):
        headings, rows = with_units, rows[1:]

    if is_handmade and not (headings[0].key or headings[0].mapped):
        has_words = rows["cells"].list.first().str.contains(r"[^\W\d]").any()
        headings = [Heading("", "_" if has_words else ""), *headings[1:]]

    strays = NO_PROBLEMS
    if first == min(starts) and delimiter != "|":
        like_a_row = above.str.count_matches(NUMERIC_CELL) > 1
        like_a_row &= above.str.count_matches(delimiter, literal=True) >= len(headings) - 1
        strays = invalid(
            (like_a_row.arg_true() + 1).to_frame("source_row"),
            "malformed_row",
            f"The row is above the header on line {first}. Move the header to the top.",
        )
    return _tabulate(text, rows, headings, first, delimiter, strays, is_handmade)


def _with_units(headings: list[Heading], line: int, cells: list[str]) -> list[Heading] | None:
    """The headings with the units that the row below them gives, if it is a row of units."""
    units = [cell.strip(" ()[]") for cell in cells]
    if re.search(r"\d", "".join(units)) or not any(unit.lower() in UNITS for unit in units):
        return None
    completed = list(headings)
    for index, (heading, unit) in enumerate(zip(headings, units, strict=False)):
        if not heading.key or unit.lower() not in UNITS:
            continue
        if not (own := unit_at_end(heading.mapped or heading.text)):
            text, mapped = (
                f"{heading.text} ({unit})",
                heading.mapped and f"{heading.mapped} ({unit})",
            )
            completed[index] = Heading(text, heading.key, unit, mapped)
        elif UNITS[own] != UNITS[unit.lower()]:
            raise BadFile(f"{heading.text!r} has the unit {unit} below it. Drop one unit.", line)
    return completed


def _other_markdown_tables(body: pl.Series, first: int, ours: Container[int]) -> list[int]:
    """The lines of tables that have a header and a rule of their own, and are not ours."""
    lines, foreign = [], False
    is_rule = body.str.contains(_MARKDOWN_RULE) & body.str.contains("|", literal=True)
    opens = is_rule.shift(-1, fill_value=False) & ~body.str.contains(NUMERIC_CELL)
    for number, opens_table in enumerate(opens, first):
        foreign = number not in ours and (foreign or opens_table)
        if foreign:
            lines.append(number)
    return lines


def _tabulate(
    text: Text,
    rows: pl.DataFrame,
    headings: list[Heading],
    header_line: int | None,
    delimiter: str,
    strays: pl.DataFrame = NO_PROBLEMS,
    keeps_dashes: bool = False,
) -> Table:
    width = max(index for index, heading in enumerate(headings) if heading.key) + 1
    count = pl.col("cells").list.len()
    fits = count >= width
    if (rows["cells"].list.len() > len(headings)).any():
        surplus = pl.col("cells").list.slice(len(headings)).list.join("").str.strip_chars()
        fits &= surplus == ""
    good, misfits = rows.filter(fits), rows.filter(~fits)
    others_fit = good.height > 0 or misfits.height == 1
    if misfits.height and misfits["source_row"][-1] == text.height and others_fit:
        _refuse_if_cut(text, misfits["cells"][-1], width)

    words = pl.format("The row has {} cells, but the header has {}.", count, pl.lit(width))
    cells = {
        heading: _cleaned(good["cells"].list.get(index).alias(heading.text), keeps_dashes)
        for index, heading in enumerate(headings)
        if heading.key
    }
    malformed = pl.concat([strays, invalid(misfits, "malformed_row", words)])
    return Table(cells, good["source_row"], malformed, header_line, delimiter == ";")


def _refuse_if_cut(text: Text, cells: pl.Series, width: int) -> None:
    """A short last line without a line break is a cut-off row, unless it reads as a note."""
    last, before = text.lines[-1], text.lines[-2] if text.height > 1 else ""
    like_a_row = before.startswith(last[:3]) or text.lines[-1:].str.contains(NUMERIC_CELL).item()
    if not text.text.endswith("\n") and len(cells) < width and like_a_row:
        raise BadFile(
            f"the file is truncated: its last row stops after {len(cells)} of {width} cells. "
            "Copy it again.",
            text.height,
        )


def _cleaned(column: pl.Series, keeps_dashes: bool = False) -> pl.Series:
    if column.dtype == LABEL:
        return relabelled(column, {value: _bare(value) for value in distinct(column)})
    may_change = column.str.contains(r"^[^\w.]|[\s\u200b]$|^[nN][\w/]{1,3}$|^$")
    changes = {v: _bare(v) for v in column.filter(may_change).unique() if _bare(v) != v}
    if keeps_dashes:
        changes = {v: bare or ("-" if v.strip() else None) for v, bare in changes.items()}
    return column.replace(changes) if changes else column


def _bare(cell: str) -> str | None:
    """The cell without padding or Excel's marks for text, and None for a missing value."""
    cell = cell.replace("\u200b", "").strip()
    if cell.startswith('="') and cell.endswith('"'):
        cell = cell[2:-1]
    elif cell.count("'") == 1:
        cell = cell.removeprefix("'")
    return None if cell.lower() in MISSING else cell


def _refuse_repeats(headings: list[Heading], line: int | None) -> None:
    """`Pace c=1` and `Pace c=16` are no repeats, though both are mapped to one figure."""
    meant = ((h.key, h.unit, h.mapped and mentioned(h.text)) for h in headings if h.key)
    for (key, *_), times in Counter(meant).items():
        if times > 1:
            raise BadFile(
                f"the header has {times} columns named {key!r}. Rename or drop one.", line
            )
