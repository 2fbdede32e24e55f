"""Which parts hold a candidate's rows. Only a table whose rows have changed is written again."""

from collections.abc import Iterable

import polars as pl

from perflake.warehouse.catalog.relation import POLARS_TYPES, SqlType
from perflake.warehouse.catalog.relations.tables import COUNTS, PIECES, TABLES
from perflake.warehouse.releases import precedence
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.storage import parts
from perflake.warehouse.storage.lake import Lake


def place(lake: Lake, base: Release, contents: Contents) -> tuple[Contents, dict[str, Table]]:
    """The tables for a manifest, and the settled `contents` with each piece's part filled in."""
    tables: dict[str, Table] = {}
    placed = [PIECES.frame()]
    for (op,), pieces in contents[PIECES].group_by("op"):
        name = f"kernels.{op}"
        tables[name], pieces = _kernel_table(lake, name, pieces, base.tables.get(name))
        placed.append(pieces)
    contents = contents.replace(PIECES, pl.concat(placed))

    for name, relation in TABLES.items():
        order = [c for c in ("file_id", "source_row", "dataset_id") if c in relation.schema]
        rows = contents[relation]
        rows = rows.sort(order, maintain_order=True) if "file_id" in order else rows
        held = precedence.held_back(contents, relation)
        before = base.tables.get(name, Table({}, {}))
        tables[name] = Table(
            parts.columns_of(relation.schema),
            _store(lake, name, rows.filter(~held), before.parts),
            _store(lake, name, rows.filter(held), before.held),
        )
    return contents, dict(sorted(tables.items()))


def _store(lake: Lake, name: str, rows: pl.DataFrame, before: dict[str, int]) -> dict[str, int]:
    if rows.is_empty():
        return {}
    # Rows are compared, not bytes: a new Polars may write the same rows differently.
    if sum(before.values()) == rows.height and parts.read(lake, name, before).equals(rows):
        return before
    return {parts.write(lake, name, rows): rows.height}


def _kernel_table(
    lake: Lake, name: str, pieces: pl.DataFrame, before: Table | None
) -> tuple[Table, pl.DataFrame]:
    """List the parts of one op's pieces. A part is written again only if it no longer fits."""
    known: dict[str, tuple[dict[str, SqlType], int]] = {}
    if before:
        known = {p: (before.columns, rows) for p, rows in (before.parts | before.held).items()}
    described = {
        p: known.get(p) or parts.describe(lake, name, p) for p in sorted({*pieces["part"]})
    }
    columns = _widest(columns for columns, _ in described.values())

    def fits(part: str, its_pieces: pl.DataFrame) -> bool:
        """Whether it has the table's columns, and all of its rows count or none do."""
        its_columns, rows = described[part]
        whole = its_pieces["row_count"].sum() >= rows and its_pieces.select(COUNTS).n_unique() == 1
        return whole and its_columns == columns

    placed = []
    for (part,), its_pieces in pieces.group_by("part"):
        if not fits(part, its_pieces):
            its_pieces = _write_apart(lake, name, part, its_pieces, columns)
            described |= {new: parts.describe(lake, name, new) for new in its_pieces["part"]}
        placed.append(its_pieces)
    pieces = pl.concat(placed)

    def listed(condition: pl.Expr) -> dict[str, int]:
        return {part: described[part][1] for part in sorted({*pieces.filter(condition)["part"]})}

    return Table(columns, listed(COUNTS), listed(~COUNTS)), pieces


def _widest(layouts: Iterable[dict[str, SqlType]]) -> dict[str, SqlType]:
    """All columns of all parts. Files may disagree on the type of one that is not declared."""
    columns: dict[str, SqlType] = {}
    for layout in layouts:
        for name, sql_type in layout.items():
            both = {sql_type, columns.get(name, sql_type)}
            numeric = both == {"BIGINT", "DOUBLE"}
            columns[name] = sql_type if len(both) == 1 else "DOUBLE" if numeric else "VARCHAR"
    return columns


def _write_apart(
    lake: Lake, name: str, part: str, its_pieces: pl.DataFrame, columns: dict[str, SqlType]
) -> pl.DataFrame:
    rows = parts.read(lake, name, [part])
    rows = rows.with_columns(
        (pl.col(column) if column in rows.columns else pl.lit(None))
        .cast(POLARS_TYPES[sql_type])
        .alias(column)
        for column, sql_type in columns.items()
    ).select(*columns)
    written = [
        parts.write(lake, name, rows.filter(file_id=file_id, dataset_id=dataset_id))
        for file_id, dataset_id in its_pieces.select("file_id", "dataset_id").iter_rows()
    ]
    return its_pieces.with_columns(part=pl.Series(written))
