"""What a lake holds, apart from the kernel rows themselves: its small tables, in memory.

Duplicate and retracted rows are included. precedence.py says which rows count.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import polars as pl

from perflake.warehouse.catalog.metrics import METRICS
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations import tables
from perflake.warehouse.catalog.relations.prices import PRICES
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.sweeps import EVIDENCE, MEASUREMENTS
from perflake.warehouse.catalog.relations.tables import (
    FILES,
    FINDINGS,
    PIECES,
    QUARANTINE,
    TABLES,
    TOO_FAST,
    TOO_FAST_CHECK,
)
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.storage import parts
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import each

OF_FILES = tuple(t for t in TABLES.values() if "file_id" in t.schema and t is not PRICES)
"""The tables whose every row comes from one file, and comes and goes with it."""

_ABOUT_ROWS = (FILES, PIECES, FINDINGS, QUARANTINE, RUN_METRICS, MEASUREMENTS, EVIDENCE)
RECORDS = tuple(table for table in OF_FILES if table not in _ABOUT_ROWS)
"""The tables with one row for each row of a file that loaded. Kernel rows are counted in pieces."""


MAY_REST = (RUNS, RUN_METRICS, FINDINGS, CLAIMS)
"""The tables that leave out the rows of resting files. resting.py says which files those are."""


def stored(lake: Lake, release: Release, relation: Relation) -> pl.LazyFrame:
    table = release.tables.get(relation.name)
    return parts.scan(lake, relation, [*table.parts, *table.held] if table else [])


def in_order(relation: Relation, rows: pl.DataFrame) -> pl.DataFrame:
    """Whichever parts they came from, and whatever rules have been through them."""
    order = [c for c in ("file_id", "source_row", "dataset_id") if c in relation.schema]
    return rows.sort(order, maintain_order=True) if relation in OF_FILES else rows


@dataclass(frozen=True)
class Contents:
    frames: Mapping[str, pl.DataFrame]
    resting: frozenset[str] = frozenset()

    @classmethod
    def of(cls, lake: Lake, release: Release, resting: frozenset[str] = frozenset()) -> "Contents":
        def load(table: Relation) -> pl.DataFrame:
            rows = stored(lake, release, table)
            awake = rows.filter(~is_among("file_id", resting)) if table in MAY_REST else rows
            return in_order(table, awake.collect(engine="streaming"))

        contents = cls(dict(zip(TABLES, each(load, TABLES.values()), strict=True)), resting)
        if TOO_FAST.name in release.tables:
            return contents
        # A release that lacks this table has the same facts in its findings alone.
        flagged = contents[FINDINGS].filter(check=TOO_FAST_CHECK).join(contents[RUNS], on="run_id")
        return contents.replace(TOO_FAST, flagged)

    def __getitem__(self, relation: Relation) -> pl.DataFrame:
        return self.frames[relation.name] if relation.name in self.frames else relation.frame()

    def replace(self, relation: Relation, frame: pl.DataFrame) -> "Contents":
        return self._with({relation.name: relation.conform(frame)})

    def _with(self, frames: Mapping[str, pl.DataFrame]) -> "Contents":
        return Contents({**self.frames, **frames}, self.resting)

    def only_files(self, condition: pl.Expr) -> "Contents":
        """Keep the files that meet a condition on lineage.files, and only the rows from those."""
        kept = is_among("file_id", self[FILES].filter(condition)["file_id"])
        return self._with({table.name: self[table].filter(kept) for table in OF_FILES})

    def with_files(self, arrived: "Contents") -> "Contents":
        """With the rows of some files, in place of any that it had from the same files."""
        others = self.only_files(~is_among("file_id", arrived[FILES]["file_id"]))
        merged = {table.name: pl.concat([others[table], arrived[table]]) for table in OF_FILES}
        return self._with(merged)

    def with_catalog(self, catalog: Catalog) -> "Contents":
        """The catalog in force is part of a release, so that an old answer does not drift."""
        devices = ({"hardware": n, **d.model_dump()} for n, d in sorted(catalog.devices.items()))
        aliases = (
            {"kind": kind, "alias": alias, "name": name}
            for (kind, alias), name in sorted(catalog.aliases.items())
        )
        prices = {catalog.canonical("hardware", name): usd for name, usd in catalog.prices.items()}
        priced = ({"hardware": name, "usd_per_gpu_hour": usd} for name, usd in prices.items())
        metrics = ({"metric": name, **asdict(metric)} for name, metric in METRICS.items())
        return (
            self.replace(tables.HARDWARE_CATALOG, tables.HARDWARE_CATALOG.frame(devices))
            .replace(tables.ALIASES, tables.ALIASES.frame(aliases))
            .replace(PRICES, PRICES.frame(priced).sort("hardware"))
            .replace(tables.METRIC_CATALOG, tables.METRIC_CATALOG.frame(metrics))
        )


def rows_per_file(contents: Contents) -> pl.DataFrame:
    """`rows_loaded` and `rows_quarantined` of each file, counted from the tables."""

    def tally(table: Relation, loaded: pl.Expr, quarantined: int = 0) -> pl.DataFrame:
        counts = {"rows_loaded": loaded, "rows_quarantined": pl.lit(quarantined)}
        typed = {name: count.cast(pl.Int64) for name, count in counts.items()}
        return contents[table].with_columns(**typed).select("file_id", *counts)

    tallies = (
        tally(FILES, pl.lit(0)),
        tally(PIECES, pl.col("row_count")),
        tally(QUARANTINE, pl.lit(0), quarantined=1),
        tally(RUNS, pl.col("claim_id").is_null()),  # an accepted claim is counted as a claim
        *(tally(table, pl.lit(1)) for table in RECORDS if table is not RUNS),
    )
    return pl.concat(tallies).group_by("file_id").sum()
