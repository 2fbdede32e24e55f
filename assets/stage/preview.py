"""What `ingest` would load from one file, by the same code and without a lake."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from perflake.assets.fetch import context, inferred
from perflake.assets.fetch.fetched import RawFile
from perflake.assets.fetch.given import Given
from perflake.assets.stage import loading
from perflake.assets.stage.parsing import parse
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.serving_views import figure_column
from perflake.warehouse.errors import BadFile, PerflakeError
from perflake.warehouse.releases.contents import RECORDS, Contents
from perflake.warehouse.storage.content import MAX_FILE_BYTES, too_large

# They say where a row is, or how it was spelled, and not what it holds.
_BOOKKEEPING = (
    r"^(file_id|dataset_id|run_id|claim_id|source_row|source_column|last_row|other_rows|fingerprint"
    r"|duplicate_of|proposal|supplied|setup_id|series_id|reported_.*)$"
)


@dataclass(frozen=True)
class Preview:
    rows: pl.DataFrame
    """Without the columns that are NULL throughout."""
    contents: Contents


def preview(path: Path, given: Given, catalog: Catalog) -> Preview:
    try:
        if path.is_dir():
            raise BadFile("it is a folder, and check reads one file.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large()
        data, place = path.read_bytes(), str(path.resolve())
        sha256 = hashlib.sha256(data).hexdigest()
        file = RawFile(place, path.name, sha256, len(data), place, place, given=given.supplied)
        file = replace(file, overridden=given.overridden, mapped=given.mapped)
        file = replace(file, context=context.of_folder(path.resolve().parent))
        [file] = inferred.of_files([file], inferred.top_of(Path(place)), lambda _: data, catalog)
        parsed = parse(file, data, catalog)
    except (BadFile, OSError) as error:
        raise PerflakeError(f"{path}: {getattr(error, 'strerror', error)}") from None

    frames: list[pl.DataFrame] = []

    def collect(table: str, rows: pl.DataFrame) -> str:
        rows = rows.rename({"op": "upstream_op"}, strict=False)
        frames.append(rows.select(pl.lit(table.removeprefix("kernels.")).alias("op"), pl.all()))
        return ""

    contents = loading.load([(file, parsed)], catalog, lambda _: data, collect)
    frames += [
        _wide_runs(contents) if t is RUNS else contents[t] for t in RECORDS if contents[t].height
    ]
    if not frames:
        return Preview(pl.DataFrame(), contents)
    rows = (
        pl.concat(frames, how="diagonal_relaxed")
        .sort("source_row", maintain_order=True)
        .select(pl.exclude(_BOOKKEEPING))
    )
    return Preview(rows.select(column for column in rows if column.count()), contents)


def _wide_runs(contents: Contents) -> pl.DataFrame:
    figures = contents[RUN_METRICS]
    names = [
        figure_column(metric, stat) for metric, stat in figures.select("metric", "stat").rows()
    ]
    wide = figures.with_columns(name=pl.Series(names)).pivot(
        "name", index="run_id", values="value", sort_columns=True
    )
    last = ("flags", "caveats", "extra")
    return (
        contents[RUNS]
        .join(wide, on="run_id", maintain_order="left")
        .select(pl.exclude(last), *last)
    )
