"""A tool's record of one run. The fields that its reader does not take are kept as `extra`."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Any

import polars as pl

from perflake.assets.read.reading import Figure, Run
from perflake.assets.read.tables.table import Table
from perflake.assets.read.text.dates import parse_dates
from perflake.assets.read.text.numbers import Notation
from perflake.validations.problems import Problem
from perflake.warehouse.catalog.metrics import METRICS, canonical_stat, convert
from perflake.warehouse.catalog.setup import Setup

Fields = dict[str, Any]
"""A JSON object or a row as the tool wrote it."""

# With more of its requests lost, a run's figures describe another load than the one it states.
MOST_LOST = 0.05
# A field of more characters, such as the list of every generated text, stays in the file only.
_LARGEST_FIELD = 16_000
_LARGEST_COUNT = 2**53
_ABSENT = ("", "n/a", "nan", "none", "null", "-", "not set")
_STATS = {"ave": "mean", "minimum": "min", "maximum": "max", "stddev": "std", "med": "median"}
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_SECRET_KEY = re.compile(r"(?i)(api.?key|secret|password|authorization|(hf|auth|access).?token)$")
_SECRET_ARGUMENT = re.compile(r"""(?i)(api[-_]key[ =]+["']?|bearer\s+)[^\s"']+""")


def number(value: Any) -> float | None:
    """A finite number, as JSON has it or as a tool prints it."""
    if value is None or isinstance(value, bool):
        return None
    if isinstance(value, str) and _GROUPED.fullmatch(value.strip()):
        value = value.replace(",", "")
    try:
        found = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return found if math.isfinite(found) else None


def count(value: Any) -> int | None:
    """Tools write 0 for a count that they do not have."""
    found = number(value)
    return round(found) or None if found and abs(found) < _LARGEST_COUNT else None


def words(value: Any) -> str | None:
    return value.strip() or None if isinstance(value, str) else None


def day(value: Any) -> date | None:
    """The date of a time stamp such as `2026-03-30T18:07:13` or `20260330-180713`."""
    with suppress(ValueError):
        if found := re.match(r"(\d{4})-?(\d\d)-?(\d\d)(?!\d)", str(value)):
            return date(*map(int, found.groups()))
    return None


def rows_of(table: Table, figures: str, dates: Collection[str] = ()) -> list[Fields]:
    """Its rows, with numbers as a tool writes them, however a spreadsheet has saved them since.

    `figures` is a pattern for the columns that may have fractions. `dates` become ISO dates.
    """
    cells = {heading.key: column.cast(pl.String) for heading, column in table.cells.items()}
    for key in cells.keys() & dates:
        cells[key] = parse_dates(cells[key], table.lines).cast(pl.String).fill_null(cells[key])
    numeric = [
        key for key in cells if not re.search("version|commit|^id$", key) and key not in dates
    ]
    numeric = [key for key in numeric if cells[key].str.contains(r"^\d[\d.,'’ ]*$").any()]
    notation = Notation([cells[key] for key in numeric], table.semicolons)
    for key in numeric:
        values = notation.parse(cells[key], table.lines, whole=not re.search(figures, key))
        cells[key] = values.cast(pl.String).str.strip_suffix(".0").fill_null(cells[key])
    return pl.DataFrame(cells).to_dicts()


def per(total: Any, divisor: Any) -> float | None:
    """A quotient, if both of its parts are known."""
    above, below = number(total), number(divisor)
    return above / below if above is not None and below else None


def at(value: Any, path: str) -> Any:
    """What nested objects hold under `a.b.c`, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


@dataclass
class Record:
    """A reader takes figures out of its fields, and then makes a `Run` of it."""

    tool: str
    fields: Fields
    line: int
    text: str | None = None
    findings: list[Problem] = field(default_factory=list)
    failure: Problem | None = None
    _figures: dict[tuple[str, str | None], Figure] = field(default_factory=dict)
    _completed: int | None = None
    _failed: int | None = None

    def take(self, *keys: str) -> Any:
        """The first of these fields that has a value. It is then modelled, and no longer extra."""
        return next((self.fields.pop(k) for k in keys if self.fields.get(k) is not None), None)

    def figure(
        self,
        name: str,
        written: Any,
        metric: str,
        stat: str | None = None,
        unit: str | None = None,
        divided_by: int | None = None,
    ) -> None:
        if written is None or str(written).strip().lower() in _ABSENT:
            return
        own_unit, value = METRICS[metric].unit, number(written)
        if value is None or (value := convert(value, unit or own_unit, own_unit)) is None:
            shown = f"{str(written)[:40]} {unit or ''}".strip()
            self.fail("wrong_type", f"{name} is '{shown}', not a number in {own_unit}.")
        else:
            figure = Figure(METRICS[metric], stat, value, name, str(written), divided_by)
            self._figures.setdefault((metric, stat), figure)

    def value(self, metric: str, stat: str | None = None) -> float:
        """A figure that has been taken, or 0."""
        return found.value if (found := self._figures.get((metric, stat))) else 0

    def rates(self, metrics: Mapping[str, str]) -> None:
        """Take the fields that are plain figures in their metric's own unit."""
        for key, metric in metrics.items():
            self.figure(key, self.take(key), metric)

    def distribution(self, name: str, values: Any, metric: str, unit: str | None = None) -> None:
        """The figures of an object whose keys are statistics, such as `avg`, `p99` or `99%`."""
        for key, value in values.items() if isinstance(values, Mapping) else ():
            word = re.sub(r"^([\d.]+)%?$", r"p\1", key.lower())
            if stat := canonical_stat(_STATS.get(word, word)):
                self.figure(f"{name}.{key}", value, metric, stat, unit)

    def requests(self, completed: Any, failed: Any = None, sent: Any = None) -> None:
        """How many failed stays unknown unless the tool counts them, or those that it sent."""
        done = self._completed = count(completed)
        lost = count(failed) or ((count(sent) or done) - done if done else 0)
        if lost > 0 or number(failed) == 0 or (done and count(sent) == done):
            self._failed = max(lost, 0)
        if number(completed) == 0 or (lost and not done):
            self.fail("failed_run", "No request completed, so the run measured nothing.")
        elif done and lost > 0:
            said = f"{lost:,} of {done + lost:,} requests failed. The figures are of the others."
            self._note_failures(lost / (done + lost), said)

    def share_failed(self, share: float | None) -> None:
        """For a tool that gives only the share of its requests that failed."""
        if share == 0:
            self._failed = 0
        elif share and share >= 1:
            self.requests(0)
        elif share and share > 0:
            said = f"{share:.1%} of the requests failed. The figures are of the others."
            self._note_failures(share, said)

    def _note_failures(self, share: float, said: str) -> None:
        self.findings.append(
            Problem("failed_requests", "error" if share > MOST_LOST else "warning", said)
        )

    def fail(self, check: str, explanation: str) -> None:
        self.failure = self.failure or Problem(check, "error", explanation)

    def run(self, setup: Setup | None = None) -> Run:
        # A tool writes zeros for what it had no sample of, such as TPOT with one output token.
        sampled = {figure.metric for figure in self._figures.values() if figure.value}
        figures = [figure for figure in self._figures.values() if figure.metric in sampled]
        extra = {key: _bounded(value) for key, value in _storable(self.fields).items()}
        setup = Setup(requests=self._completed, failed_requests=self._failed) | (setup or Setup())
        setup = Setup.of(dict.fromkeys(setup.unknown) | _storable(setup.stated))
        return Run(
            self.line, setup, figures, extra, self.findings, self.failure, self.text, self.tool
        )


def malformed(tool: str, line: int, explanation: str, text: str | None = None) -> Run:
    """A line that should have been a run, and goes to the quarantine."""
    failure = Problem("malformed_row", "error", explanation)
    return Run(line, Setup(), (), failure=failure, text=text, tool=tool)


def runs_of(
    tool: str,
    table: Table,
    figures: str,
    read: Callable[[Record], Run],
    dates: Collection[str] = (),
) -> Iterator[Run]:
    """A run for each row of a tool's table, also for those that do not fit its header."""
    for line, fields in zip(table.lines, rows_of(table, figures, dates), strict=True):
        yield read(Record(tool, fields, line))
    for line, explanation in table.malformed.select("source_row", "explanation").iter_rows():
        yield malformed(tool, line, explanation)


def _storable(value: Any, key: str = "") -> Any:
    """The value as strict JSON allows it, and without credentials."""
    if isinstance(value, str):
        return _storable_text(value, key)
    if isinstance(value, Mapping):
        return {_storable(k): _storable(v, k) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        return [_storable(item, key) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


@lru_cache(maxsize=1024)  # The rows of one file repeat the same keys and words.
def _storable_text(text: str, key: str) -> str:
    text = text.encode(errors="replace").decode()  # JSON can escape half a character.
    return "(hidden)" if _SECRET_KEY.search(key) else _SECRET_ARGUMENT.sub(r"\1(hidden)", text)


def _bounded(value: Any) -> Any:
    size = len(json.dumps(value))
    return value if size <= _LARGEST_FIELD else f"({size:,} characters, kept in the file only)"
