"""A lake: where it is, where this machine keeps its files, and which format it has.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import hashlib
import json
import os
import re
import socket
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perflake.warehouse.errors import Damaged, PerflakeError, UsageError
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.store import Bucket, Folder, Store, endpoint

FORMAT = 2
MARKER = "lake.json"

Address = str | os.PathLike[str] | None

# One slash will do, since that is what pathlib leaves of an address.
_BUCKET = re.compile(r"s3:/{1,2}([\w.-]+)((?:/+(?!\.\.?(?:/|$))[^/\x00-\x1f]+)*)/*")


@dataclass(frozen=True)
class Marker:
    format: int = FORMAT
    host: str | None = None
    """The machine that the lake was first on. See `Lake.host_prefix`."""

    def encoded(self) -> bytes:
        return json.dumps(vars(self)).encode() + b"\n"


@dataclass(frozen=True)
class Lake:
    root: Path
    """The lake's folder or, for a bucket, this machine's folder for it, with the same layout."""
    store: Store

    @classmethod
    def locate(cls, address: Address = None) -> "Lake":
        """The lake that is meant, whether or not it exists."""
        named = os.fspath(address or os.environ.get("PERFLAKE_LAKE") or "lake")
        if found := _BUCKET.fullmatch(named):
            bucket = Bucket(f"s3://{found[1]}{re.sub('/+', '/', found[2])}")
            digest = hashlib.sha256(f"{endpoint()} {bucket.address}".encode()).hexdigest()
            return cls(_caches() / f"{found[1]}-{digest[:12]}", bucket)
        if re.match(r"\w+://", named):
            raise UsageError(f"A lake is a folder or s3://bucket/prefix, and {named} is neither.")
        root = Path(named).expanduser().resolve()
        return cls(root, Folder(str(root)))

    @classmethod
    def open(cls, address: Address = None) -> "Lake":
        lake = cls.locate(address)
        if (found := lake.marker().format) > FORMAT:
            raise PerflakeError(
                f"The lake at {lake.address} has format {found}, which is newer than this perflake "
                f"reads (up to {FORMAT}). Upgrade perflake. The lake has not been touched."
            )
        if lake.is_in_a_bucket:
            lake.inbox.mkdir(parents=True, exist_ok=True)
        return lake

    @classmethod
    def create(cls, address: Address = None) -> "Lake":
        """Open a lake, and make it first if it is not there."""
        lake = cls.locate(address)
        if not lake.exists():
            lake.store.require_conditional_writes()
            lake.inbox.mkdir(parents=True, exist_ok=True)
            lake.store.create(MARKER, Marker(host=socket.gethostname()).encoded())
        return cls.open(address)

    def exists(self) -> bool:
        return self.store.get(MARKER) is not None or self._has_releases()

    def _has_releases(self) -> bool:
        return self.store.size("releases/000001.json") is not None

    def marker(self) -> Marker:
        if (data := self.store.get(MARKER)) is None:
            if self._has_releases():
                raise Damaged(f"{self.address}/{MARKER}", "is missing, or a copy was interrupted")
            raise PerflakeError(
                f"There is no lake at {self.address}. Run `perflake ingest` to make one, "
                "or name another with --lake or PERFLAKE_LAKE."
            )
        try:
            found = json.loads(data)
            return Marker(int(found["format"]), found.get("host"))
        except (ValueError, KeyError, TypeError):
            raise Damaged(f"{self.address}/{MARKER}", "cannot be read") from None

    def mend_marker(self) -> bool:
        """Whether it was damaged. The new one names no host, so none takes another's paths."""
        try:
            self.marker()
        except Damaged:
            self.store.put(MARKER, Marker().encoded())
            return True
        return False

    @property
    def address(self) -> str:
        """What `--lake` takes."""
        return self.store.address

    @property
    def is_in_a_bucket(self) -> bool:
        return isinstance(self.store, Bucket)

    @cached_property
    def host_prefix(self) -> str:
        """What stands before a path of this machine in the name of a source.

        One path on two machines is two sources, or each would replace the other's results. The
        lake's first machine needs no prefix, so a folder's sources keep their names in a bucket.
        """
        host = socket.gethostname()
        return f"{host}:" if self.is_in_a_bucket and host != self.marker().host else ""

    def fetch(self, name: str) -> Path | None:
        """A file at the top of the lake, as it is now, on this machine."""
        path = self.root / name
        if self.is_in_a_bucket:
            if (data := self.store.get(name)) is None:
                return None
            if not path.exists() or path.read_bytes() != data:
                atomic.write(path, data)
        return path if path.is_file() else None

    def has_run(self, sweep_id: str) -> bool:
        """Whether a sweep is this machine's, so that its lock can tell if it still runs."""
        return not self.is_in_a_bucket or (self.sweeps / sweep_id).exists()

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
    def providers(self) -> Path:
        """The provider files that sweeps were given, as `<sha256>/<name>.py`."""
        return self.sweeps / "providers"

    @property
    def endpoints(self) -> Path:
        return self.root / "endpoints"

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


def _caches() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "perflake", "lakes")
    return Path(os.environ.get("PERFLAKE_CACHE") or default).expanduser().resolve()
