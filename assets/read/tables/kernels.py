"""Anyone's kernel latency table: which op each row is of, and the types of its columns.

Here every word means what it says. A publisher's quirks belong to that publisher's reader.
"""

import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, reduce

import polars as pl

from perflake.assets.read.reading import DAY, KernelRows, Reading
from perflake.assets.read.tables.find import Header
from perflake.assets.read.tables.table import Heading, Table
from perflake.assets.read.text.dates import parse_dates
from perflake.validations.problems import NO_PROBLEMS, gather, note
from perflake.warehouse.catalog.kernel_columns import DATE_COLUMNS, KERNEL_COLUMNS, MEASURE_COLUMNS
from perflake.warehouse.catalog.metrics import convert
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.ops import OPS, op_of
from perflake.warehouse.catalog.relation import Column, real, text
from perflake.warehouse.catalog.relations.tables import TABLES
from perflake.warehouse.errors import BadFile
from perflake.warehouse.labels import LABEL, distinct
from perflake.warehouse.storage.content import Content, Text

_LABELS = {
    "device": "hardware",
    "hardware": "hardware",
    "gpu": "hardware",
    "version": "framework_version",
    "framework_version": "framework_version",
    "framework": "framework",
    "op_name": "op_name",
    "kernel_source": "kernel_source",
    "timing_method": "timing_method",
}
_LATENCIES = {"latency": None, **{f"latency_{unit}": unit for unit in ("ms", "us", "ns", "s")}}
_SPELLINGS = {name.replace("_", ""): name for name in (*KERNEL_COLUMNS, *_LABELS, *_LATENCIES)}
_OURS = {column.name for op in OPS.values() for column in op.relation.columns} - {*KERNEL_COLUMNS}
_TIME = re.compile(r"latency|.+_(ms|us)")


@lru_cache(maxsize=1024)
def column_name(heading: Heading) -> str:
    name = _SPELLINGS.get(heading.key.replace("_", ""), heading.key)
    return "latency" if name in _LATENCIES else _LABELS.get(name, name)


def _is_header(headings: Sequence[Heading]) -> bool:
    names = {column_name(heading) for heading in headings}
    is_timed = any(_TIME.fullmatch(name) for name in names)
    return (is_timed and bool({"op_name", "kernel_source"} & names)) or bool(_fitting(names))


def _fitting(names: set[str]) -> list[Op]:
    return [op for op in OPS.values() if names.issuperset(op.shape)]


HEADER = Header(r"latency|[_ ](us|ms)\b|op.?name|dtype", _is_header)


def read(content: Content, tables: Sequence[Table], named: str | None, is_sure: bool) -> Reading:
    """`named` is the op in the file's name. Unless it `is_sure`, it only settles a tie."""
    kernels, rejected, findings = [], [], [_cut_short(content, tables[-1])]
    for table in tables:
        rejected.append(table.malformed)
        for op, part in _by_kind(table, named, is_sure):
            kernel, unreadable, remarks = _read_kind(op, part)
            kernels.append(kernel)
            rejected.append(unreadable)
            findings.append(remarks)
    return Reading(
        sum(table.rows_in for table in tables),
        kernels=kernels,
        rejected=gather(*rejected),
        findings=gather(*findings),
    )


def _by_kind(table: Table, named: str | None, is_sure: bool) -> Iterator[tuple[Op, Table]]:
    """Split a table by the kind of its rows."""
    names = {column_name(heading) for heading in table.cells}
    column = next((cells for h, cells in table.cells.items() if column_name(h) == "op_name"), None)
    whole = replace(table, malformed=NO_PROBLEMS)
    if named and is_sure:
        yield OPS.get(named) or _undeclared(named), whole
    elif column is None or column.null_count() == len(column):
        yield _kind(None, names, named, table.header_line), whole
    else:
        column = column.cast(pl.String)
        # A row that does not name its op is taken to be like most of the others.
        column = column.fill_null(column.drop_nulls().mode().min())
        ops = {v: _kind(slug(v), names, named, table.header_line) for v in distinct(column)}
        for op in {op.name: op for op in ops.values()}.values():
            its_rows = column.is_in([value for value in ops if ops[value].name == op.name])
            cells = {heading: cells.filter(its_rows) for heading, cells in table.cells.items()}
            yield op, replace(whole, cells=cells, lines=table.lines.filter(its_rows))


def _kind(op_name: str | None, names: set[str], named: str | None, line: int | None) -> Op:
    fitting = _fitting(names)
    meant = [op for op in OPS.values() if op_name == op.name or op_name in op.op_names]
    # Several kinds share one op_name and their columns, and only the file's name tells them apart.
    if named in OPS and OPS[named] in fitting and not (op_name in OPS and op_name != named):
        return OPS[named]
    if both := [op for op in meant if op in fitting]:
        return min(both, key=lambda op: len(names.difference(op.upstream_columns)))
    if op_name in OPS:
        return OPS[op_name]  # Reading it then names the columns that are missing.
    closest = [op for op in fitting if not any({*op.shape} < {*other.shape} for other in fitting)]
    if op_name is None and len(closest) == 1:
        return closest[0]
    if kind := named or op_name:
        return OPS.get(kind) or _undeclared(kind)
    options = ", ".join(op.name for op in closest) or "no known kind of kernel"
    raise BadFile(f"its columns fit {options}. Add an op_name column that says which it is.", line)


