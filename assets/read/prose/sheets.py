"""A spreadsheet that is laid out for the eye, and so is read like a document.

It has a column for each device, two header rows, or several tables under their own titles. A sheet
with one run to a row belongs to tables/results.py, which is stricter and has no limit on its size.
"""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from perflake.assets.read.prose import document
from perflake.assets.read.prose.headers import split_off
from perflake.assets.read.reading import Format, Reading
from perflake.assets.read.setups import statements
from perflake.assets.read.tables import groups, results, titles
from perflake.assets.read.tables.column_map import column_map
from perflake.assets.read.tables.table import Heading
from perflake.assets.read.text.json_nodes import is_json
from perflake.assets.read.text.page import Block, Grid, Page, Span, Title
from perflake.assets.read.text.vocabulary import FIGURE_WORDS, setup_field
from perflake.warehouse.catalog.metrics import UNITS
from perflake.warehouse.storage.content import Content, Text

MOST_LINES = 2000

_LARGEST = 2**20
_NO_SHEET = re.compile(r"(?m)^\s*(?:\||```|<table)|-:? ?\| ?:?-")
_BULLET = re.compile(r"(?m)^[-*] \S+ \S+ ")
_FENCE = re.compile(r"\A```\w*\n|```\s*\Z")
# A version such as 0.5.14 is none.
_A_NUMBER = re.compile(r"(?!\d+\.\d\d?\.\d)[-+]?\d[\d.,]*(?: ?[a-zµ/%]{1,6})?")
_LOWEST_TITLE = 20


@dataclass
class _Sheet(Page):
    """Its cells are plain text, in which a star or an underscore is no markup."""

    @cached_property
    def shown(self) -> str:
        return self.raw


def read(content: Content, path: str) -> Reading | None:
    if not isinstance(content, Text) or len(content.text) > _LARGEST or content.height > MOST_LINES:
        return None
    text, columns = content.text, column_map(content)
    is_code = results.SOURCE_CODE.fullmatch(PurePosixPath(path).suffix)
    if is_code or is_json(text) or _NO_SHEET.search(_FENCE.sub("", text)):
        return None
    if 4 * len(_BULLET.findall(text)) > content.height:  # Its commas are those of sentences.
        return None
    if not (columns.fields or re.search(FIGURE_WORDS, text, re.IGNORECASE)):
        return None
    if not (delimiter := _delimiter(content)):
        return None
    rows = list(_rows(text, delimiter))
    if not any(_A_NUMBER.match(cell.text) for row in rows for cell in row[1:]):
        return None
    blocks = list(_blocks(rows))
    grids = [block for block in blocks if isinstance(block, Grid)]
    headers = ([Heading.of(cell.text).under(columns) for cell in grid.rows[0]] for grid in grids)
    if all(map(_is_plain, headers, grids)) and not _has_sections(blocks):
        return None
    reading = document.of_blocks(content, _Sheet(text), blocks, in_prose=False)
    # Rows that say nothing of a set-up are a monitor's samples, or steps of some other work.
    has_runs = any(run.figures and run.setup.without("settings").stated for run in reading.runs)
    return reading if has_runs else None


def _delimiter(content: Text) -> str | None:
    """The one that most lines have beside a number."""
    lines = content.lines.filter(content.lines.str.contains(r"\w"))
    counts = {
        mark: lines.str.contains(rf'{mark}[ "]*\d[\d.,]*[ a-z/"]{{0,8}}(?:{mark}|$)').sum()
        for mark in "\t;,"
    }
    # Decimal commas are more than the semicolons or tabs between them.
    best = next((mark for mark in "\t;" if 2 * counts[mark] > counts[","]), ",")
    is_mostly_cells = 2 * lines.str.contains(best, literal=True).sum() >= len(lines)
    return best if counts[best] and is_mostly_cells else None


def _rows(text: str, delimiter: str) -> Iterator[list[Span]]:
    cell = re.compile(rf' *"((?:[^"]|"")*)" *(?=[{delimiter}\n]|\Z)|[^{delimiter}\n]*')
    row, position = [], 0
    while position <= len(text) and (found := cell.match(text, position)):
        written = found[0] if found[1] is None else found[1].replace('""', '"')
        row.append(Span(found.start(), found.end(), " ".join(written.split())))
        position = found.end() + 1
        if text[found.end() : position] != delimiter:
            yield row
            row = []


