"""Releases: numbered, immutable manifests that pin every table. Also their tags and expiry.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake

if TYPE_CHECKING:
    from perflake.warehouse.catalog.relation import SqlType

At = int | str | date | None


@dataclass(frozen=True)
class Table:
    """One table in one release."""

    columns: dict[str, "SqlType"]
    parts: dict[str, int]
    """Parquet file -> rows. These are the files of the Delta table at `version`."""
    held: dict[str, int] = field(default_factory=dict)
    """Duplicate and retracted rows: in no answer and no Delta version, but able to come back."""
    version: int | None = field(default=None, compare=False)

    @property
    def rows(self) -> int:
        return sum(self.parts.values())


@dataclass(frozen=True)
class Release:
    number: int
    created_at: datetime
    message: str
    dagster_run_id: str | None
    tables: dict[str, Table]


BEFORE_FIRST = Release(0, datetime.fromtimestamp(0, UTC), "", None, {})


def manifest_path(lake: Lake, number: int) -> Path:
    return lake.releases / f"{number:06d}.json"


def numbers(lake: Lake) -> list[int]:
    return sorted(int(p.stem) for p in lake.releases.glob("*.json") if p.stem.isdecimal())


def newest_number(lake: Lake) -> int:
    return max(numbers(lake), default=0)


def newest(lake: Lake) -> Release:
    return load(lake, newest_number(lake))


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def save(lake: Lake, release: Release) -> None:
    manifest = asdict(release) | {"created_at": release.created_at.isoformat()}
    manifest["checksum"] = _checksum(manifest)
    atomic.write(manifest_path(lake, release.number), json.dumps(manifest, indent=1).encode())


def load(lake: Lake, number: int) -> Release:
    if number == 0:
        return BEFORE_FIRST
    path = manifest_path(lake, number)
    try:
        manifest = json.loads(path.read_bytes())
        if manifest.pop("checksum") != _checksum(manifest):
            raise ValueError("its checksum does not match")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise PerflakeError(f"{path} is damaged ({error}); restore it from a backup.") from None
    manifest["created_at"] = datetime.fromisoformat(manifest["created_at"])
    manifest["tables"] = {name: Table(**table) for name, table in manifest["tables"].items()}
    return Release(**manifest)


@dataclass(frozen=True)
class Refs:
    """What may change about releases after they are published."""

    tags: dict[str, int] = field(default_factory=dict)
    expired: dict[str, str] = field(default_factory=dict)
    """Release number -> when gc ended its retention."""

    @classmethod
    def load(cls, lake: Lake) -> "Refs":
        path = lake.releases / "refs.json"
        try:
            return cls(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError) as error:
            raise PerflakeError(f"{path} is damaged ({error}); restore it from a backup.") from None

    def save(self, lake: Lake) -> None:
        atomic.write(lake.releases / "refs.json", json.dumps(asdict(self), indent=1).encode())

    def tags_of(self, number: int) -> list[str]:
        return sorted(tag for tag, tagged in self.tags.items() if tagged == number)

    def ended(self, number: int) -> datetime:
        return datetime.fromisoformat(self.expired[str(number)])

    def is_expired(self, number: int) -> bool:
        return str(number) in self.expired


def resolve(lake: Lake, at: At) -> Release:
    """The release that a number, a tag or a date names; the newest for None."""
    if at is None:
        return newest(lake)
    refs, known, name = Refs.load(lake), numbers(lake), str(at).strip()
    if name.isdecimal():
        number = int(name)
    elif name in refs.tags:
        number = refs.tags[name]
    elif moment := as_moment(name):
        earlier = (n for n in reversed(known) if load(lake, n).created_at <= moment)
        if not (number := next(earlier, 0)):
            raise PerflakeError(f"The lake had no release yet at {name}. See `perflake log`.")
    else:
        raise PerflakeError(
            f"{name!r} is no release number, tag or date (YYYY-MM-DD). See `perflake log`."
        )
    if number not in known:
        raise PerflakeError(f"There is no release {number}; the newest is {newest_number(lake)}.")
    if refs.is_expired(number):
        raise PerflakeError(
            f"Release {number} has expired: `perflake gc` ended its retention on "
            f"{refs.expired[str(number)][:10]}. Tag a release to keep it for good."
        )
    return load(lake, number)


def as_moment(name: str) -> datetime | None:
    """A date means the end of that day. Without a zone, it is UTC."""
    if not re.match(r"\d{4}-\d\d-\d\d", name):
        return None
    try:
        moment = datetime.fromisoformat(name)
    except ValueError:
        return None
    if len(name) == len("YYYY-MM-DD"):
        moment = datetime.combine(moment, time.max)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def log(lake: Lake, last: Release) -> list[dict[str, Any]]:
    """The rows of lineage.releases, up to one that may not have been saved yet."""
    refs = Refs.load(lake)
    earlier = [load(lake, number) for number in numbers(lake) if number < last.number]
    return [
        {
            "release": release.number,
            "created_at": release.created_at,
            "message": release.message,
            "tags": refs.tags_of(release.number),
            "dagster_run_id": release.dagster_run_id,
            "expired": refs.is_expired(release.number),
        }
        for release in (*earlier, last)
        if release.number
    ]