def _undeclared(kind: str) -> Op:
    name = re.sub(r"[^a-z0-9_]", "", slug(kind))[:60]
    is_free = name[:1].isalpha() and f"kernels.{name}" not in TABLES and name not in OPS
    return op_of(name if is_free else f"op_{name}", ())


def _read_kind(op: Op, table: Table) -> tuple[KernelRows, pl.DataFrame, pl.DataFrame]:
    headings = _headings(table)
    findings = []
    if op.name not in OPS:
        op = _fitted_to(op, headings)
        summed = " + ".join(op.latency_from)
        words = (
            f"'{op.name}' is not a kind of table that perflake knows. It is loaded as {op.table}"
        )
        findings.append(note("unknown_kind", "warning", f"{words}, with latency_ms from {summed}."))
    if missing := [name for name in (*op.shape, *op.latency_from) if name not in headings]:
        raise BadFile(
            f"a {op.name} table needs the column {', '.join(missing)}; this one has "
            f"{', '.join(heading.text for heading in table.cells)}.",
            table.header_line,
        )

    wanted = {heading: _column(name, heading, table) for name, heading in headings.items()}
    if "latency" in headings:
        heading = headings["latency"]
        unit = heading.unit or _LATENCIES[_SPELLINGS[heading.key.replace("_", "")]]
        stated = replace(heading, unit=unit or op.latency_from.get("latency", "ms"))
        table = replace(table, cells={**table.cells, stated: table.cells[heading]})
        del wanted[heading]
        wanted[stated] = real("latency", "", "ms")
    rows, rejected = table.typed(wanted)

    # `latency` is in ms by now, and the other columns of times keep the source's unit.
    units = op.latency_from | {"latency": "ms"}
    times = [rows[name] * convert(1, units[name], "ms") for name in op.latency_from]
    columns = {column.name: column for column in rows if column.name != "latency"}
    if "framework_version" in columns and table.semicolons:
        version = columns["framework_version"]
        columns["framework_version"] = version.str.replace(r"^(\d+),(\d+)$", "$1.$2")
    rows = pl.DataFrame(
        {name: c.cast(LABEL) if c.dtype == pl.String else c for name, c in columns.items()}
        | {"latency_ms": reduce(operator.add, times)}
    )

    expected = {
        *op.upstream_columns,
        *MEASURE_COLUMNS,
        *DATE_COLUMNS,
        *_LABELS.values(),
        "latency_ms",
        "source_row",
    }
    if (new := [name for name in rows.columns if name not in expected]) and op.name in OPS:
        words = f"{op.table} gains columns that perflake does not know for it: {', '.join(new)}."
        findings.append(note("unknown_column", "info", words))
    if dated := next((name for name in DATE_COLUMNS if name in rows.columns), None):
        try:
            days = parse_dates(rows[dated].cast(pl.String), rows["source_row"])
            rows = rows.with_columns(days.alias(DAY))
        except BadFile as error:  # The timings are good without their day.
            findings.append(
                note("ambiguous_date", "warning", f"It has no measured_on, as at {error}")
            )
    return KernelRows(op, rows), rejected, gather(*findings)


def _headings(table: Table) -> dict[str, Heading]:
    """Headings by the name they load under. None may take a name that perflake fills itself."""
    headings: dict[str, Heading] = {}
    for heading in table.cells:
        name = column_name(heading)
        if name in headings and (name == "latency" or name in KERNEL_COLUMNS):
            both = f"{headings[name].text!r} and {heading.text!r}"
            raise BadFile(f"{both} both mean {name}. Drop one of them.", table.header_line)
        while name in headings or (name in _OURS and name not in _LABELS.values()):
            name = f"upstream_{name}"
        headings[name] = heading
    return headings


def _column(name: str, heading: Heading, table: Table) -> Column:
    if name in _LABELS.values():
        return text(name, "")
    if name in KERNEL_COLUMNS:
        column = KERNEL_COLUMNS[name]
        return column if column.unit in ("ms", "W") else replace(column, unit=None)
    is_time = _TIME.fullmatch(name)
    return Column.undeclared(name, "DOUBLE" if is_time else table.guess_type(heading))


def _fitted_to(op: Op, headings: dict[str, Heading]) -> Op:
    """An undeclared kind, with the known columns and the time columns that this table has."""
    times = {name: found[1] or "ms" for name in headings if (found := _TIME.fullmatch(name))}
    if "latency" in times or not times:
        times = {"latency": "ms"}
    # DeepEP's stages add up. Nothing says that other time columns do, so the first one counts.
    summed = times if times.keys() <= MEASURE_COLUMNS else dict([next(iter(times.items()))])
    return replace(op_of(op.name, headings), latency_from=summed)


def _cut_short(content: Content, table: Table) -> pl.DataFrame:
    """A file that is cut inside its very last number still has all its cells."""
    heading, cells = [*table.cells.items()][-1]
    if not isinstance(content, Text) or content.text.endswith("\n") or len(cells) < 2:
        return NO_PROBLEMS
    lengths = cells.str.len_chars().fill_null(0)
    is_last_line = table.lines[-1] == content.height
    if not is_last_line or (lengths[:-1] > 2 * lengths[-1]).sum() < 0.9 * (len(cells) - 1):
        return NO_PROBLEMS
    words = (
        f"The file may be truncated: it ends without a line break, and its last {heading.text}, "
        f"{cells[-1]}, has far fewer digits than the others."
    )
    return note("possibly_truncated", "warning", words, source_row=content.height)
