"""The reader of tables that have one set-up to a row, whatever kind of file they are in.

It says which cells are figures, and why the others are not. What becomes of those is up to the
format: a data file quarantines the row, and a document proposes the cell as a claim.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from perflake.assets.read.reading import Figure, Run
from perflake.assets.read.tables.table import MISSING
from perflake.assets.read.text.mentions import narrowed
from perflake.assets.read.text.vocabulary import UNIT, Meaning, unit_of
from perflake.validations.problems import NO_PROBLEMS, note
from perflake.warehouse.catalog.metrics import convert
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.storage.content import Content, Text

NO_UNIT = "It has no unit."

# A figure is one number. Its unit, its spread, a change in brackets or a footnote mark may follow.
_ONE_NUMBER = re.compile(
    rf"(?P<number>[-+−]?\.?\d(?:[\d.,．，'’_]|\s(?=\d{{3}}))*(?:e[-+]?\d+)?)\s*(?P<unit>{UNIT})?"
    rf"(?:\s?(?:±|\+/-)\s?[\d.,]+\s?(?P<late_unit>{UNIT})?)?"
    r"(?:\s?\([-+−↑↓]?[\d.,]+ ?[%x×]\))?[\s†‡*¹²³⭐🏆✅🥇🥈🥉]*",
    re.IGNORECASE,
)
_STATED_COUNT = re.compile(r"(?<![\w.])(\d[\d,]*) (?:records?|results|rows)\b", re.IGNORECASE)
_STATED_DEVICES = re.compile(r"\bacross (\d+) (?:hardware|devices?)\b", re.IGNORECASE)
_TITLE_LINES = 6


@dataclass(frozen=True)
class Label:
    """What a column holds: a field of the set-up, a figure, or neither."""

    text: str
    setup_field: str | None = None
    meaning: Meaning | None = None
    setup: Setup = field(default_factory=Setup)
    """What the label itself says about its figures' set-up, as "vLLM tok/s" does."""
    reservation: str | None = None
    """A reason not to trust its meaning for any cell."""
    needs_one_stream: bool = False
    """Whether its meaning is certain only while there is one request at a time."""


@dataclass
class Result:
    """Those cells of one row that share a set-up. They are named by the index of their column."""

    setup: Setup
    columns: list[int] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    unclear: dict[int, str] = field(default_factory=dict)
    """The reason why a cell is no figure, for each that is neither a figure nor empty."""


@dataclass(frozen=True)
class RowTable:
    labels: Sequence[Label]
    rows: Sequence[Sequence[str]]

    @cached_property
    def numbers(self) -> dict[int, pl.Series]:
        """Each column of figures with its numbers as text, and NULL where a cell is not one."""
        return {
            index: pl.Series(label.text, [_number(row[index]) for row in self.rows], pl.String)
            for index, label in enumerate(self.labels)
            if label.meaning
        }

    def results(
        self, setups: Sequence[Setup], values: Mapping[int, pl.Series]
    ) -> Iterator[list[Result]]:
        """The results of each row. `values` are the `numbers`, read in the file's notation."""
        for row, setup, *its_values in zip(self.rows, setups, *values.values(), strict=True):
            results: dict[Setup, Result] = {}
            for index, value in zip(values, its_values, strict=True):
                label = self.labels[index]
                if not (result := results.get(label.setup)):
                    result = results[label.setup] = Result(narrowed(setup, label.setup))
                result.columns.append(index)
                if row[index].lower().rstrip("†‡*") in MISSING:
                    continue
                found = _figure_or_reason(label, row[index], value, result)
                if isinstance(found, Figure):
                    result.figures.append(found)
                else:
                    result.unclear[index] = found
            yield list(results.values())


def _number(cell: str) -> str | None:
    found = _ONE_NUMBER.fullmatch(cell)
    return found["number"] if found else None


def _figure_or_reason(
    label: Label, cell: str, number: float | None, so_far: Result
) -> Figure | str:
    assert label.meaning
    metric, stat = label.meaning.metric, label.meaning.stat
    if not (found := _ONE_NUMBER.fullmatch(cell)):
        return "The cell is not one plain number."
    if number is None:
        return "Its decimal mark is ambiguous."
    written = found["unit"] or found["late_unit"]
    unit = unit_of(written) if written else label.meaning.unit
    if (value := convert(number, unit or metric.unit, metric.unit)) is None:
        return "Its unit does not fit its column."
    if not unit and metric.needs_unit:
        return NO_UNIT
    if label.reservation:
        return label.reservation
    if any((other.metric, other.stat) == (metric, stat) for other in so_far.figures):
        return "Two columns mean the same."
    if label.needs_one_stream and (so_far.setup.concurrency or 1) > 1:
        return "With several requests at once, it may be one stream's speed or the system's."
    return Figure(metric, stat, value, label.text, cell)


def against_title(
    content: Content, header_line: int | None, rows: int, runs: list[Run]
) -> pl.DataFrame:
    """A title such as "48 records across 3 hardware" tells whether the table was copied whole."""
    if not isinstance(content, Text) or header_line is None:
        return NO_PROBLEMS
    title = "\n".join(content.lines[: header_line - 1].tail(_TITLE_LINES))
    devices = len({run.setup.hardware for run in runs} - {None})
    for pattern, found, what in (
        (_STATED_COUNT, rows, "records"),
        (_STATED_DEVICES, devices, "devices"),
    ):
        stated = pattern.findall(title)
        if stated and (count := int(stated[-1].replace(",", ""))) != found:
            words = f"The title states {count} {what}, but the table has {found}."
            cause = " It may be truncated." if found < count else ""
            return note("count_mismatch", "warning", words + cause)
    return NO_PROBLEMS
