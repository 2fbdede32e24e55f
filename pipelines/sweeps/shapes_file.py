"""A shapes file: any table with an op's shape columns. A whole kernel table serves as one."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from perflake.assets.read.publishers.aiconfigurator.kernels import DTYPE_MEANINGS
from perflake.assets.read.publishers.aiconfigurator.layout import own_rows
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
        {h: op.relation[name] for h, name in names.items() if name in op.key}
    )
    rows, invalid = schemas.validate(rows.cast({pl.Categorical: pl.String}), op.relation.columns)
    for problem in gather(unreadable, invalid).sort("source_row").head(1).to_dicts():
        raise BadFile(problem["explanation"], problem["source_row"])
    is_aiconfigurators = own_rows(table, path.resolve().as_posix())

    def canonical(column: str) -> pl.Expr:
        usual = {dtype: catalog.canonical("dtype", dtype) for dtype in rows[column].unique()}
        theirs = {dtype: DTYPE_MEANINGS.get(dtype.lower(), usual[dtype]) for dtype in usual}
        written = pl.col(column)
        return (
            pl.when(is_aiconfigurators)
            .then(written.replace(theirs))
            .otherwise(written.replace(usual))
        )

    return rows.with_columns(map(canonical, op.dtype_columns))
