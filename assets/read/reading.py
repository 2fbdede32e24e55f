"""What a reader hands back: the file's rows under the source's own names.

Canonical names and identifiers do not belong here; assets/harmonise adds them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from perflake.validations.problems import NO_PROBLEMS, Severity
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.storage.content import Content


@dataclass(frozen=True)
class KernelRows:
    op: Op
    rows: pl.DataFrame
    """`source_row`, `latency_ms`, the op's columns, and those target columns that the file has."""
    folder: Mapping[str, str] = field(default_factory=dict)
    """The target that upstream's folders name. It wins over the columns."""
    dtype_meanings: Mapping[str, str] = field(default_factory=dict)
    """Dtype names that mean something else in this format."""


@dataclass(frozen=True)
class Figure:
    metric: str
    stat: str | None
    value: float
    """In the metric's own unit."""
    reported_name: str
    reported_value: str
    divided_by: int | None = None
    """The GPU count behind a figure per GPU."""


@dataclass(frozen=True)
class Problem:
    check: str
    severity: Severity
    explanation: str


@dataclass(frozen=True)
class Run:
    """Several may share a line, as in a matrix or in JSON without line breaks."""

    source_row: int
    setup: Mapping[str, Any]
    """Columns of serving.runs."""
    figures: Sequence[Figure]
    extra: Mapping[str, Any] = field(default_factory=dict)
    findings: Sequence[Problem] = ()
    failure: Problem | None = None
    """Why it measured nothing, and goes to the quarantine."""
    text: str | None = None
    """As the file has it, where that is not just its line."""


@dataclass(frozen=True)
class Claim:
    figure: Figure
    quote: str
    source_row: int
    source_column: int
    reason: str
    setup: Mapping[str, Any]


@dataclass(frozen=True)
class Reading:
    rows_in: int
    """Counted apart from the rows below, so that a row that gets lost is noticed."""
    kernels: Sequence[KernelRows] = ()
    runs: Sequence[Run] = ()
    claims: Sequence[Claim] = ()
    records: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Rows for other tables, by the table's name."""
    rejected: pl.DataFrame = field(default_factory=lambda: NO_PROBLEMS)
    findings: pl.DataFrame = field(default_factory=lambda: NO_PROBLEMS)
    credit: str | None = None
    licence: str | None = None


@dataclass(frozen=True)
class Format:
    name: str
    description: str
    read: Callable[[Content, str], Reading | None]
    """From a file's content and path. None for another format; BadFile for a broken one."""
    yields: Literal["kernels", "runs", "records"]
    """Which part of a `Reading` it fills, and so which checks its files depend on."""
    order: int = 0
    """Readers that accept less come first."""
    reads_pages: bool = False
    """Whether its data may be inside an HTML page."""
