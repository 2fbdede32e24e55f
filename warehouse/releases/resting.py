"""Files whose serving runs a change cannot affect. Their rows are neither loaded nor written.

This is what keeps the cost of a release in step with its change. A run's standing depends on its
own file, on the decisions that name it, and on the runs that are copies of it. So a file rests
unless one of those changes, and the outcome is the same as if every file had been loaded.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FILES, PIECES, RETRACTIONS, TOO_FAST
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import duplicates
from perflake.warehouse.releases.contents import MAY_REST, Contents, stored
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.storage import parts
from perflake.warehouse.storage.lake import Lake


@dataclass(frozen=True)
class StoredRuns:
    """The runs of one release, as they lie in their parts. Only single columns are read whole."""

    lake: Lake
    release: Release

    def may_rest(self) -> frozenset[str]:
        """The files that have runs and nothing else that every release works out anew."""
        tables = self.release.tables
        has_todays_layout = TOO_FAST.name in tables and all(
            tables[relation.name].columns == parts.columns_of(relation.schema)
            for relation in MAY_REST
        )
        if not has_todays_layout:
            return frozenset()
        others = (self._scan(relation).select("file_id") for relation in (PIECES, CLAIMS))
        flagged = self._scan(TOO_FAST).select("run_id").collect().to_series()
        awake = {*pl.concat(others).collect().to_series(), *self.files_of({*flagged})}
        return frozenset(_files(self._runs) - awake)

    def files_of(self, names: set[str]) -> set[str]:
        """The files of the runs that have one of these as an id, a fingerprint or an original."""
        columns = ("file_id", "run_id", "fingerprint", "duplicate_of")
        listed = pl.Series(list(names), dtype=pl.String)
        named = pl.any_horizontal(is_among(column, listed) for column in columns)
        return _files(self._runs.filter(named)) if names else set()

    def differing_from(self, other: Release) -> set[str]:
        """The files with rows in a part that only one of two releases has."""
        files: set[str] = set()
        for relation in MAY_REST:
            a, b = (r.tables.get(relation.name, Table({}, {})) for r in (self.release, other))
            for one, another in ((a, b), (b, a)):
                own = (one.parts.keys() - another.parts) | (one.held.keys() - another.held)
                files |= _files(parts.scan(self.lake, relation, own))
        return files

    def affected(self, before: Contents, after: Contents) -> set[str]:
        """The resting files that what happened to the others has a bearing on."""
        if not (resting := before.resting):
            return set()
        decisions = _differing(before[RETRACTIONS], after[RETRACTIONS])
        runs = pl.concat([before[RUNS], after[RUNS]])
        names = {
            *decisions["id"],
            *(one for many in decisions["fingerprints"] for one in many),
            *after[TOO_FAST]["run_id"],
            *(name for c in ("run_id", "fingerprint", "duplicate_of") for name in runs[c].unique()),
        }
        names |= duplicates.retold_in(
            after[RUNS],
            after[RUN_METRICS],
            *(self._scan(table).filter(is_among("file_id", resting)) for table in MAY_REST[:2]),
        )
        changed = (_differing(before[FILES], after[FILES]), after[RUNS], after[CLAIMS])
        files = {file for frame in changed for file in frame["file_id"].unique()}
        return (files | self.files_of(names - {None})) & resting

    @cached_property
    def _runs(self) -> pl.LazyFrame:
        return self._scan(RUNS)

    def _scan(self, relation: Relation) -> pl.LazyFrame:
        return stored(self.lake, self.release, relation)


def _files(rows: pl.LazyFrame) -> set[str]:
    return {*rows.select(pl.col("file_id").unique()).collect(engine="streaming").to_series()}


def _differing(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    both = pl.concat([before, after])
    return both.filter(both.hash_rows().is_unique())
