"""The rows of a lost kernel part, read again from the raw files."""

from functools import partial

import polars as pl

from perflake.assets.stage import loading
from perflake.assets.stage.files import stored_file
from perflake.assets.stage.parsing import parse
from perflake.warehouse.catalog.relation import POLARS_TYPES
from perflake.warehouse.catalog.relations.tables import FILES, PIECES
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import raw
from perflake.warehouse.storage.lake import Lake

# What a release recorded of a piece's rows. A reader that has changed since then may give others.
_RECORDED = ("file_id", "dataset_id", "fingerprint", "row_count", "flagged_rows", "error_rows")


def rebuild(lake: Lake, release: Release, table: str, part: str) -> pl.DataFrame | None:
    """None unless they are the rows that the release had. Its own catalog reads them."""
    snapshot = Snapshot(lake, release)
    wanted = snapshot[PIECES].filter(part=part)
    files = map(stored_file, snapshot[FILES].join(wanted, on="file_id", how="semi").to_dicts())
    parsed = ((file, parse(file, raw.read(lake, file.sha256), snapshot.catalog)) for file in files)
    written: dict[str, pl.DataFrame] = {}

    def keep(_: str, rows: pl.DataFrame) -> str:
        written[name := f"{rows['file_id'][0]} {rows['dataset_id'][0]}"] = rows
        return name

    again = loading.load(parsed, snapshot.catalog, partial(raw.read, lake), keep)[PIECES]
    same = again.join(wanted, on=_RECORDED, how="semi").sort("file_id", "dataset_id")
    if same.is_empty() or same.height != wanted.height:
        return None
    rows = pl.concat((written[name] for name in same["part"]), how="diagonal_relaxed")
    return rows.with_columns(
        (pl.col(name) if name in rows.columns else pl.lit(None))
        .cast(POLARS_TYPES[kind])
        .alias(name)
        for name, kind in release.tables[table].columns.items()
    ).select(*release.tables[table].columns)
