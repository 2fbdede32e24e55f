"""A set-ups file: any table with a set-up's columns. A bad row gets a reason of its own."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading, Table
from perflake.assets.read.text.vocabulary import setup_field
from perflake.warehouse.catalog.relation import Column, real
from perflake.warehouse.errors import BadFile, PerflakeError, UsageError
from perflake.warehouse.models.serving.predictor import RESULT
from perflake.warehouse.models.serving.setups import COLUMNS, REQUIRED
from perflake.warehouse.storage.content import MAX_FILE_BYTES, Content, Parquet, open_content

MOST_ROWS = 100_000

_MEANS = ("input_tokens", "output_tokens")
_OWN = {column.name: column for column in COLUMNS}
# A run's fields and other words, with the column that each would have to be called to be used.
_MEANT = {
    "expert_parallel": "ep",
    "pipeline_parallel": "pp",
    "attention_dp_size": "attention_dp",
    **dict.fromkeys(("data_parallel", "decode_workers", "replicas"), "workers"),
    **dict.fromkeys(("prefill_tp", "prefill_tp_size"), "prefill_gpus"),
    **dict.fromkeys(("num_speculative_tokens", "speculation", "mtp", "nextn"), "draft_tokens"),
}


def read(path: Path) -> pl.DataFrame:
    """Its columns in order, and the `reason` for which a row could not be read."""
    try:
        with path.open("rb") as file:
            return _setups(open_content(file.read(MAX_FILE_BYTES + 1)))
    except (BadFile, OSError) as error:
        raise PerflakeError(f"{path}: {getattr(error, 'strerror', error)}") from None


def of_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """A frame is read as a Parquet file is, but the caller's own columns keep their types."""
    if objects := [name for name, dtype in frame.schema.items() if dtype == pl.Object]:
        raise UsageError(f"setups: {objects[0]} holds Python objects. Make them text or numbers.")
    try:
        rows = _setups(Parquet(frame))
    except BadFile as error:
        raise UsageError(f"setups: {error}") from None
    passed = {*rows.columns} & {*frame.columns} - {*_OWN, "reason"}
    return rows.with_columns(frame[name] for name in passed)


def _setups(content: Content) -> pl.DataFrame:
    def is_header(headings: Sequence[Heading]) -> bool:
        return len({heading.key for heading in headings} & {*REQUIRED}) > 2

    if not (tables := find_tables(content, Header("model|hardware|gpus", is_header))):
        raise BadFile(f"a set-ups file needs the columns {', '.join(REQUIRED)}.")
    if (count := sum(table.rows_in for table in tables)) > MOST_ROWS:
        raise BadFile(f"it has {count:,} rows, and the limit is {MOST_ROWS:,}. Split it.")
    return pl.concat(map(_rows, tables), how="diagonal_relaxed").cast({pl.Categorical: pl.String})


def unused(rows: pl.DataFrame) -> Iterator[str]:
    """A warning for each column that looks like one of a set-up, which the file lacks."""
    for name in (name for name in rows.columns if name not in _OWN):
        key = setup_field(name) or Heading.of(name).key
        words = f"The column {name} is only passed through."
        meant = _MEANT.get(key) or next(iter(get_close_matches(key, _OWN, cutoff=0.85)), None)
        if meant and meant not in rows.columns:
            yield f"{words} To use it, call it {meant}."
        elif key == "tensor_parallel" and _differ(rows[name], rows["gpus"]):
            yield f"{words} A worker's split follows from gpus, pp and attention_dp."


def _differ(one: pl.Series, other: pl.Series) -> bool:
    return bool((one.cast(pl.String) != other.cast(pl.String)).any())


def _rows(table: Table) -> pl.DataFrame:
    if missing := [name for name in REQUIRED if name not in {h.key for h in table.cells}]:
        raise BadFile(f"the header lacks {', '.join(missing)}.", table.header_line)
    columns = {heading: _column(table, heading) for heading in table.cells}
    numbers = [
        table.cells[heading]
        for heading, column in columns.items()
        if column.type in ("BIGINT", "DOUBLE") and table.cells[heading].dtype == pl.String
    ]
    lines = pl.concat([table.lines, table.malformed["source_row"]]).sort()
    rows, problems = lines.to_frame("source_row"), [table.malformed]
    # Column by column, so that a row keeps the cells that could be read.
    for heading, column in columns.items():
        values, unreadable = table.typed({heading: column}, numbers)
        rows = rows.join(values, on="source_row", how="left", maintain_order="left")
        problems += [unreadable] * (column.name in _OWN)
    reasons = pl.concat(problems).unique("source_row", keep="first")
    said = reasons.select(
        "source_row", reason=pl.format("Line {}: {}", "source_row", "explanation")
    )
    return rows.join(said, on="source_row", how="left", maintain_order="left").drop("source_row")


def _may_have_decimals(table: Table, heading: Heading) -> bool:
    """A comma before three digits marks thousands, unless semicolons part the cells."""
    decimals = r"\d[.,]\d" if table.semicolons else r"\.\d|,(\d{1,2}|\d{4,})\b"
    return bool(table.cells[heading].cast(pl.String).str.contains(decimals).any())


def _column(table: Table, heading: Heading) -> Column:
    """A column of the user's own keeps its name, unless the answer has one of that name."""
    if heading.key in _MEANS and _may_have_decimals(table, heading):
        return real(heading.key, "")
    if heading.key in _OWN:
        return _OWN[heading.key]
    is_taken = heading.text in (*RESULT, "source_row")
    return Column("given_" * is_taken + heading.text, table.guess_type(heading), "")
