"""What a table's labels say, and the table turned so that each row is one set-up."""

import re
from dataclasses import dataclass, field, replace

from perflake.assets.read.prose.mentions import (
    Setup,
    is_only_mentions,
    length,
    mentioned,
    without_mentions,
)
from perflake.assets.read.prose.page import Grid, Span
from perflake.assets.read.prose.prose import suggested
from perflake.assets.read.tables.table import MISSING
from perflake.assets.read.vocabulary import (
    UNIT,
    Meaning,
    figure_meaning,
    is_vague,
    setup_column,
    unit_of,
)
from perflake.warehouse.catalog.metrics import METRICS, UNITS, canonical_stat
from perflake.warehouse.catalog.names import slug

_IN_A_LABEL = re.compile(rf"(?<![A-Za-z'’/])(?:{UNIT})", re.IGNORECASE)
_IN_A_CELL = re.compile(rf"\d\s?({UNIT})", re.IGNORECASE)
_ONE_FIGURE = re.compile(rf"[~≈]?[\d.,]+\s?({UNIT})?[^\w%×]*(\(.*\))?", re.IGNORECASE)
_NO_MEASUREMENT = re.compile(
    r"(?i)[%$¥€Δ]|speed-?up|\b(ratio|gain)\b|improvement|cost|price|watt\b|/w\b|/j\b"
)
_COUNTED = ("concurrency", "input_tokens", "output_tokens", "context_tokens", "gpu_count")
_UNMEASURED = re.compile(
    r"(?i)theor|expected|\btargets?\b|predict|estimat|projected|\b(diff|change|sl[oa])\b"
)
_DIRECTION = re.compile(r"(?i)[↑↓⬆⬇]|(higher|lower) is better")


@dataclass(frozen=True)
class Label:
    """Of a column: one of the set-up, a figure, or neither."""

    text: str
    column: str | None = None
    meaning: Meaning | None = None
    setup: Setup = field(default_factory=dict)
    doubt: str | None = None

    @property
    def may_be_of_all(self) -> bool:
        """`Decode` is one stream's speed to some, and the whole system's to others."""
        is_speed = self.meaning is not None and self.meaning.metric == "decode_speed"
        return is_speed and not re.search(r"(?i)user|stream|req|speed", self.text)


def laid_out(grid: Grid, caption: str) -> tuple[list[Label], list[list[Span]]]:
    labels, rows = _turned(grid, caption)
    if _UNMEASURED.search(caption):
        labels = [
            replace(label, doubt="Its heading suggests that it is no measurement.")
            for label in labels
        ]
    return labels, rows


def _turned(grid: Grid, caption: str) -> tuple[list[Label], list[list[Span]]]:
    header, *rows = grid.rows
    labels = _labels([cell.text for cell in header], rows)
    fitting = [row for row in rows if len(row) == len(header)]
    if any(label.meaning and not label.doubt for label in labels[1:]) or not fitting:
        return labels, rows
    turned = _transposed(header, fitting) if fitting == rows else None
    return turned or (_matrix(labels, fitting, caption) or labels, rows)


def _labels(texts: list[str], rows: list[list[Span]]) -> list[Label]:
    fitting = [row for row in rows if len(row) == len(texts)]
    return [_label(text, [row[n].text for row in fitting]) for n, text in enumerate(texts)]


