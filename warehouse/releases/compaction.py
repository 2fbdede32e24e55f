"""Merging the small parts of kernel tables. That takes a release, with the same rows."""

from dataclasses import dataclass

import polars as pl

from perflake.warehouse.catalog.relations.tables import PIECES, TABLES
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import Change
from perflake.warehouse.storage import parts
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.words import counted

# A query pays about as much for opening a part as for scanning this many rows.
SMALL_PART_ROWS = 10_000
MERGED_PART_ROWS = 250_000
FEWEST_TO_MERGE = 16


@dataclass(frozen=True)
class Compaction(Change):
    lake: Lake
    groups: list[tuple[str, list[str]]]
    """Each is a table's name, and some of its parts that become one."""

    @classmethod
    def of_newest(cls, lake: Lake) -> "Compaction":
        groups = []
        for name, table in manifests.newest(lake).tables.items():
            small = [(part, rows) for part, rows in table.parts.items() if rows < SMALL_PART_ROWS]
            if len(small) >= FEWEST_TO_MERGE and name not in TABLES:
                sizes = pl.DataFrame(small, ["part", "rows"], orient="row")
                merged = pl.col("rows").cum_sum() // MERGED_PART_ROWS
                bins = sizes.group_by(merged, maintain_order=True)
                groups += [(name, group["part"].to_list()) for _, group in bins if group.height > 1]
        return cls(lake, groups)

    @property
    def part_count(self) -> int:
        return sum(len(names) for _, names in self.groups)

    def apply(self, before: Contents, number: int) -> Contents:
        merged: dict[str, str] = {}
        for table, names in self.groups:
            rows = parts.read(self.lake, table, names)
            merged |= dict.fromkeys(names, parts.write(self.lake, table, rows))
        return before.replace(PIECES, before[PIECES].with_columns(pl.col("part").replace(merged)))

    def message(self, before: Contents, after: Contents) -> str:
        merged = counted(self.part_count, "small part")
        return f"Compact {merged} into {len(self.groups)}; no row changes"
