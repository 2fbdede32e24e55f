"""One release, open for many readers at once."""

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import polars as pl
from duckdb import DuckDBPyConnection

from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.analysis.trace import trace
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.connect import connect_to
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.manifests import At, Release
from perflake.warehouse.releases.precedence import held_back
from perflake.warehouse.storage.lake import Lake

if TYPE_CHECKING:
    from perflake.warehouse.models.kernels.estimator import Estimator
    from perflake.warehouse.models.serving.pricing import Pricer

MOST_ROWS = 1000
"""In one table of a page."""

_MEMORY_LIMIT = "256MB"
_MOST_ESTIMATORS = 2


@dataclass
class Snapshot:
    lake: Lake
    release: Release

    def __post_init__(self) -> None:
        self.estimator = lru_cache(_MOST_ESTIMATORS)(self._estimator)
        self.pricer = lru_cache(_MOST_ESTIMATORS)(self._pricer)

    @classmethod
    def open(cls, folder: str | os.PathLike[str] | None = None, at: At = None) -> "Snapshot":
        lake = Lake.open(folder)
        return cls(lake, manifests.resolve(lake, at))

    @classmethod
    def of_candidate(cls, lake: Lake, base: Release, contents: Contents) -> "Snapshot":
        """A release that is being derived. Its tables can be read, but SQL still shows `base`."""
        snapshot = cls(lake, base)
        snapshot.contents = contents
        return snapshot

    def __getitem__(self, relation: Relation) -> pl.DataFrame:
        """A table other than a kernel table, with the rows that SQL shows of it."""
        return self.contents[relation].filter(~held_back(self.contents, relation))

    def _pricer(self, target: Target) -> "Pricer":
        from perflake.warehouse.models.serving.pricing import Pricer

        return Pricer(self.lake, self.contents, target)

    def _estimator(self, op: str, target: Target) -> "Estimator":
        from perflake.warehouse.models.kernels.estimator import Estimator

        return Estimator.of(self.lake, self.contents, op, target)

    @cached_property
    def _database(self) -> DuckDBPyConnection:
        database = connect_to(self.lake, self.release)
        return database.execute(f"set memory_limit = '{_MEMORY_LIMIT}'; set temp_directory = ''")

    def connection(self) -> DuckDBPyConnection:
        """One for each use, since a connection belongs to one thread."""
        cursor = self._database.cursor()
        cursor.execute("use warehouse; set timezone = 'UTC'")
        return cursor

    def frame(self, query: str, **parameters: Any) -> pl.DataFrame:
        with self.connection() as connection:
            return pl.DataFrame(connection.sql(query, params=parameters or None).pl())

    def row(self, query: str, **parameters: Any) -> dict[str, Any]:
        return self.frame(query, **parameters).row(0, named=True)

    def trace(self, file_id: str, source_row: int) -> dict[str, Any]:
        with self.connection() as connection:
            return trace(self.lake, connection, file_id, source_row)

    @cached_property
    def contents(self) -> Contents:
        return Contents.of(self.lake, self.release)

    @cached_property
    def devices(self) -> dict[str, dict[str, Any]]:
        return {row["hardware"]: row for row in self.frame("from catalog.hardware").to_dicts()}
