"""Releases: numbered, immutable manifests that pin every table.

This module is on the path of `perflake sql`, so it imports nothing heavy.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime, time
from typing import TYPE_CHECKING, Any, NamedTuple

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.releases import refs
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.numbered import Document, Series

if TYPE_CHECKING:
    from perflake.warehouse.catalog.relation import SqlType

At = int | str | date | None

MANIFESTS = Series("releases")

# A manifest repeats the log back to a multiple of this, so the whole log is in few of them.
_LOG_BLOCK = 100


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


class Logged(NamedTuple):
    number: int
    created_at: datetime
    message: str
    dagster_run_id: str | None


@dataclass(frozen=True)
class Release:
    number: int
    created_at: datetime
    message: str
    dagster_run_id: str | None
    tables: dict[str, Table]
    emptied: dict[str, int] = field(default_factory=dict)
    """The tables that this release drops, each with the Delta version that has no rows."""
    earlier: tuple[Logged, ...] = ()
    """The log of some releases just before it."""

    @property
    def logged(self) -> Logged:
        return Logged(self.number, self.created_at, self.message, self.dagster_run_id)

    def successor(self, message: str, dagster_run_id: str | None) -> "Release":
        """The next release, as yet with the same tables."""
        # Dates resolve to releases by order, so time must not run backwards with the clock.
        now = max(datetime.now(UTC), self.created_at)
        earlier = (*self.earlier, self.logged) if self.number % _LOG_BLOCK else ()
        return Release(self.number + 1, now, message, dagster_run_id, self.tables, {}, earlier)


BEFORE_FIRST = Release(0, datetime.fromtimestamp(0, UTC), "", None, {})


def newest_number(lake: Lake) -> int:
    return MANIFESTS.newest(lake)


def newest(lake: Lake) -> Release:
    return load(lake, newest_number(lake))


def add(lake: Lake, release: Release) -> bool:
    """This is the commit. False if another writer has taken the release's number."""
    earlier = [[number, at.isoformat(), *rest] for number, at, *rest in release.earlier]
    manifest = asdict(release) | {"created_at": release.created_at.isoformat(), "earlier": earlier}
    return MANIFESTS.add(lake, release.number, manifest)


def load(lake: Lake, number: int) -> Release:
    return _parsed(MANIFESTS.load(lake, number)) if number else BEFORE_FIRST


def salvage(lake: Lake, number: int) -> Release | None:
    """For work that must go on around damage. None if the manifest and its copy are both lost."""
    if number == 0:
        return BEFORE_FIRST
    found = MANIFESTS.salvage(lake, number)
    return _parsed(found[1]) if found else None


def salvaged(lake: Lake, numbers: Iterable[int] | None = None) -> Iterator[Release]:
    every = range(1, newest_number(lake) + 1) if numbers is None else numbers
    return filter(None, (salvage(lake, number) for number in every))


def retained_numbers(lake: Lake) -> list[int]:
    ended = refs.load(lake)
    return [n for n in range(1, newest_number(lake) + 1) if not ended.is_expired(n)]


def _parsed(manifest: Document) -> Release:
    earlier = manifest.get("earlier", ())
    return Release(
        manifest["number"],
        datetime.fromisoformat(manifest["created_at"]),
        manifest["message"],
        manifest["dagster_run_id"],
        {name: Table(**table) for name, table in manifest["tables"].items()},
        manifest.get("emptied", {}),
        tuple(Logged(n, datetime.fromisoformat(at), *rest) for n, at, *rest in earlier),
    )


def resolve(lake: Lake, at: At) -> Release:
    """The release that a number, a tag or a date names; the newest for None."""
    if at is None:
        return newest(lake)
    known, last, name = refs.load(lake), newest_number(lake), str(at).strip()
    if name.isdecimal():
        number = int(name)
    elif name in known.tags:
        number = known.tags[name]
    elif moment := as_moment(name):
        number = _number_at(lake, last, moment)
        if not number:
            raise PerflakeError(f"The lake had no release yet at {name}. See `perflake log`.")
    else:
        raise PerflakeError(
            f"{name!r} is no release number, tag or date (YYYY-MM-DD). See `perflake log`."
        )
    if not 1 <= number <= last:
        raise PerflakeError(f"There is no release {number}; the newest is {last}.")
    if known.is_expired(number):
        raise PerflakeError(
            f"Release {number} has expired: its retention ended on "
            f"{known.expired[str(number)][:10]}. Tag a release to keep it from `perflake gc`."
        )
    return load(lake, number)


def _number_at(lake: Lake, last: int, moment: datetime) -> int:
    """A lost release has no date. It is the answer wherever it might be, and fails to load."""
    later = last + 1
    for entry in history(lake, last):
        if entry.created_at <= moment:
            break
        later = entry.number
    return later - 1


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


def history(lake: Lake, number: int) -> Iterator[Logged]:
    """A release and those before it, the newest first. One that is lost is left out."""
    while number:
        if (release := salvage(lake, number)) is None:
            number -= 1
            continue
        yield release.logged
        yield from reversed(release.earlier)
        number -= 1 + len(release.earlier)


def log(lake: Lake, last: Release) -> list[dict[str, Any]]:
    """The rows of lineage.releases, up to one that may not have been saved yet."""
    if not last.number:
        return []
    known, own = refs.load(lake), [*last.earlier, last.logged]
    return [
        {
            "release": entry.number,
            "created_at": entry.created_at,
            "message": entry.message,
            "tags": known.tags_of(entry.number),
            "dagster_run_id": entry.dagster_run_id,
            "expired": known.is_expired(entry.number),
        }
        for entry in (*sorted(history(lake, own[0].number - 1)), *own)
    ]
