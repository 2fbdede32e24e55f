"""A shapes file: any table with an op's shape columns. A whole kernel table serves as one."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from perflake.assets.read.publishers.aiconfigurator.kernels import DTYPE_MEANINGS
from perflake.assets.read.publishers.aiconfigurator.layout import is_own_table
from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.kernels import column_name
from perflake.assets.read.tables.table import Heading, Table
from perflake.validations.problems import gather
from perflake.validations.rows import schemas
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.errors import BadFile, PerflakeError
from perflake.warehouse.storage.content import MAX_FILE_BYTES, open_content


def read(path: Path, op: Op, catalog: Catalog) -> pl.DataFrame:
    """One bad row refuses the file: a sweep must not quietly cover less than was asked."""

    def is_header(headings: Sequence[Heading]) -> bool:
        return {column_name(heading) for heading in headings} >= {*op.shape}

    try:
        with path.open("rb") as file:
            tables = find_tables(
                open_content(file.read(MAX_FILE_BYTES + 1)), Header("dtype", is_header)
            )
        if not tables:
            raise BadFile(f"a shapes file for {op.name} needs the columns {', '.join(op.shape)}.")
        return pl.concat((_shapes(table, path, op, catalog) for table in tables), how="diagonal")
    except (BadFile, OSError) as error:
        raise PerflakeError(f"{path}: {getattr(error, 'strerror', error)}") from None


def _shapes(table: Table, path: Path, op: Op, catalog: Catalog) -> pl.DataFrame:
    names = {heading: column_name(heading) for heading in table.cells}
    rows, unreadable = table.typed(
        {h: op.relation[name] for h, name in names.items() if name in op.swept_key}
    )
    rows, invalid = schemas.validate(rows.cast({pl.Categorical: pl.String}), op.relation.columns)
    for problem in gather(unreadable, invalid).sort("source_row").head(1).to_dicts():
        raise BadFile(problem["explanation"], problem["source_row"])
    meanings = DTYPE_MEANINGS if is_own_table(table, path.resolve().as_posix()) else {}
    return rows.with_columns(
        pl.col(column).replace(
            {
                d: meanings.get(d.lower()) or catalog.canonical("dtype", d)
                for d in rows[column].unique()
            }
        )
        for column in op.dtype_columns
    )
