"""The one shape in which readers and checks report a problem."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from perflake.warehouse.catalog.relations.tables import FINDINGS

Severity = Literal["error", "warning", "info"]

NO_PROBLEMS = FINDINGS.frame()
_PLACE = ("dataset_id", "run_id", "file_id", "source_row")


@dataclass(frozen=True)
class Problem:
    """A problem that has no place yet, because it travels with the run that it is about."""

    check: str
    severity: Severity
    explanation: str


def flag(
    rows: pl.DataFrame, check: str, severity: Severity, explanation: str | pl.Expr
) -> pl.DataFrame:
    """One problem for each row, placed by whichever id and row columns the rows have."""
    if rows.is_empty():
        return NO_PROBLEMS
    words = pl.lit(explanation) if isinstance(explanation, str) else explanation
    described = rows.with_columns(explanation=words).select(
        *(name for name in _PLACE if name in rows.columns),
        "explanation",
        check=pl.lit(check),
        severity=pl.lit(severity),
    )
    return FINDINGS.conform(described)


def invalid(rows: pl.DataFrame, check: str, explanation: str | pl.Expr) -> pl.DataFrame:
    """The reason to quarantine each row."""
    return flag(rows, check, "error", explanation)


def note(check: str, severity: Severity, explanation: str, **place: str | int) -> pl.DataFrame:
    """One problem, about the whole file unless `place` says more."""
    return FINDINGS.frame([vars(Problem(check, severity, explanation)) | place])


def gather(*problems: pl.DataFrame) -> pl.DataFrame:
    found = [frame for frame in problems if not frame.is_empty()]
    return pl.concat(found) if found else NO_PROBLEMS


def figure(value: pl.Expr | str, digits: int = 3) -> pl.Expr:
    """A number for a sentence: a few significant digits, and no trailing `.0`."""
    number = pl.col(value) if isinstance(value, str) else value
    return number.cast(pl.Float64).round_sig_figs(digits).cast(pl.String).str.strip_suffix(".0")
