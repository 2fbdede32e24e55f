"""Freeing space: ending old releases, and deleting what none needs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.releases import connect, manifests
from perflake.warehouse.releases.commit import Writer
from perflake.warehouse.releases.manifests import Refs, Release
from perflake.warehouse.settings import Retention
from perflake.warehouse.storage import locks, parts, staging
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.words import counted


@dataclass(frozen=True)
class Collected:
    merged_parts: int
    expired: list[int]
    deleted_files: int
    freed_bytes: int
    waiting_bytes: int
    """Needed by no release, but still in their grace period."""

    def __str__(self) -> str:
        return (
            f"Merged {counted(self.merged_parts, 'small part')} and ended "
            f"{counted(len(self.expired), 'release')}. Freed {self.freed_bytes / 1e6:,.1f} MB in "
            f"{counted(self.deleted_files, 'file')}; {self.waiting_bytes / 1e6:,.1f} MB more wait "
            "for their grace period to end."
        )


def collect(writer: Writer, retention: Retention, merged_parts: int, dry_run: bool) -> Collected:
    """It needs the write lock, or a candidate could take up a part that is about to go."""
    lake = writer.lake
    now = datetime.now(UTC)
    history = [manifests.load(lake, number) for number in manifests.numbers(lake)]
    with locks.hold(lake, "swap"):  # so that no tag arrives meanwhile
        refs = Refs.load(lake)
        # A release's age counts from when the next one replaced it.
        ending = [
            release.number
            for release, successor in pairwise(history)
            if successor.created_at <= now - timedelta(days=retention.keep_days)
            and not (refs.tags_of(release.number) or refs.is_expired(release.number))
        ]
        refs.expired.update({str(number): now.isoformat() for number in ending})
        if ending and not dry_run:
            refs.save(lake)
    if not dry_run:
        connect.relink(lake)  # after a crash, the database may still point at an older release

    grace_start = now - timedelta(hours=retention.grace_hours)
    kept = _files_of(lake, (r for r in history if not refs.is_expired(r.number)))
    in_grace = _files_of(
        lake,
        (r for r in history if refs.is_expired(r.number) and refs.ended(r.number) > grace_start),
    )
    # What a running step is writing is in no release yet, and in no staging record either.
    fresh = min([grace_start.timestamp(), *locks.running_since(lake)])
    if not dry_run:
        staging.forget_old_runs(lake)
    kept |= staging.needed(lake)
    deleted = freed = waiting = 0
    for path in _stored_files(lake):
        with suppress(FileNotFoundError):
            stat = path.stat()
            if path.name in kept:
                continue
            if path.name in in_grace or stat.st_mtime > fresh:
                waiting += stat.st_size
                continue
            if not dry_run:
                path.unlink()
            deleted, freed = deleted + 1, freed + stat.st_size
    return Collected(merged_parts, ending, deleted, freed, waiting)


def _files_of(lake: Lake, some: Iterable[Release]) -> set[str]:
    """The names of the parts and raw files of some releases. Both are hashes, so none clash."""
    names: set[str] = set()
    ledgers: set[str] = set()
    for release in some:
        names.update(part for table in release.tables.values() for part in table.parts | table.held)
        ledgers.update(release.tables[FILES.name].parts)
    for part in ledgers:
        names.update(parts.read(lake, FILES.name, [part])["sha256"])
    return names


def _stored_files(lake: Lake) -> Iterator[Path]:
    """Parts, raw files, and what crashed writers left half written."""
    yield from lake.tables.glob("*/*/*.parquet")
    yield from lake.raw.glob("*/*")
    yield from lake.tables.glob("*/*/.*.tmp")
    yield from lake.staging.glob("*/.*.tmp")
    with locks.hold(lake, "swap"):
        yield from (*lake.root.glob(".*.tmp*"), *lake.releases.glob(".*.tmp"))
