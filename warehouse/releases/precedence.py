"""Which rows count: superseding, withdrawal, duplicates and retractions.

Every status is derived here from stored facts (when a file came and went, fingerprints, the list
of retractions), so settling twice changes nothing and a retraction can be undone.
"""

from collections.abc import Sequence

import polars as pl

from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS, SETUP
from perflake.warehouse.catalog.relations.sweeps import EVIDENCE, MEASUREMENTS
from perflake.warehouse.catalog.relations.tables import (
    COLLECTIONS,
    COUNTS,
    DATASETS,
    FILES,
    FINDINGS,
    PIECES,
    RETRACTIONS,
)
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import duplicates, neighbourhoods, republished, restatements
from perflake.warehouse.releases.contents import OF_FILES, RECORDS, Contents

_PIECE = pl.concat_str("file_id", "dataset_id").alias("piece")
_WITHDRAWN = pl.col("withdrawn_in").is_not_null()
_LAST_SEEN = pl.col("withdrawn_in").fill_null(2**62)
_IS_DISTINCT = pl.col("duplicate_of").is_null() & ~pl.col("retracted")
_UNKNOWNS = pl.sum_horizontal(pl.col(column.name).is_null() for column in SETUP)
_VAGUE = (pl.col("gpu_count").is_null(), _UNKNOWNS, pl.col("source_row"))


def settle(contents: Contents) -> Contents:
    contents = _drop_superseded(contents)
    files, retracted = contents[FILES], _retracted(contents)
    status = (
        pl.when(is_among("file_id", contents[RETRACTIONS]["id"]))
        .then(pl.lit("retracted"))
        .when(_WITHDRAWN)
        .then(pl.lit("withdrawn"))
        .otherwise(pl.lit("current"))
    )
    pieces = _link_duplicates(contents[PIECES], files, "dataset_id", retracted).with_columns(
        status=pl.when("retracted")
        .then(pl.lit("retracted"))
        .when(pl.col("duplicate_of").is_not_null())
        .then(pl.lit("duplicate"))
        .otherwise(status)
    )
    told = neighbourhoods.is_told(files)
    runs = _link_duplicates(contents[RUNS], files, "run_id", retracted, told, within=_VAGUE)
    runs = _link_retellings(runs, contents[RUN_METRICS], told)
    runs = _linked(runs, republished.originals(runs.filter(_IS_DISTINCT), contents[RUN_METRICS]))
    return (
        contents.replace(FILES, files.with_columns(status=status))
        .replace(PIECES, pieces)
        .replace(DATASETS, _datasets(_with_collection_days(pieces.filter(COUNTS), contents)))
        .replace(RUNS, _link_restatements(runs, contents, told))
    )


def _link_retellings(runs: pl.DataFrame, metrics: pl.DataFrame, told: pl.Expr) -> pl.DataFrame:
    """Of two tellings of a run, the original is the data file's, or else the one that says more."""
    distinct = runs.filter(_IS_DISTINCT).join(
        metrics.group_by("run_id").len("figures"), on="run_id", how="left", maintain_order="left"
    )
    order = (republished.IS_SECOND_HAND, _WITHDRAWN, told, _UNKNOWNS, -pl.col("figures").cast(int))
    in_order = distinct.sort(order, maintain_order=True)
    return _linked(runs, duplicates.originals(in_order, metrics))


def _link_restatements(runs: pl.DataFrame, contents: Contents, told: pl.Expr) -> pl.DataFrame:
    """A document's row that repeats a run of a data file near it is that run's duplicate."""
    standing = runs.filter(~pl.col("retracted"))
    rows = standing.filter(told, pl.col("duplicate_of").is_null())
    data = standing.filter(
        ~told, pl.col("claim_id").is_null(), ~is_among("duplicate_of", rows["run_id"])
    )
    return _linked(runs, restatements.originals(rows, contents[RUN_METRICS], data, contents))


def _linked(runs: pl.DataFrame, found: dict[str, str]) -> pl.DataFrame:
    original = pl.coalesce("duplicate_of", "run_id").replace(found)
    return runs.with_columns(duplicate_of=pl.when(original != pl.col("run_id")).then(original))


