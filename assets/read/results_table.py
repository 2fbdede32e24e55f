"""Tables of serving results with one run to a row: CSV, xlsx or Parquet."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from perflake.assets.read.reading import Figure, Format, Reading, Run
from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading, Table
from perflake.assets.read.vocabulary import Meaning, figure_meaning, is_vague, setup_column
from perflake.validations.problems import NO_PROBLEMS, gather, note
from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.relation import Column, real
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.errors import BadFile
from perflake.warehouse.storage.content import Content, Text

_STATED_COUNT = re.compile(r"(?<![\w.])(\d[\d,]*) (?:records?|results|rows)\b", re.IGNORECASE)
_STATED_DEVICES = re.compile(r"\bacross (\d+) (?:hardware|devices?)\b", re.IGNORECASE)
_TITLE_LINES = 6


def _meaning(heading: Heading) -> Meaning | None:
    meaning = figure_meaning(heading.text)
    return None if meaning and not meaning.unit and is_vague(heading.text) else meaning


def _is_header(headings: Sequence[Heading]) -> bool:
    names = {setup_column(heading.text) for heading in headings}
    return bool({"model", "hardware"} & names) and any(_meaning(h) for h in headings)


def _has_bars(content: Text, table: Table) -> bool:
    """Such a table is Markdown, and its document says more about it than its rows do."""
    return "|" in content.lines[(table.header_line or 1) - 1]


def read(content: Content, path: str) -> Reading | None:
    tables = find_tables(content, Header("model|hardware|gpu|device|accelerator", _is_header))
    if not tables or (isinstance(content, Text) and any(_has_bars(content, t) for t in tables)):
        return None
    runs, rejected, findings = [], [], []
    for table in tables:
        its_runs, unreadable = _runs(table)
        runs += its_runs
        rejected.append(unreadable)
        findings.append(against_title(content, table.header_line, table.rows_in, its_runs))
    return Reading(
        sum(table.rows_in for table in tables),
        runs=runs,
        rejected=gather(*rejected),
        findings=gather(*findings),
    )


def _columns(table: Table) -> tuple[dict[Heading, Column], dict[Heading, Meaning]]:
    """The set-up columns and the figure columns. Two may not mean the same."""
    setup, figures = {}, {}
    seen: dict[object, Heading] = {}
    for heading in table.cells:
        if name := setup_column(heading.text):
            setup[heading] = RUNS[name]
            meant: object = name
        elif meaning := _meaning(heading):
            figures[heading] = meaning
            meant = (meaning.metric, meaning.stat)
        else:
            continue
        if (first := seen.setdefault(meant, heading)) != heading:
            both = f"the columns {first.text!r} and {heading.text!r}"
            raise BadFile(f"{both} mean the same. Rename or drop one.", table.header_line)
    return setup, figures


def _runs(table: Table) -> tuple[list[Run], pl.DataFrame]:
    setup, figures = _columns(table)
    wanted, cells = dict(setup), dict(table.cells)
    for heading, meaning in figures.items():
        _require_unit(table, heading, meaning)
        with_unit = replace(heading, unit=meaning.unit)
        cells[with_unit] = cells[heading]
        wanted[with_unit] = real(f"figure {heading.text}", "", METRICS[meaning.metric].unit)
    for heading in setup:
        if heading.key == "ctx_tg":  # `8192` or `8192/256`: the context, then the tokens generated
            both = cells[heading].cast(pl.String)
            cells[heading] = both.str.replace(r"\s*/.*", "")
            if "output_tokens" not in {column.name for column in setup.values()}:
                cells[Heading.of("tg")] = both.str.extract(r"/\s*(\d.*)")
                wanted[Heading.of("tg")] = RUNS["output_tokens"]
    rows, rejected = replace(table, cells=cells).typed(wanted)

    position = {line: index for index, line in enumerate(table.lines)}
    others = [heading for heading in table.cells if heading not in setup | figures]

    def run(row: dict[str, object]) -> Run:
        line = int(str(row["source_row"]))
        written = {heading: column[position[line]] for heading, column in table.cells.items()}
        return Run(
            line,
            {
                name: value
                for name, value in row.items()
                if name in RUNS.schema and name != "source_row"
            },
            [
                Figure(meaning.metric, meaning.stat, value, heading.text, str(written[heading]))
                for heading, meaning in figures.items()
                if isinstance(value := row[f"figure {heading.text}"], float)
            ],
            {h.key: str(written[h]) for h in others if written[h] is not None},
        )

    return [run(row) for row in rows.iter_rows(named=True)], rejected


def _require_unit(table: Table, heading: Heading, meaning: Meaning) -> None:
    """Times come in seconds as often as in ms, and a bare `throughput` may count requests."""
    if meaning.unit or not (
        METRICS[meaning.metric].unit == "ms" or "unspecified" in meaning.metric
    ):
        return
    cells = table.cells[heading].cast(pl.String)
    bare = cells.str.contains(r"\d$").fill_null(False)
    if bare.any():
        raise BadFile(
            f"{heading.text} {cells.filter(bare)[0]!r} is ambiguous: it has no unit. Put one in "
            f"the header, as in '{heading.text} ({METRICS[meaning.metric].unit})'.",
            table.lines.filter(bare)[0],
        )


def against_title(
    content: Content, header_line: int | None, rows: int, runs: list[Run]
) -> pl.DataFrame:
    """A title such as "48 records across 3 hardware" tells whether the table was copied whole."""
    if not isinstance(content, Text) or header_line is None:
        return NO_PROBLEMS
    title = "\n".join(content.lines[: header_line - 1].tail(_TITLE_LINES))
    devices = len({run.setup.get("hardware") for run in runs} - {None})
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


FORMAT = Format("results_table", "a table of serving results", read, "runs", order=3)