def _label(text: str, cells: list[str]) -> Label:
    units = {UNITS[unit_of(unit)][0] for cell in cells for unit in _IN_A_CELL.findall(cell)}
    if (column := setup_column(text)) and not (units and figure_meaning(text)):
        return Label(text, column)
    if _NO_MEASUREMENT.search(text):
        return Label(text)
    setup, name = mentioned(text), _DIRECTION.sub("", without_mentions(text))
    if meaning := figure_meaning(name):
        is_test = re.search(r"(?i)(pp|tg) ?\d", text)  # which by custom is in tok/s
        has_unit = meaning.unit or METRICS[meaning.metric].unit in units or is_test
        has_numbers = any(re.match(r"\W?\d", cell) for cell in cells)
        if has_unit or (has_numbers and not is_vague(name)):
            return Label(text, None, meaning, setup)
    elif (unit := _IN_A_LABEL.search(name)) and (meaning := suggested(name, unit_of(unit[0]))):
        stat = next(filter(None, map(canonical_stat, re.findall(r"[\w.]+", name))), None)
        doubt = f"The label '{text}' says more than a metric."
        return Label(text, None, replace(meaning, stat=stat), setup, doubt)
    return Label(text)


def _transposed(
    header: list[Span], rows: list[list[Span]]
) -> tuple[list[Label], list[list[Span]]] | None:
    """Metrics down the side; across the top, set-ups or statistics."""
    names, tops = [row[0].text for row in rows], [slug(cell.text) for cell in header]
    if "unit" in tops[1:]:
        names = [
            f"{name} ({row[tops.index('unit', 1)].text})"
            for name, row in zip(names, rows, strict=True)
        ]
    columns = [
        n
        for n, top in enumerate(tops)
        if n and top != "unit" and not _NO_MEASUREMENT.search(header[n].text)
    ]
    if columns and all(canonical_stat(header[n].text) for n in columns):
        names = [f"{header[n].text} {name}" for name in names for n in columns]
        turned = [[row[n] for row in rows for n in columns]]
    else:
        names = [header[0].text if setup_column(header[0].text) else "", *names]
        is_one = len(columns) == 1 and not mentioned(header[columns[0]].text)  # such as `Value`
        turned = [
            [replace(header[n], text="") if is_one else header[n], *(row[n] for row in rows)]
            for n in columns
            if any(_ONE_FIGURE.fullmatch(row[n].text) for row in rows)
        ]
    labels = _labels(names, turned)
    if not turned or not any(label.meaning and not label.doubt for label in labels):
        return None
    if any(_UNMEASURED.search(row[0].text) for row in turned):
        labels = [replace(label, doubt="Not every column is a measurement.") for label in labels]
    return labels, turned


def _matrix(labels: list[Label], rows: list[list[Span]], caption: str) -> list[Label] | None:
    """One metric throughout, named in the corner or the caption; set-ups down and across."""
    side, _, top = labels[0].text.partition("\\")
    across = setup_column(top) if top else None
    found = []
    for index, label in enumerate(labels):
        cells = [row[index].text for row in rows if row[index].text.lower() not in MISSING]
        setup = mentioned(label.text) if is_only_mentions(label.text) else {}
        if across and index:
            setup = {across: label.text if setup else length(label.text) or label.text}
            setup = setup if isinstance(setup[across], int) == (across in _COUNTED) else {}
        has_figures = setup or any(_ONE_FIGURE.fullmatch(cell) for cell in cells)
        if index and not label.column and has_figures and not _NO_MEASUREMENT.search(label.text):
            meaning, doubt = _of_whole_table([side, caption], cells)
            if meaning and (setup or meaning.unit):
                doubt = doubt if setup else f"The label '{label.text}' names no set-up."
                label = Label(label.text, None, meaning, setup, doubt)
        elif not index:
            label = Label(side.strip(), setup_column(side))
        found.append(label)
    return found if any(label.meaning for label in found) else None


def _of_whole_table(texts: list[str], cells: list[str]) -> tuple[Meaning | None, str | None]:
    for text in texts:
        for part in (text, *re.split(r"[,:;—–]| - | (?:by|on|at|for|vs\.?|with|of) ", text)):
            if (label := _label(part, cells)).meaning and not label.doubt:
                return label.meaning, None
    doubt = "The table's metric is only suggested by the text above it."
    if (label := _label(texts[-1], cells)).meaning:
        return label.meaning, doubt
    return None, None
