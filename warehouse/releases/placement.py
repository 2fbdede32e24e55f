"""Which parts hold a candidate's rows. Only a part whose rows have changed is written again."""

from collections.abc import Iterable

import polars as pl

from perflake.warehouse.catalog.relation import POLARS_TYPES, Relation, SqlType
from perflake.warehouse.catalog.relations.tables import COUNTS, PIECES, TABLES
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import precedence
from perflake.warehouse.releases.contents import MAY_REST, OF_FILES, Contents, in_order
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.storage import parts
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import each

Parts = dict[str, int]

PART_ROWS = 100_000
"""The most in a part of a table that is not a kernel table, and so the most that one row costs."""
_SMALL_PART_ROWS = 2_000


def place(lake: Lake, base: Release, contents: Contents) -> tuple[Contents, dict[str, Table]]:
    """The tables for a manifest, and the settled `contents` with each piece's part filled in."""
    tables: dict[str, Table] = {}
    placed = [PIECES.frame()]
    for (op,), pieces in contents[PIECES].group_by("op"):
        name = f"kernels.{op}"
        tables[name], pieces = _kernel_table(lake, name, pieces, base.tables.get(name))
        placed.append(pieces)
    contents = contents.replace(PIECES, pl.concat(placed))

    def table_of(relation: Relation) -> Table:
        columns, before = parts.columns_of(relation.schema), base.tables.get(relation.name)
        if before is None or before.columns != columns:  # All parts of a table are alike.
            before = Table(columns, {})
        rows, held = contents[relation], precedence.held_back(contents, relation)
        if relation not in OF_FILES:
            return Table(columns, _store_whole(lake, relation, rows, before.parts))
        resting = contents.resting if relation in MAY_REST else frozenset()
        return Table(
            columns,
            _store_by_file(lake, relation, rows.filter(~held), before.parts, resting),
            _store_by_file(lake, relation, rows.filter(held), before.held, resting),
        )

    tables |= zip(TABLES, each(table_of, TABLES.values()), strict=True)
    return contents, dict(sorted(tables.items()))


def _store_whole(lake: Lake, relation: Relation, rows: pl.DataFrame, before: Parts) -> Parts:
    # Rows are compared, not bytes: a new Polars may write the same rows differently.
    if parts.scan(lake, relation, before).collect().equals(rows):
        return before
    return _written(lake, relation, rows)


def _store_by_file(
    lake: Lake, relation: Relation, rows: pl.DataFrame, before: Parts, resting: frozenset[str]
) -> Parts:
    """Keep the parts that hold no row of a changed file, and write the rest anew."""
    old = parts.scan(lake, relation, before).filter(~is_among("file_id", resting))
    both = pl.concat([_digests(old.collect(engine="streaming")), _digests(rows)])
    changed = is_among("file_id", both.filter(both.is_unique())["file_id"].unique())
    if not both.is_unique().any():
        return before

    def is_touched(part: str) -> bool:
        return parts.scan(lake, relation, [part]).select(changed.any()).collect().item() is True

    kept = {part: count for part, count in before.items() if not is_touched(part)}
    rows = rows.filter(changed)
    # Parts no larger than what is written anyway go along. A table then has few small parts, and
    # each row is written again only a few times in its life.
    total = rows.height + sum(before[part] for part in before.keys() - kept)
    for part, count in sorted(kept.items(), key=lambda pair: pair[::-1]):
        if count <= max(total, _SMALL_PART_ROWS) and total + count <= PART_ROWS:
            total += kept.pop(part)
    others = parts.scan(lake, relation, sorted(before.keys() - kept)).filter(~changed).collect()
    return kept | _written(lake, relation, in_order(relation, pl.concat([others, rows])))


def _digests(rows: pl.DataFrame) -> pl.DataFrame:
    hashes = pl.DataFrame([rows["file_id"], rows.hash_rows().alias("hash")])
    return hashes.group_by("file_id").agg(pl.len(), pl.col("hash").sum())


def _written(lake: Lake, relation: Relation, rows: pl.DataFrame) -> Parts:
    return {parts.write(lake, relation.name, s): s.height for s in rows.iter_slices(PART_ROWS)}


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