def _blocks(rows: list[list[Span]]) -> Iterator[Block]:
    """A table ends where rows without numbers follow rows with numbers."""
    above: list[list[Span]] = []
    table: list[list[Span]] = []
    for row in rows:
        texts = [cell.text for cell in row if cell.text]
        if not texts:
            continue
        if _is_a_row(texts, bool(table)):
            if above and _has_a_header(above, row):
                yield from _grid(table)
                table = yield from _titles(above, row)
            elif table:
                table += (one for one in above if not one[0].text.startswith("#"))
            else:
                above.append(row)
                continue
            above = []
            table.append(row)
        else:
            above.append(row)
    yield from _grid(table + [row for row in above if len([c for c in row if c.text]) > 1])


def _is_a_row(texts: list[str], in_table: bool) -> bool:
    is_a_pair = len(texts) == 2 and setup_field(texts[0].removesuffix(":"))
    is_remark = texts[0].startswith("#") and not in_table
    is_header = bool(setup_field(texts[0]) or "\\" in texts[0])
    return any(map(_A_NUMBER.fullmatch, texts[1:])) and not (is_a_pair or is_remark or is_header)


def _is_a_header(row: list[Span], below: list[Span]) -> bool:
    """It has labels above the numbers."""
    pairs = zip(row[1:], below[1:], strict=False)
    is_above = any(top.text and _A_NUMBER.fullmatch(cell.text) for top, cell in pairs)
    texts = [cell.text for cell in row if cell.text]
    is_a_pair = len(texts) == 2 < len([cell for cell in below if cell.text]) and bool(row[0].text)
    is_failed = any(re.fullmatch(r"(?i)oom|failed|error|n/a|[-–—]", text) for text in texts)
    is_remark = row[0].text.startswith("# ")
    return is_above and len(row) >= len(below) and not (is_a_pair or is_failed or is_remark)


def _has_a_header(above: list[list[Span]], row: list[Span]) -> bool:
    return any(_is_a_header(one, row) for one in above)


def _titles(above: list[list[Span]], row: list[Span]) -> Generator[Block, None, list[list[Span]]]:
    """Yield the titles, and return the header's rows. Each title outranks those after it."""
    first = next(index for index, one in enumerate(above) if _is_a_header(one, row))
    lines = []
    for one in above[:first]:
        text = titles.as_sentence("\t".join(cell.text for cell in one if cell.text))
        lines.append(Span(one[0].start, one[-1].end, text.replace("\t", ", ")))
    names = [line for line in lines if not statements.labelled(line).spoken_of]
    # They are counted from the last, so that the next table's one title replaces only that.
    yield from (Title(max(1, _LOWEST_TITLE - len(names) + n), name) for n, name in enumerate(names))
    yield from (line for line in lines if line not in names)
    return above[first:]


def _grid(rows: list[list[Span]]) -> Iterator[Grid]:
    """Without the columns that only pad it."""
    if len(rows) > 1:
        used = {index for row in rows for index, cell in enumerate(row) if cell.text}
        yield Grid([[cell for n, cell in enumerate(row) if n in used] for row in rows])


def _is_plain(headings: list[Heading], grid: Grid) -> bool:
    texts = [[cell.text for cell in row] for row in grid.rows]
    is_units = all(text.strip("()[]").lower() in ("", "-", *UNITS) for text in texts[1])
    has_one_header = is_units or len(split_off(grid.rows)[1]) == len(texts) - 1
    return results.is_header(headings) and has_one_header and not groups.subheading(texts[1])


def _has_sections(blocks: list[Block]) -> bool:
    """Whether a title comes after a table, and is not just the first title again."""
    first = next((n for n, block in enumerate(blocks) if isinstance(block, Grid)), 0)
    texts = [
        None
        if isinstance(block, Grid)
        else (block.span if isinstance(block, Title) else block).text
        for block in blocks
    ]
    return bool({*texts[first:]} - {None, *texts[:first]})


FORMAT = Format("results_sheet", "a sheet of serving results", read, "runs", version=1, order=3)
