"""A lake's folder: where things lie in it, and which format it has.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import atomic

FORMAT = 1


@dataclass(frozen=True)
class Lake:
    root: Path

    @classmethod
    def locate(cls, folder: str | os.PathLike[str] | None = None) -> "Lake":
        """The lake that is meant, whether or not it exists."""
        return cls(Path(folder or os.environ.get("PERFLAKE_LAKE") or "lake").expanduser().resolve())

    @classmethod
    def open(cls, folder: str | os.PathLike[str] | None = None) -> "Lake":
        lake = cls.locate(folder)
        if not lake.marker.is_file():
            raise PerflakeError(
                f"There is no lake at {lake.root}. Run `perflake ingest` to make one, "
                "or name another with --lake or PERFLAKE_LAKE."
            )
        try:
            found = int(json.loads(lake.marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError) as error:
            raise PerflakeError(f"{lake.marker} is damaged; restore it from a backup.") from error
        if found > FORMAT:
            raise PerflakeError(
                f"The lake at {lake.root} has format {found}, which is newer than this perflake "
                f"reads (up to {FORMAT}). Upgrade perflake. The lake has not been touched."
            )
        return lake

    @classmethod
    def create(cls, folder: str | os.PathLike[str] | None = None) -> "Lake":
        """Open a lake, and make it first if it is not there."""
        lake = cls.locate(folder)
        if not lake.marker.exists():
            lake.inbox.mkdir(parents=True, exist_ok=True)
            atomic.write(lake.marker, json.dumps({"format": FORMAT}).encode() + b"\n")
        return cls.open(lake.root)

    @property
    def marker(self) -> Path:
        return self.root / "lake.json"

    @property
    def database(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def sweeps(self) -> Path:
        return self.root / "sweeps"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def raw(self) -> Path:
        return self.root / "raw"

    @property
    def staging(self) -> Path:
        return self.root / "staging"

    @property
    def journal(self) -> Path:
        return self.root / "journal"

    @property
    def cache(self) -> Path:
        """May be deleted at any time when nothing is running."""
        return self.root / "cache"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    def table(self, name: str) -> Path:
        return self.tables.joinpath(*name.split(".", 1))
