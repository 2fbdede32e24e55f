"""Freeing space: merging small parts, ending old releases, and deleting what none needs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl

from perflake.warehouse.catalog.relations.tables import FILES, PIECES
from perflake.warehouse.releases import connect, manifests
from perflake.warehouse.releases.commit import Writer
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import assemble
from perflake.warehouse.releases.manifests import Refs, Release
from perflake.warehouse.settings import Retention
from perflake.warehouse.storage import locks, parts
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.words import counted

# A query pays about as much for opening a part as for scanning this many rows.
SMALL_PART_ROWS = 10_000
MERGED_PART_ROWS = 250_000
FEWEST_TO_MERGE = 16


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


def collect(
    writer: Writer, retention: Retention, dry_run: bool = False, dagster_run_id: str | None = None
) -> Collected:
    lake = writer.lake
    groups = _small_parts(manifests.newest(lake))
    if groups and not dry_run:
        _merge(writer, groups, dagster_run_id)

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
    # What a running ingest has fetched is in no release yet.
    fresh = min([grace_start.timestamp(), *locks.running_since(lake)])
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
    return Collected(sum(len(names) for _, names in groups), ending, deleted, freed, waiting)


def _small_parts(release: Release) -> list[tuple[str, list[str]]]:
    """Groups of parts to merge, with their table."""
    groups = []
    for name, table in release.tables.items():
        small = [part for part, rows in table.parts.items() if rows < SMALL_PART_ROWS]
        if len(small) >= FEWEST_TO_MERGE:
            sizes = pl.DataFrame({"part": small, "rows": [table.parts[part] for part in small]})
            bins = sizes.group_by(pl.col("rows").cum_sum() // MERGED_PART_ROWS, maintain_order=True)
            groups += [(name, group["part"].to_list()) for _, group in bins if group.height > 1]
    return groups


def _merge(writer: Writer, groups: list[tuple[str, list[str]]], dagster_run_id: str | None) -> None:
    """Manifests never change, so merged parts need a release of their own, with the same rows."""
    lake, base = writer.lake, manifests.newest(writer.lake)
    merged: dict[str, str] = {}
    for table, names in groups:
        merged |= dict.fromkeys(names, parts.write(lake, table, parts.read(lake, table, names)))
    contents = Contents.of(lake, base)
    pieces = contents[PIECES].with_columns(pl.col("part").replace(merged))
    message = f"Compact {counted(len(merged), 'small part')} into {len(groups)}; no row changes"
    writer.publish(
        assemble(lake, base, contents.replace(PIECES, pieces)).tables, message, dagster_run_id
    )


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
    with locks.hold(lake, "swap"):
        yield from (*lake.root.glob(".*.tmp*"), *lake.releases.glob(".*.tmp"))
