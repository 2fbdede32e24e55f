"""A page as headings, paragraphs and tables.

Line by line, and not by the CommonMark rules: people paste tables indented, in code blocks and
without their rule, and a parser of Markdown gives no columns for what it finds.
"""

import re
from collections.abc import Iterator

from perflake.assets.read.prose import html_blocks
from perflake.assets.read.prose.page import HIDDEN, Block, Grid, Page, Span, Title

_PIPE = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"[\s|:+=]*-[\s|:+=-]*")


def blocks(page: Page) -> list[Block]:
    found: list[Block] = []
    position = 0
    for start, end, block in html_blocks.find(page):
        found += [*_markdown(page, position, start), block]
        position = end
    return [*found, *_markdown(page, position, len(page.raw))]


def _markdown(page: Page, start: int, end: int) -> Iterator[Block]:
    lines = [
        (line.start(), line.end())
        for line in re.compile("^.*$|.+", re.MULTILINE).finditer(page.shown, start, end)
        if page.place(line.start())[0] not in page.left_out
    ]
    index, in_code = 0, False
    while index < len(lines):
        (first, last), index = lines[index], index + 1
        line = page.shown[first:last]
        if page.raw[first:last].lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif not in_code and (marks := re.match(r" {0,3}(#{1,6}) ", line)):
            yield Title(len(marks[1]), page.span(first + marks.end(), last))
        elif _opens_table(page, lines, index - 1):
            rows, index = _table(page, lines, index - 1)
            yield Grid(rows)
        elif line.strip(f" {HIDDEN}"):
            while index < len(lines) and not in_code and _goes_on(page, last, *lines[index]):
                last, index = lines[index][1], index + 1
            yield page.span(first, last)


def _goes_on(page: Page, last: int, start: int, end: int) -> bool:
    """Whether a line continues a sentence that was wrapped."""
    line = page.raw[start:end]
    is_next = start == last + 1 and page.raw[last - 1] not in ".:" and "\t" not in line
    return is_next and "|" not in line and bool(re.match(r" *([a-z]|\d+[^.)\d]|\d+\.\d)", line))


def _is_rule(page: Page, start: int, end: int) -> bool:
    return "|" in page.raw[start:end] and bool(_RULE.fullmatch(page.raw, start, end))


def _opens_table(page: Page, lines: list[tuple[int, int]], index: int) -> bool:
    texts = [page.raw[start:end].strip() for start, end in lines[index : index + 3]]
    below = next((n for n, text in enumerate(texts[1:], 1) if text), 0)
    if "|" not in texts[0] or not below or _is_rule(page, *lines[index]):
        return False
    bars = texts[0].count("|")
    return _is_rule(page, *lines[index + below]) or bars == texts[below].count("|") > 1


def _table(page: Page, lines: list[tuple[int, int]], index: int) -> tuple[list[list[Span]], int]:
    rows = [_cells(page, *lines[index])]
    header, after = [cell.text for cell in rows[0]], index + 1
    for number in range(index + 1, len(lines)):
        start, end = lines[number]
        line = page.raw[start:end]
        if not line.strip() or _is_rule(page, start, end):
            continue
        if "|" not in line:
            break
        cells = _cells(page, start, end)
        if [cell.text for cell in cells] != header:  # which a printout repeats
            has_rule = number + 1 < len(lines) and _is_rule(page, *lines[number + 1])
            is_apart = number > after and not _is_rule(page, *lines[number - 1])
            has_figure = any(re.fullmatch(r"[\d.,]+", cell.text) for cell in cells)
            if (has_rule and (is_apart or not has_figure)) or (
                is_apart and len(cells) != len(header)
            ):
                break
            rows += [cells] if any(cell.text for cell in cells) else []
        after = number + 1
    return rows, after


def _cells(page: Page, start: int, end: int) -> list[Span]:
    bars = [
        bar.start()
        for bar in _PIPE.finditer(page.raw, start, end)
        if page.shown[bar.start()] == "|"
    ]
    edges = zip([start, *(bar + 1 for bar in bars)], [*bars, end], strict=True)
    cells = [page.span(*edge) for edge in edges]
    first, last = (
        not page.raw[cell.start : cell.end].strip(" \t>") for cell in (cells[0], cells[-1])
    )
    return cells[first : len(cells) - last]
