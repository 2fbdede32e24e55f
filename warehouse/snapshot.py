"""One release, open for reading. Analyses, models, commands and pages know no more of the store.

Nothing is read until it is asked for, and a snapshot may be shared between threads.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from perflake.warehouse import settings
from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations.prices import PRICES
from perflake.warehouse.catalog.relations.tables import ALIASES, HARDWARE_CATALOG
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import connect, manifests
from perflake.warehouse.releases.contents import MAY_REST, Contents, in_order
from perflake.warehouse.releases.manifests import At, Release, Table
from perflake.warehouse.releases.precedence import held_back
from perflake.warehouse.releases.stamp import stamp
from perflake.warehouse.sql.errors import explained
from perflake.warehouse.storage import atomic, hashed, locks, parts, raw
from perflake.warehouse.storage.content import Content, open_content
from perflake.warehouse.storage.lake import Address, Lake


class Snapshot:
    def __init__(self, lake: Lake, release: Release) -> None:
        self.lake = lake
        self.release = release
        self._candidate: Contents | None = None
        self._tables: dict[str, pl.DataFrame] = {}

    @classmethod
    def open(cls, address: Address = None, at: At = None) -> "Snapshot":
        """Open a release by number, tag or date, and relink a lake that was moved or copied."""
        lake = Lake.open(address)
        return cls(lake, connect.relinked(lake, at))

    @classmethod
    def newest(cls, lake: Lake) -> "Snapshot":
        """The newest release. Where there is no lake yet, it is empty and creates nothing."""
        return cls(lake, manifests.newest(lake))

    @classmethod
    def of_candidate(cls, lake: Lake, base: Release, contents: Contents) -> "Snapshot":
        """A release that is being derived, from settled contents. SQL still shows `base`."""
        snapshot = cls(lake, base)
        snapshot._candidate = contents
        return snapshot

    # Its tables

    def __getitem__(self, relation: Relation) -> pl.DataFrame:
        """A table other than a kernel table, with the rows that SQL shows of it."""
        if relation.name not in self._tables:
            self._tables[relation.name] = self._rows(relation, held=False)
        return self._tables[relation.name]

    def held_back(self, relation: Relation) -> pl.DataFrame:
        """The rows that a retraction or a duplicate keeps out of a table. No answer uses them."""
        return self._rows(relation, held=True)

    def _rows(self, relation: Relation, held: bool) -> pl.DataFrame:
        if self._candidate is not None:
            return self._candidate[relation].filter(held_back(self._candidate, relation) == held)
        table = self.release.tables.get(relation.name, Table({}, {}))
        names = table.held if held else table.parts
        return in_order(relation, parts.scan(self.lake, relation, names).collect())

    def scan(self, relation: Relation, but_not_in: "Snapshot | None" = None) -> pl.LazyFrame:
        """The same rows, for a table that may be large. Parts that another has can be left out."""
        ours, theirs = (
            one.release.tables.get(relation.name, Table({}, {})).parts if one else {}
            for one in (self, but_not_in)
        )
        stored = parts.scan(self.lake, relation, [part for part in ours if part not in theirs])
        if self._candidate is None:
            return stored
        if relation not in MAY_REST or not self._candidate.resting:
            return self[relation].lazy()
        resting = stored.filter(is_among("file_id", self._candidate.resting))
        return pl.concat([resting, self[relation].lazy()])

    def kernel_rows(self, pieces: pl.DataFrame) -> pl.LazyFrame:
        """The kernel rows of some rows of lineage.pieces, all of one op. No other part is read."""
        places = pieces.select("op", "part", "file_id", "dataset_id").rows()
        keys = [hashed.part_key(f"kernels.{op}", part) for op, part, _, _ in places]
        scans = (
            pl.scan_parquet(path, glob=False, hive_partitioning=False).filter(
                file_id=file_id, dataset_id=dataset_id
            )
            for path, (_, _, file_id, dataset_id) in zip(
                hashed.checked(self.lake, keys), places, strict=True
            )
        )
        return pl.concat(scans, how="diagonal_relaxed")

    @cached_property
    def catalog(self) -> Catalog:
        """The devices, names and prices that were in force for this release."""
        devices = {row.pop("hardware"): Device(**row) for row in self[HARDWARE_CATALOG].to_dicts()}
        aliases = {(kind, alias): name for kind, alias, name in self[ALIASES].rows()}
        own = self[PRICES].filter(pl.col("provider").is_null())
        return Catalog(devices, aliases, dict(own.select("hardware", "usd_per_gpu_hour").rows()))

    # SQL

    @cached_property
    def _database(self) -> DuckDBPyConnection:
        return connect.connect_to(self.lake, self.release)

    def connection(self) -> DuckDBPyConnection:
        """Take a new one for each use, since a connection belongs to one thread."""
        return self._database.cursor().execute("use warehouse; set timezone = 'UTC'")

    def frame(self, query: str, /, **parameters: Any) -> pl.DataFrame:
        with explained(), self.connection() as connection:
            return pl.DataFrame(connection.sql(query, params=parameters or None).pl())

    # Its place among the releases

    def log(self) -> list[dict[str, Any]]:
        """The rows of lineage.releases, from the first release up to this one."""
        return manifests.log(self.lake, self.release)

    def of_release(self, number: int) -> "Snapshot":
        """Another release of the same lake. Release 0 is the empty lake."""
        return Snapshot(self.lake, manifests.load(self.lake, number))

    def is_newest(self) -> bool:
        return self.release.number == manifests.newest_number(self.lake)

    def stamp(self) -> str:
        """A key for caches. It tells lakes and releases apart, and changes with the tags."""
        return stamp(self.lake, self.release)

    # What lies beside the releases

    def settings(self) -> settings.Settings:
        """perflake.toml as it is now. It is no part of a release."""
        return settings.load(self.lake)

    @property
    def address(self) -> str:
        """The lake's folder or bucket, by which another process can open it."""
        return self.lake.address

    @property
    def folder(self) -> Path:
        """This machine's folder for the lake. Unless it is the address, reads fetch into it."""
        return self.lake.root

    @property
    def data_folders(self) -> tuple[Path, ...]:
        """The folders whose files the SQL views read."""
        return self.lake.tables, self.lake.journal

    def raw_address(self, sha256: str) -> str:
        return f"{self.address}/{hashed.raw_key(sha256)}"

    def raw_content(self, sha256: str) -> Content:
        """The lines of a raw file, numbered as `source_row` numbers them."""
        return open_content(raw.read(self.lake, sha256))

    def is_sweeping(self, sweep_id: str) -> bool:
        """Whether a sweep's process is alive. One on another machine is taken at its word."""
        lock = locks.of_sweep(self.lake, sweep_id)
        return not self.lake.has_run(sweep_id) or locks.is_held(lock)

    def read_cache(self, name: str) -> bytes:
        """What was cached under a name, or no bytes if nothing was."""
        with suppress(OSError):
            return (self.lake.cache / name).read_bytes()
        return b""

    def write_cache(self, name: str, data: bytes) -> None:
        with suppress(OSError):  # A lake that we may not write to can still be read.
            atomic.write(self.lake.cache / name, data)
