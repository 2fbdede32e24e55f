"""A document's table, of any layout. Its clear cells go into runs, and the others are claims."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from perflake.assets.read.prose.claims import Proposer
from perflake.assets.read.prose.labels import laid_out
from perflake.assets.read.reading import Claim, Run
from perflake.assets.read.tables.rows import Label, Result, RowTable
from perflake.assets.read.tables.table import MISSING
from perflake.assets.read.text.dates import parse_dates
from perflake.assets.read.text.mentions import is_only_mentions, length, mentioned, narrowed
from perflake.assets.read.text.numbers import Notation
from perflake.assets.read.text.page import Grid, Span
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.setup import COUNTS, Setup
from perflake.warehouse.errors import BadFile


@dataclass
class GridReader:
    proposer: Proposer
    evidence: pl.Series
    """The document's other numbers, which may settle what `1,234` means."""
    reservation: str | None = None
    """A reason to make a claim of every cell."""

    def read(self, grid: Grid, context: Setup, caption: str) -> Iterator[Run | Claim]:
        labels, rows = laid_out(grid, caption, self.reservation)
        if not any(label.meaning for label in labels):
            yield from self._as_prose(grid, context)
            return
        fitting = [[cell.text for cell in row] for row in rows if len(row) == len(labels)]
        table, dates = RowTable(labels, fitting), _dates(labels, fitting)
        described = [_described(labels, row, context, dates) for row in fitting]
        results = table.results([setup for setup, _ in described], self._values(table))
        of_rows = zip(described, results, strict=True)
        for row in rows:
            if len(row) == len(labels):
                (setup, extra), its_results = next(of_rows)
                yield from self._row(labels, row, setup, extra, its_results)
            else:
                said = f"The row has {len(row)} cells, but the header has {len(labels)}."
                yield self._run(row, Result(Setup()), {}, Problem("malformed_row", "error", said))

    def _as_prose(self, grid: Grid, context: Setup) -> Iterator[Claim]:
        header, reason = grid.rows[0], "Its table does not say what the column is."
        for row in grid.rows:
            setup = narrowed(context, mentioned(" ; ".join(cell.text for cell in row[:-1])))
            for index, cell in enumerate(row):
                top = header[index].text if index < len(header) else ""
                about = f"{row[0].text} {top}"
                yield from self.proposer.claims(cell, setup | mentioned(top), reason, about)

    def _values(self, table: RowTable) -> dict[int, pl.Series]:
        """A column in which `1,234` stays ambiguous has no value at all."""
        written = list(table.numbers.values())
        notations = (Notation(written), Notation([*written, self.evidence]))

        def parsed(column: pl.Series) -> pl.Series:
            for notation in notations:
                with suppress(BadFile):
                    return notation.parse(column, column.is_null())
            return column.clear(len(column))

        return {index: parsed(column) for index, column in table.numbers.items()}

    def _row(
        self,
        labels: list[Label],
        row: list[Span],
        setup: Setup,
        extra: dict[str, str],
        results: list[Result],
    ) -> Iterator[Run | Claim]:
        propose, proposed = self.proposer.claims, set()
        unclear = {index: result for result in results for index in result.unclear}
        for index, (label, cell) in enumerate(zip(labels, row, strict=True)):
            if result := unclear.get(index):
                reason = result.unclear[index]
                for claim in propose(cell, result.setup, reason, label.text, label.meaning):
                    proposed.add(index)
                    yield claim
            elif not (label.meaning or label.setup_field):
                yield from propose(cell, setup, "It is in a note.", label.text)

        kept = [r for r in results if r.figures or (r.unclear and proposed.isdisjoint(r.unclear))]
        # A row that gives nothing at all is a run without figures, and is quarantined for that.
        for result in kept if kept or proposed else results[:1]:
            unread = {labels[n].text: row[n].text for n in result.unclear if n not in proposed}
            said = " ".join(f"{name} is '{text}', not a number." for name, text in unread.items())
            failure = Problem("wrong_type", "error", said) if said and not result.figures else None
            notes = extra | {slug(name): text for name, text in unread.items()}
            yield self._run([row[n] for n in result.columns], result, notes, failure)

    def _run(
        self, cells: list[Span], result: Result, extra: dict[str, str], failure: Problem | None
    ) -> Run:
        page = self.proposer.page
        first, last = min(cell.start for cell in cells), max(cell.end for cell in cells)
        text = page.raw[first:last]
        run = Run(page.place(first)[0], result.setup, result.figures, extra, failure=failure)
        return replace(run, text=text) if "\n" in text else run


def _dates(labels: list[Label], rows: list[list[str]]) -> dict[str, date | None]:
    """If a date is ambiguous, all of them stay text."""
    columns = [index for index, label in enumerate(labels) if label.setup_field == "measured_on"]
    cells = pl.Series([row[index] for index in columns for row in rows], dtype=pl.String)
    with suppress(BadFile):
        return dict(zip(cells, parse_dates(cells, cells.is_null()), strict=True))
    return {}


def _described(
    labels: list[Label], row: list[str], context: Setup, dates: Mapping[str, date | None]
) -> tuple[Setup, dict[str, str]]:
    """A row's set-up, and its cells that are neither set-up nor figure."""
    first_figure = next(index for index, label in enumerate(labels) if label.meaning)
    named = stated = Setup()
    variant, extra = [], {}
    for index, (label, text) in enumerate(zip(labels, row, strict=True)):
        name = label.setup_field
        unknown = Setup.of({name: None} if name else {})
        if label.meaning or text.lower() in MISSING:
            if text:  # A dash says that the heading's value does not apply to this row.
                stated |= unknown
        elif name and (typed := _typed(label, text, dates)):
            stated |= typed
            if name in ("hardware", "framework", "precision") and name in mentioned(text).stated:
                named = narrowed(named, mentioned(text))
                variant += [] if is_only_mentions(text) else [text]
        elif name or index < first_figure:  # The cell tells this row from the others.
            named = named | unknown | mentioned(text)
            is_bare = name or not re.search(r"[^\W\d]", text)
            if not is_only_mentions(text):
                variant.append(f"{label.text} {text}" if is_bare else text)
        else:
            extra[slug(label.text)] = text
    setup = narrowed(context, named) | stated
    return replace(setup, variant=", ".join(dict.fromkeys(variant)) or None), extra


def _typed(label: Label, text: str, dates: Mapping[str, date | None]) -> Setup | None:
    """None if the cell is not of its column's type, like a prompt length of `short`."""
    name = label.setup_field or ""
    if name == "measured_on":
        return Setup(measured_on=dates[text]) if dates.get(text) else None
    if name not in COUNTS:
        return Setup.of({name: (name != "model" and mentioned(text).stated.get(name)) or text})
    counts = [length(part.strip()) for part in text.split("/")]
    is_pair = slug(label.text) in ("ctx_tg", "isl_osl", "input_output")
    names = (name, "output_tokens") if is_pair else (name,)
    fits = None not in counts and len(counts) <= len(names)
    return Setup.of(dict(zip(names, counts, strict=False))) if fits else None
