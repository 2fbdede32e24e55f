"""Keeping decisions attached to their rows when a file is read again.

A new reader or alias may give the same lines of a file other ids and fingerprints. Retractions and
reviews name those, so they learn the new ones here.
"""

import polars as pl

from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations.serving import CLAIMS, REVIEWS, RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FILES, PIECES, RETRACTIONS
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.contents import Contents

# For each table: its id, and what finds a row again within its file when that id has changed.
_PLACES = {
    PIECES: ("dataset_id", ("op", "reported_hardware", "reported_framework", "reported_version")),
    RUNS: ("run_id", ("source_row",)),
    CLAIMS: ("claim_id", ("source_row", "source_column")),
}


def with_decisions_carried_over(before: Contents, arrived: Contents) -> Contents:
    """`before`, with its retractions and reviews extended to the rows that are arriving."""
    if before[RETRACTIONS].is_empty() and before[REVIEWS].is_empty():
        return before
    # Other supplied context is a correction by a person, and makes other data of the same bytes.
    again = before[FILES].join(arrived[FILES], on=("file_id", "supplied"), how="semi")
    old = before.only_files(is_among("file_id", again["file_id"]))
    pairs = {
        pair for table in _PLACES for pair in _successors(table, *_placed(table, old, arrived))
    }

    retractions = before[RETRACTIONS].to_dicts()
    for entry in retractions:
        named = {entry["id"], *entry["fingerprints"]}
        learnt = {new for was, new in pairs if was in named}
        entry["fingerprints"] = sorted({*entry["fingerprints"], *learnt})

    reviews = {review["claim_id"]: review for review in before[REVIEWS].to_dicts()}
    for was, new in sorted(pairs):
        if was in reviews and new not in reviews:
            reviews[new] = reviews.pop(was) | {"claim_id": new}

    before = before.replace(RETRACTIONS, RETRACTIONS.frame(retractions))
    return before.replace(REVIEWS, REVIEWS.frame(reviews.values()))


def _placed(table: Relation, old: Contents, new: Contents) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One line of JSON may hold many runs, so each gets the figures that both readings have."""
    if table is not RUNS:
        return old[table], new[table]
    figure = ("file_id", "source_row", "reported_name", "reported_value")

    def with_figures(ours: Contents, theirs: Contents) -> pl.DataFrame:
        shared = ours[RUN_METRICS].join(theirs[RUN_METRICS], on=figure, how="semi")
        written = pl.col("reported_value").unique().sort().str.join(" ")
        return ours[RUNS].join(shared.group_by("run_id").agg(figures=written), "run_id", "left")

    return with_figures(old, new), with_figures(new, old)


def _successors(table: Relation, old: pl.DataFrame, new: pl.DataFrame) -> set[tuple[str, str]]:
    """Each id and fingerprint that has changed, with the one that took its place."""
    id_column, place = _PLACES[table]
    names = [name for name in (id_column, "fingerprint") if name in table.schema]
    found: set[tuple[str, str]] = set()
    # The surest match comes first. Where several rows are left in one place, each old one is
    # paired with every new one: keeping out a neighbour is safer than letting a retracted row in.
    by_figures = [[*place, "figures"]] if table is RUNS else []
    for key in (*([name] for name in names), *by_figures, place):
        on = ["file_id", *key]
        pairs = old.join(new, on=on, nulls_equal=True, coalesce=False)
        for name in names:
            found.update(pairs.select(name, f"{name}_right").iter_rows())
        old, new = (
            a.join(b, on=on, how="anti", nulls_equal=True) for a, b in ((old, new), (new, old))
        )
    return {(was, now) for was, now in found if was != now}
