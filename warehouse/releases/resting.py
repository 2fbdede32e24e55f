"""Files whose serving runs a change cannot affect. Their rows are neither loaded nor written.

This is what keeps the cost of a release in step with its change. A run's standing depends on its
own file, on the decisions that name it, and on the runs that are copies of it. That of a document's
rows and claims also depends on the runs around it. So a file rests unless one of those changes, and
the outcome is the same as if every file had been loaded.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import (
    ALIASES,
    FILES,
    HARDWARE_CATALOG,
    PIECES,
    RETRACTIONS,
    TOO_FAST,
)
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import duplicates, neighbourhoods, republished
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
        """The files that have runs or claims, and nothing that every release works out anew."""
        tables = self.release.tables
        has_todays_layout = TOO_FAST.name in tables and all(
            tables[relation.name].columns == parts.columns_of(relation.schema)
            for relation in MAY_REST
        )
        if not has_todays_layout:
            return frozenset()
        flagged = self._scan(TOO_FAST).select("run_id").collect().to_series()
        awake = _files(self._scan(PIECES)) | self.files_of({*flagged})
        return frozenset((_files(self._runs) | self._with_claims) - awake)

    def files_of_claims(self, ids: set[str]) -> set[str]:
        return _files(self._scan(CLAIMS).filter(is_among("claim_id", ids)))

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
        files |= self.files_of(names - {None}) | republished.files_concerned(runs, self._runs)
        # A claim's set-up is kept as it was written, and its names are looked up here.
        if not all(before[table].equals(after[table]) for table in (ALIASES, HARDWARE_CATALOG)):
            files |= self._with_claims
        return (files | self._around(files, before, after)) & resting

    def _around(self, files: set[str], before: Contents, after: Contents) -> set[str]:
        """The documents that may repeat one of these files, and all else that they may repeat."""
        documents = self._with_claims | {*after[CLAIMS]["file_id"]}
        documents |= _files(self._runs.filter(neighbourhoods.is_told(before[FILES])))
        documents |= _files(after[RUNS].lazy().filter(neighbourhoods.is_told(after[FILES])))
        places = (
            one for state in (before, after) for one in neighbourhoods.around(documents, state)
        )
        return {file for place in places if place.files & files for file in place.files}

    @cached_property
    def _with_claims(self) -> set[str]:
        return _files(self._scan(CLAIMS))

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
