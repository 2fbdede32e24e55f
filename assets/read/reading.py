"""What a reader declares, and what it hands back: the file's rows under the source's own names.

Canonical names and identifiers do not belong here; assets/stage adds them.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from perflake.assets.read.text.json_nodes import Node
from perflake.validations.problems import NO_PROBLEMS, Problem
from perflake.warehouse.catalog.metrics import Metric
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.publishers import Publisher
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.storage.content import Content, Text

DAY = "_measured_on"
"""The column of kernel rows for the day of each. The lake keeps the last day of each dataset."""


@dataclass(frozen=True)
class KernelRows:
    op: Op
    rows: pl.DataFrame
    """`source_row`, `latency_ms`, the op's columns, and what the file has of a target and a DAY."""
    folder: Mapping[str, str] = field(default_factory=dict)
    """The target that the publisher's folders name. It wins over the columns."""
    dtype_meanings: Mapping[str, str] = field(default_factory=dict)
    """Dtype names by which the publisher means something else than everyone else does."""
    timing_methods: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """How the publisher is known to have timed the op, by canonical framework and version."""


@dataclass(frozen=True)
class Figure:
    metric: Metric
    stat: str | None
    value: float
    """The value is in the metric's own unit."""
    reported_name: str
    reported_value: str
    divided_by: int | None = None
    """The GPU count behind a figure per GPU."""


@dataclass(frozen=True)
class Run:
    source_row: int
    """Several runs may share a line, as in a matrix or in JSON without line breaks."""
    setup: Setup
    """What its own record or row states."""
    figures: Sequence[Figure]
    extra: Mapping[str, object] = field(default_factory=dict)
    """What the source reports beyond the set-up and the figures."""
    findings: Sequence[Problem] = ()
    failure: Problem | None = None
    """Why it measured nothing, and goes to the quarantine."""
    text: str | None = None
    """The run as the file has it, where that is not just its line."""
    tool: str | None = None
    claim_id: str | None = None
    """The accepted claim that it was made from."""
    heading: Setup = field(default_factory=Setup)
    """What the headings, caption and lines such as `GPU: H100` above it state."""
    command: Setup = field(default_factory=Setup)
    """What the commands above it state."""
    names_architecture: bool = False
    """Whether its `model` is only an architecture, like llama-bench's `llama 7B` for Mistral."""
    identity: tuple[object, ...] | None = None
    """What names the measurement, for a publisher that lists one several times. It counts once."""
    publisher: Publisher | None = None
    """Whose published record it is, if its tool also writes other people's."""
    other_rows: Collection[int] = ()
    """Lines that it was read from, besides its own line or text."""


@dataclass(frozen=True)
class Claim:
    """A figure whose meaning is only suggested, and that a person has to review."""

    figure: Figure
    quote: str
    source_row: int
    source_column: int
    reason: str
    setup: Setup


@dataclass(frozen=True)
class Reading:
    rows_in: int
    """It is counted apart from the rows below, so that a row that gets lost is noticed."""
    kernels: Sequence[KernelRows] = ()
    runs: Sequence[Run] = ()
    claims: Sequence[Claim] = ()
    records: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Rows for other tables, by the table's name."""
    rejected: pl.DataFrame = field(default_factory=lambda: NO_PROBLEMS)
    findings: pl.DataFrame = field(default_factory=lambda: NO_PROBLEMS)
    credit: str | None = None
    licence: str | None = None
    publisher: Publisher | None = None
    """Its rows state their own set-ups, so nothing around them or near the file is taken."""


@dataclass(frozen=True)
class Format:
    name: str
    description: str
    read: Callable[[Content, str], Reading | None]
    """It takes content and path, returns None for another format, and may raise BadFile."""
    yields: Literal["kernels", "runs", "records"]
    """Which part of a `Reading` it fills, and so which later steps its files depend on."""
    version: int = field(kw_only=True)
    """Raise it when the same bytes give other rows. Lakes then read its files again."""
    order: int = 0
    """Readers that accept less have a lower number, and are tried first."""
    reads_pages: bool = False
    """Whether its data may be inside an HTML page."""
    uses_tools: bool = False
    """Whether it hands a file to the tools, so that their versions count as its own."""


@dataclass(frozen=True)
class Tool:
    """A benchmark tool. Its output may be anywhere in a file, and beside that of other tools."""

    name: str
    json_keys: tuple[str, ...]
    """Its JSON has at least one of these keys. Text without any is not parsed for it."""
    from_json: Callable[[Node], Sequence[Run]]
    """It takes a JSON object, and returns no run if the object is not this tool's."""
    from_text: Callable[[Text], Iterable[Run]] = lambda _: ()
    version: int = field(kw_only=True)
    """Raise it when the same bytes give other runs."""
    order: int = 0
    """Tools that accept less have a lower number, and are tried first."""
    warm_up_paths: str | None = None
    """A pattern for the paths of files that look like its results, and hold only a warm-up."""
