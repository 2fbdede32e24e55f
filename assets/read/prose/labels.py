"""What a table's labels say, and the table turned so that each row is one set-up."""

import re
from dataclasses import replace

from perflake.assets.read.prose.claims import suggested
from perflake.assets.read.tables.rows import Label
from perflake.assets.read.tables.table import MISSING
from perflake.assets.read.text.mentions import (
    is_only_mentions,
    length,
    mentioned,
    without_mentions,
)
from perflake.assets.read.text.page import Grid, Span
from perflake.assets.read.text.vocabulary import (
    UNIT,
    Meaning,
    figure_meaning,
    is_vague,
    setup_field,
    unit_of,
)
from perflake.warehouse.catalog.metrics import UNITS, canonical_stat
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.setup import COUNTS, Setup

_IN_A_LABEL = re.compile(rf"(?<![A-Za-z'’/])(?:{UNIT})", re.IGNORECASE)
_IN_A_CELL = re.compile(rf"\d\s?({UNIT})", re.IGNORECASE)
_ONE_FIGURE = re.compile(rf"[~≈]?[\d.,]+\s?({UNIT})?[^\w%×]*(\(.*\))?", re.IGNORECASE)
_NO_MEASUREMENT = re.compile(
    r"(?i)[%$¥€Δ]|speed-?up|\b(ratio|gain)\b|improvement|cost|price|watt\b|/w\b|/j\b"
)
_UNMEASURED = re.compile(
    r"(?i)theor|expected|\btargets?\b|predict|estimat|projected|\b(diff|change|sl[oa])\b"
)
_DIRECTION = re.compile(r"(?i)[↑↓⬆⬇]|(higher|lower) is better")


def laid_out(
    grid: Grid, caption: str, reservation: str | None
) -> tuple[list[Label], list[list[Span]]]:
    """`reservation` is a reason not to trust any of the table's figures."""
    labels, rows = _turned(grid, caption)
    suspect = (
        "Its heading suggests that it is no measurement." if _UNMEASURED.search(caption) else ""
    )
    return [
        replace(
            label,
            reservation=suspect or label.reservation or reservation,
            needs_one_stream=_may_count_all_streams(label),
        )
        for label in labels
    ], rows


def _may_count_all_streams(label: Label) -> bool:
    """`Decode` is one stream's speed to some, and the whole system's to others."""
    is_speed = label.meaning is not None and label.meaning.metric.name == "decode_speed"
    return is_speed and not re.search(r"(?i)user|stream|req|speed", label.text)


def _turned(grid: Grid, caption: str) -> tuple[list[Label], list[list[Span]]]:
    header, *rows = grid.rows
    labels = _labels([cell.text for cell in header], rows)
    fitting = [row for row in rows if len(row) == len(header)]
    if any(label.meaning and not label.reservation for label in labels[1:]) or not fitting:
        return labels, rows
    turned = _transposed(header, fitting) if fitting == rows else None
    return turned or (_matrix(labels, fitting, caption) or labels, rows)


def _labels(texts: list[str], rows: list[list[Span]]) -> list[Label]:
    fitting = [row for row in rows if len(row) == len(texts)]
    return [_label(text, [row[n].text for row in fitting]) for n, text in enumerate(texts)]


def _label(text: str, cells: list[str]) -> Label:
    units = {UNITS[unit_of(unit)][0] for cell in cells for unit in _IN_A_CELL.findall(cell)}
    if (column := setup_field(text)) and not (units and figure_meaning(text)):
        return Label(text, column)
    if _NO_MEASUREMENT.search(text):
        return Label(text)
    setup, name = mentioned(text), _DIRECTION.sub("", without_mentions(text))
    if meaning := figure_meaning(name):
        is_test = re.search(r"(?i)(pp|tg) ?\d", text)  # Such a test is by custom in tok/s.
        has_unit = meaning.unit or meaning.metric.unit in units or is_test
        has_numbers = any(re.match(r"\W?\d", cell) for cell in cells)
        if has_unit or (has_numbers and not is_vague(name)):
            return Label(text, None, meaning, setup)
    elif (unit := _IN_A_LABEL.search(name)) and (meaning := suggested(name, unit_of(unit[0]))):
        stat = next(filter(None, map(canonical_stat, re.findall(r"[\w.]+", name))), None)
        reservation = f"The label '{text}' says more than a metric."
        return Label(text, None, replace(meaning, stat=stat), setup, reservation)
    return Label(text)


def _transposed(
    header: list[Span], rows: list[list[Span]]
) -> tuple[list[Label], list[list[Span]]] | None:
    """Turn a table that has metrics down the side, and set-ups or statistics across the top."""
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
        names = [header[0].text if setup_field(header[0].text) else "", *names]
        # The label of a lone column, such as "Value", says nothing about the set-up.
        is_one = len(columns) == 1 and mentioned(header[columns[0]].text) == Setup()
        turned = [
            [replace(header[n], text="") if is_one else header[n], *(row[n] for row in rows)]
            for n in columns
            if any(_ONE_FIGURE.fullmatch(row[n].text) for row in rows)
        ]
    labels = _labels(names, turned)
    if not turned or not any(label.meaning and not label.reservation for label in labels):
        return None
    if any(_UNMEASURED.search(row[0].text) for row in turned):
        labels = [
            replace(label, reservation="Not every column is a measurement.") for label in labels
        ]
    return labels, turned


def _matrix(labels: list[Label], rows: list[list[Span]], caption: str) -> list[Label] | None:
    """Label a table that has set-ups down and across, and its metric in the corner or caption."""
    side, _, top = labels[0].text.partition("\\")
    across = setup_field(top) if top else None
    found = []
    for index, label in enumerate(labels):
        cells = [row[index].text for row in rows if row[index].text.lower() not in MISSING]
        setup = _at_the_top(label.text, across if index else None)
        has_figures = setup or any(_ONE_FIGURE.fullmatch(cell) for cell in cells)
        if (
            index
            and not label.setup_field
            and has_figures
            and not _NO_MEASUREMENT.search(label.text)
        ):
            meaning, reservation = _of_whole_table([side, caption], cells)
            if meaning and (setup or meaning.unit):
                reservation = reservation if setup else f"The label '{label.text}' names no set-up."
                label = Label(label.text, None, meaning, setup or Setup(), reservation)
        elif not index:
            label = Label(side.strip(), setup_field(side))
        found.append(label)
    return found if any(label.meaning for label in found) else None


def _at_the_top(text: str, across: str | None) -> Setup | None:
    """The set-up that a matrix's column stands for. `across` is the field that its corner names."""
    is_a_mention = is_only_mentions(text)
    if across is None:
        return mentioned(text) if is_a_mention else None
    value = text if is_a_mention else length(text) or text
    return Setup.of({across: value}) if isinstance(value, int) == (across in COUNTS) else None


def _of_whole_table(texts: list[str], cells: list[str]) -> tuple[Meaning | None, str | None]:
    for text in texts:
        for part in (text, *re.split(r"[,:;—–]| - | (?:by|on|at|for|vs\.?|with|of) ", text)):
            if (label := _label(part, cells)).meaning and not label.reservation:
                return label.meaning, None
    reservation = "The table's metric is only suggested by the text above it."
    if (label := _label(texts[-1], cells)).meaning:
        return label.meaning, reservation
    return None, None
