"""Freeing space: ending old releases, and deleting what none needs."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from perflake.warehouse.catalog.relations.views import JOURNAL
from perflake.warehouse.releases import checkpoints, connect, intents, manifests, needs, refs
from perflake.warehouse.releases.commit import Writer, base_for
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.releases.refs import Refs
from perflake.warehouse.settings import Retention
from perflake.warehouse.storage import hashed, journal, locks, staging
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import Entry
from perflake.warehouse.words import counted

_DELETED_AT_ONCE = 1000  # the most that S3 takes in one request
_WRITTEN_WITHIN_S = 3600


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
    """The write lock keeps out this machine's writers, and intents.py deals with the others."""
    lake, newest, now = writer.lake, base_for(writer), datetime.now(UTC)
    # A release's age counts from when the next one replaced it.
    old = [
        release.number
        for successor, release in pairwise(manifests.history(lake, newest.number))
        if successor.created_at <= now - timedelta(days=retention.keep_days)
    ]

    def with_old_ones_ended(known: Refs) -> Refs:
        ending = {str(number): now.isoformat() for number in old if not known.tags_of(number)}
        return replace(known, expired=ending | known.expired)

    if dry_run:
        after = with_old_ones_ended(before := refs.load(lake))
    else:
        before, after = refs.update(lake, with_old_ones_ended)
        _tidy(lake, newest)

    numbers, grace_start = range(1, newest.number + 1), now - timedelta(hours=retention.grace_hours)
    kept = _needed_by(lake, (n for n in numbers if not after.is_expired(n)))
    lately = (n for n in numbers if after.is_expired(n) and after.ended(n) > grace_start)
    ended = (release.tables for release in manifests.salvaged(lake, lately))
    in_grace = needs.of_all(lake, ended, needs.raw_files_if_known)
    # What a running step is writing is in no release yet, and in no staging record either.
    fresh = min([grace_start.timestamp(), *locks.running_since(lake)])
    staged = staging.needed(lake)
    unneeded = [
        entry
        for entry in _stored_files(lake)
        if entry.key not in kept and entry.key.rpartition("/")[2] not in staged
    ]
    due = {e.key for e in unneeded if e.key not in in_grace and e.modified <= fresh}
    deleted = due if dry_run else _delete(lake, sorted(due), newest)
    return Collected(
        merged_parts,
        sorted(int(number) for number in after.expired.keys() - before.expired),
        len(deleted),
        sum(entry.size for entry in unneeded if entry.key in deleted),
        sum(entry.size for entry in unneeded if entry.key not in deleted),
    )


def _needed_by(lake: Lake, numbers: Iterable[int]) -> set[str]:
    return needs.of_all(lake, (manifests.load(lake, number).tables for number in numbers))


def _delete(lake: Lake, keys: list[str], newest: Release) -> set[str]:
    def now_needed() -> set[str]:
        return _needed_by(lake, range(newest.number + 1, manifests.newest_number(lake) + 1))

    batches = (keys[i : i + _DELETED_AT_ONCE] for i in range(0, len(keys), _DELETED_AT_ONCE))
    return {key for batch in batches for key in intents.delete(lake, batch, now_needed)}


def _stored_files(lake: Lake) -> Iterator[Entry]:
    """Parts, spares and raw files, and those that a crash left half written."""
    for folder in hashed.FOLDERS:
        yield from (entry for entry in lake.store.list(folder) if "/_delta_log/" not in entry.key)


def _tidy(lake: Lake, newest: Release) -> None:
    """The upkeep that deletes nothing of any release."""
    connect.relink(lake)  # after a crash, the database may still point at an older release
    staging.forget_old_runs(lake)
    intents.clear_away(lake)
    checkpoints.write(lake, newest)
    for log in JOURNAL:
        journal.merge_segments(lake, log.name)
    with locks.hold(lake, "swap"):
        for path in lake.root.glob(".*.tmp*"):
            path.unlink(missing_ok=True)
    for path in (*lake.root.glob("*/.*.tmp"), *lake.staging.glob("*/.*.tmp")):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _WRITTEN_WITHIN_S:
                path.unlink()
