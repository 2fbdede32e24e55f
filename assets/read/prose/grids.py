"""A table of any layout. A cell whose labels say what it is goes into a run; others are claims."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from perflake.assets.read.prose.labels import Label, laid_out
from perflake.assets.read.prose.mentions import Setup, is_only_mentions, length, mentioned, narrowed
from perflake.assets.read.prose.page import Grid, Span
from perflake.assets.read.prose.prose import Proposer
from perflake.assets.read.reading import Claim, Figure, Problem, Run
from perflake.assets.read.tables.dates import parse_dates
from perflake.assets.read.tables.numbers import Notation
from perflake.assets.read.tables.table import MISSING
from perflake.assets.read.vocabulary import UNIT, unit_of
from perflake.warehouse.catalog.metrics import METRICS, convert
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.errors import BadFile

# One number, perhaps with its unit, its spread, a change in brackets or the mark of a footnote.
_CLEAR = re.compile(
    rf"(?P<number>[-+−]?\d(?:[\d.,'’_]|\s(?=\d{{3}}))*(?:e[-+]?\d+)?)\s?(?P<unit>{UNIT})?"
    rf"(?:\s?(?:±|\+/-)\s?[\d.,]+\s?(?P<late_unit>{UNIT})?)?"
    r"(?:\s?\([-+−↑↓]?[\d.,]+ ?[%x×]\))?[\s†‡*¹²³⭐🏆✅🥇🥈🥉]*",
    re.IGNORECASE,
)


@dataclass
class _Group:
    """The cells of one row that share a set-up."""

    setup: Setup
    cells: list[Span] = field(default_factory=list)
    figures: dict[tuple[str, str | None], Figure] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    has_claims: bool = False


@dataclass
class GridReader:
    proposer: Proposer
    evidence: pl.Series
    """The document's other numbers, which may settle what `1,234` means."""
    doubt: str | None = None
    """A reason to make a claim of every cell."""

    def read(self, grid: Grid, context: Setup, caption: str) -> Iterator[Run | Claim]:
        labels, rows = laid_out(grid, caption)
        fitting = [row for row in rows if len(row) == len(labels)]
        if not any(label.meaning for label in labels):
            yield from self._as_prose(grid, context)
            return
        values = self._numbers(labels, fitting) | _dates(labels, fitting)
        for row in rows:
            if len(row) == len(labels):
                yield from self._row(labels, row, context, values)
            else:
                said = f"The row has {len(row)} cells, but the header has {len(labels)}."
                yield self._run(row, {}, [], {}, Problem("malformed_row", "error", said))

    def _as_prose(self, grid: Grid, context: Setup) -> Iterator[Claim]:
        header, reason = grid.rows[0], "Its table does not say what the column is."
        for row in grid.rows:
            setup = narrowed(context, mentioned(" ; ".join(cell.text for cell in row[:-1])))
            for index, cell in enumerate(row):
                top = header[index].text if index < len(header) else ""
                about = f"{row[0].text} {top}"
                yield from self.proposer.claims(cell, setup | mentioned(top), reason, about)

    def _numbers(self, labels: list[Label], rows: list[list[Span]]) -> dict[Span, Any]:
        """Of each clear cell. A column in which `1,234` stays ambiguous has none."""
        columns = [
            {row[n]: found["number"] for row in rows if (found := _CLEAR.fullmatch(row[n].text))}
            for n, label in enumerate(labels)
            if label.meaning
        ]
        written = [pl.Series(list(column.values()), dtype=pl.String) for column in columns]
        notations = (Notation(written), Notation([*written, self.evidence]))
        values: dict[Span, Any] = {}
        for cells, column in zip(columns, written, strict=True):
            for notation in notations:
                with suppress(BadFile):
                    values |= zip(cells, notation.parse(column, column.is_null()), strict=True)
                    break
        return values

    def _row(
        self, labels: list[Label], row: list[Span], context: Setup, values: dict[Span, Any]
    ) -> Iterator[Run | Claim]:
        setup, extra = _described(labels, row, context, values)
        groups: dict[str, _Group] = {}
        for label, cell in zip(labels, row, strict=True):
            if label.meaning:
                group = groups.setdefault(str(label.setup), _Group(narrowed(setup, label.setup)))
                group.cells.append(cell)
                yield from self._cell(label, cell, values.get(cell), group)
            elif not label.column:
                yield from self.proposer.claims(cell, setup, "It is in a note.", label.text)

        kept = [g for g in groups.values() if g.figures or (g.unread and not g.has_claims)]
        if not kept and not any(group.has_claims for group in groups.values()):
            kept = [*groups.values()][:1]  # which has no figure, and is quarantined for that
        for group in kept:
            said = " ".join(
                f"{name} is '{text}', not a number." for name, text in group.unread.items()
            )
            failure = Problem("wrong_type", "error", said) if said and not group.figures else None
            notes = extra | {slug(name): text for name, text in group.unread.items()}
            yield self._run(group.cells, group.setup, [*group.figures.values()], notes, failure)

    def _cell(
        self, label: Label, cell: Span, number: float | None, group: _Group
    ) -> Iterator[Claim]:
        if cell.text.lower().rstrip("†‡*") in MISSING or not (meaning := label.meaning):
            return
        own_unit, found = METRICS[meaning.metric].unit, _CLEAR.fullmatch(cell.text)
        written = found and (found["unit"] or found["late_unit"])
        unit = unit_of(written) if written else meaning.unit
        value = None if number is None else convert(number, unit or own_unit, own_unit)
        doubts = {
            "The cell is not one plain number.": not found,
            "Its decimal mark is ambiguous.": number is None,
            "Its unit does not fit its column.": value is None,
            "It has no unit.": not unit and (own_unit == "ms" or "unspecified" in meaning.metric),
            label.doubt or self.doubt or "": label.doubt or self.doubt,
            "Two columns mean the same.": (meaning.metric, meaning.stat) in group.figures,
            "With several requests at once, it may be one stream's speed or the system's.": (
                label.may_be_of_all and (group.setup.get("concurrency") or 1) > 1
            ),
        }
        reason = next((reason for reason, applies in doubts.items() if applies), None)
        if reason is None and value is not None:
            figure = Figure(meaning.metric, meaning.stat, value, label.text, cell.text)
            group.figures[meaning.metric, meaning.stat] = figure
        elif claims := [
            *self.proposer.claims(cell, group.setup, reason or "", label.text, meaning)
        ]:
            group.has_claims = True
            yield from claims
        else:
            group.unread[label.text] = cell.text

    def _run(
        self,
        cells: list[Span],
        setup: Setup,
        figures: list[Figure],
        extra: dict[str, str],
        failure: Problem | None,
    ) -> Run:
        page = self.proposer.page
        first, last = min(cell.start for cell in cells), max(cell.end for cell in cells)
        text = page.raw[first:last]
        return Run(
            page.place(first)[0], setup, figures, extra, (), failure, text if "\n" in text else None
        )