def held_back(contents: Contents, relation: Relation) -> pl.Expr:
    """Which rows of a settled table are kept out of answers."""
    if relation not in OF_FILES or relation in (FILES, PIECES):
        return pl.lit(False)
    held = is_among("file_id", contents[RETRACTIONS]["id"])
    if "run_id" in relation.schema:
        runs = contents[RUNS].filter(_is_retracted("run_id", _retracted(contents)))
        held |= is_among("run_id", runs["run_id"])
    if "dataset_id" in relation.schema:
        pieces = contents[PIECES].filter(~COUNTS).select(_PIECE).to_series()
        held |= _PIECE.is_in(pieces.implode()).fill_null(False)
    if relation in (MEASUREMENTS, EVIDENCE):  # they go when their file's timings do
        held |= ~is_among("file_id", contents[PIECES].filter(COUNTS)["file_id"])
    return held


def _drop_superseded(contents: Contents) -> Contents:
    """A dataset's rows are those of the files that its source had last."""
    files = contents[FILES]
    pieces = (
        contents[PIECES]
        .join(files.select("file_id", "withdrawn_in"), on="file_id")
        .filter(_LAST_SEEN.eq(_LAST_SEEN.max().over("dataset_id")))
    )
    resting = pl.Series(list(contents.resting), dtype=pl.String)
    with_other_rows = pl.concat([resting, *(contents[table]["file_id"] for table in RECORDS)])
    not_replaced = _LAST_SEEN.eq(_LAST_SEEN.max().over("source", "name"))
    contents = contents.only_files(
        ~_WITHDRAWN
        | is_among("file_id", pieces["file_id"])
        | (not_replaced & is_among("file_id", with_other_rows))
    )
    still_there = _PIECE.is_in(pieces.select(_PIECE).to_series().implode()).fill_null(True)
    return contents.replace(PIECES, pieces).replace(
        FINDINGS, contents[FINDINGS].filter(still_there)
    )


def _retracted(contents: Contents) -> list[str]:
    """Retracted ids and fingerprints. They cannot be mistaken for each other."""
    retractions = contents[RETRACTIONS]
    return [*retractions["id"], *(one for many in retractions["fingerprints"] for one in many)]


def _is_retracted(id_column: str, retracted: list[str]) -> pl.Expr:
    return pl.any_horizontal(is_among(c, retracted) for c in (id_column, "file_id", "fingerprint"))


def _link_duplicates(
    rows: pl.DataFrame,
    files: pl.DataFrame,
    id_column: str,
    retracted: list[str],
    *last: pl.Expr,
    within: Sequence[pl.Expr] = (),
) -> pl.DataFrame:
    """Of rows with one fingerprint the original is the earliest, preferring current files.

    Rows that meet a condition of `last` give way to those that do not. `within` orders the copies
    in one file.
    """
    copies = ("fingerprint", "retracted")
    original = pl.col(id_column).first().over(copies)
    return (
        rows.join(files.select("file_id", "added_in", "withdrawn_in"), on="file_id")
        .with_columns(retracted=_is_retracted(id_column, retracted))
        .sort(_WITHDRAWN, *last, "added_in", "file_id", *within, id_column)
        .with_columns(duplicate_of=pl.when(pl.int_range(pl.len()).over(copies) > 0).then(original))
    )


def _datasets(pieces: pl.DataFrame) -> pl.DataFrame:
    merged = {
        "row_count": pl.sum("row_count"),
        "flagged_rows": pl.sum("flagged_rows"),
        "fingerprint": pl.col("fingerprint").sort().str.join("+"),
        "measured_on": pl.coalesce("measured_on", "collected_on").max(),
    }
    others = (name for name in DATASETS.schema if name not in (*merged, "dataset_id"))
    return (
        pieces.group_by("dataset_id")
        .agg(pl.col(others).first(), **merged)
        .sort("op", "hardware", "framework", "framework_version", "dataset_id")
    )


def _with_collection_days(pieces: pl.DataFrame, contents: Contents) -> pl.DataFrame:
    """`collected_on`, from upstream's notes that came with each table."""
    # In a folder that is not configured, each file is a source of its own.
    came_with = pl.col("source").str.strip_suffix(pl.col("path").str.split("/").list.last())
    files, table = (
        contents[FILES].select("file_id", came_with=came_with),
        ("came_with", "op", *TARGET),
    )
    day = pl.col("collected_at").str.head(10).str.to_date("%Y-%m-%d", strict=False)
    days = (
        contents[COLLECTIONS].join(files, on="file_id").group_by(table).agg(collected_on=day.max())
    )
    placed = pieces.join(files, on="file_id", maintain_order="left")
    return placed.join(days, on=table, how="left", maintain_order="left")