def _dates(labels: list[Label], rows: list[list[Span]]) -> dict[Span, Any]:
    cells = [
        row[n] for n, label in enumerate(labels) if label.column == "measured_on" for row in rows
    ]
    column = pl.Series([cell.text for cell in cells], dtype=pl.String)
    with suppress(BadFile):  # and an ambiguous date stays text
        return dict(zip(cells, parse_dates(column, column.is_null()), strict=True))
    return {}


def _described(
    labels: list[Label], row: list[Span], context: Setup, values: dict[Span, Any]
) -> tuple[Setup, dict[str, str]]:
    """A row's set-up, and its cells that are neither set-up nor figure."""
    first_figure = next(index for index, label in enumerate(labels) if label.meaning)
    named: Setup = {}
    stated: Setup = {}
    variant, extra = [], {}
    for index, (label, cell) in enumerate(zip(labels, row, strict=True)):
        text, column = cell.text, label.column
        if label.meaning or text.lower() in MISSING:
            if column and text:
                stated[column] = None  # a dash, which the heading's value must not fill
        elif column and (typed := _typed(label, cell, values)):
            stated |= typed
            if column in ("hardware", "framework", "precision") and mentioned(text).get(column):
                named = narrowed(named, mentioned(text))
                variant += [] if is_only_mentions(text) else [text]
        elif column or index < first_figure:  # it tells this row from the others
            named = narrowed(named, {column: None} if column else {}) | mentioned(text)
            is_bare = column or not re.search(r"[^\W\d]", text)
            variant += (
                [] if is_only_mentions(text) else [f"{label.text} {text}" if is_bare else text]
            )
        else:
            extra[slug(label.text)] = text
    setup = narrowed(context, named) | stated
    return setup | {"variant": ", ".join(dict.fromkeys(variant)) or None}, extra


def _typed(label: Label, cell: Span, values: dict[Span, Any]) -> Setup:
    """Empty if the cell is not of its column's type, like a prompt length of `short`."""
    column, text = label.column or "", cell.text
    if column == "measured_on":
        return {column: values[cell]} if values.get(cell) else {}
    if RUNS[column].type == "VARCHAR":
        return {column: (column != "model" and mentioned(text).get(column)) or text}
    counts = [length(part.strip()) for part in text.split("/")]
    columns = (
        (column, "output_tokens")
        if slug(label.text) in ("ctx_tg", "isl_osl", "input_output")
        else (column,)
    )
    fits = None not in counts and len(counts) <= len(columns)
    return dict(zip(columns, counts, strict=False)) if fits else {}
