"""The read stage: which files need reading, and their rows staged for validation."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from perflake.assets.fetch.fetched import GIVEN, Fetched, RawFile, Refusal
from perflake.assets.stage.parsing import ParsedFile, parse
from perflake.assets.stage.recipe import recipe
from perflake.assets.stage.workers import in_threads
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.errors import PerflakeError, UnknownFormat
from perflake.warehouse.releases.contents import stored
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.storage import raw
from perflake.warehouse.storage.lake import Lake

# Small files are validated together, which is much faster. This many rows take about 200 MB.
BATCH_ROWS = 300_000

Row = dict[str, Any]


@dataclass
class Intake:
    """The rows of the files that were read. Kernel rows wait on disk, in batches."""

    folder: Path
    files: list[Row] = field(default_factory=list)
    pieces: list[Row] = field(default_factory=list)
    tables: dict[str, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    batches: list[tuple[Op, Path]] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    unchanged: list[RawFile] = field(default_factory=list)
    gone: dict[str, str] = field(default_factory=dict)
    """file_id -> source, of the files that their sources have replaced or lost."""
    _waiting: list[tuple[Op, pl.DataFrame]] = field(default_factory=list)

    def add(self, entry: Row, parsed: ParsedFile) -> None:
        self.files.append(entry)
        self.pieces += parsed.pieces
        for name, rows in parsed.tables.items():
            self.tables[name].append(rows)
        self._waiting += parsed.kernels
        if sum(rows.height for _, rows in self._waiting) >= BATCH_ROWS:
            self.flush()

    def flush(self) -> None:
        alike = defaultdict(list)
        for op, rows in self._waiting:
            alike[op.name, frozenset(rows.schema.items())].append((op, rows))
        for group in alike.values():
            path = self.folder / f"batch-{len(self.batches)}.arrow"
            pl.concat((rows for _, rows in group), how="diagonal").write_ipc(
                path, compression="lz4"
            )
            self.batches.append((group[0][0], path))
        self._waiting.clear()


def read(
    lake: Lake,
    base: Release,
    fetched: Sequence[Fetched],
    catalog: Catalog,
    folder: Path,
    track: Callable[[Sequence[RawFile]], Iterable[RawFile]] = iter,
) -> Intake:
    """Read what is new or changed, and whatever an outdated reader, check or catalog entry read."""
    held = {row["file_id"]: row for row in stored(lake, base, FILES).iter_rows(named=True)}
    current = {(r["source"], r["name"]) for r in held.values() if r["withdrawn_in"] is None}
    arrived = {f.file_id: _with_context(f, held) for source in fetched for f in source.files}

    intake = Intake(folder, refusals=[r for source in fetched for r in source.refusals])
    due: list[RawFile] = []
    for file in arrived.values():
        row = held.get(file.file_id)
        is_held = row and row["withdrawn_in"] is None and _is_up_to_date(file, row, catalog)
        (intake.unchanged if is_held else due).append(file)
    stale = [_stored_file(row) for file_id, row in held.items() if file_id not in arrived]
    due += [file for file in stale if not _is_up_to_date(file, held[file.file_id], catalog)]

    def attempt(file: RawFile) -> tuple[RawFile, ParsedFile | Exception]:
        try:
            return file, parse(file, raw.read(lake, file.sha256), catalog)
        except Exception as error:  # whatever one file does to a reader, the others still load
            return file, error

    # By the end of the name, which puts tables of one kind next to each other.
    due.sort(key=lambda file: (file.name.rpartition("/")[2], file.file_id))
    for file, parsed in in_threads(attempt, track(due)):
        if isinstance(parsed, Exception):
            had_data = (file.source, file.name) in current
            intake.refusals.append(_refusal(file, parsed, file.file_id in arrived, had_data))
            continue
        before = held.get(
            file.file_id, {"fetched_at": datetime.now(UTC), "added_in": base.number + 1}
        )
        returned = {"withdrawn_in": None} if file.file_id in arrived else {}
        intake.add(describe(file, parsed, catalog) | _history(before) | returned, parsed)
    intake.flush()
    _find_gone(intake, fetched, held, arrived)
    return intake


def describe(file: RawFile, parsed: ParsedFile, catalog: Catalog) -> Row:
    """A file's row of lineage.files, as far as reading tells."""
    return vars(file) | {
        "file_id": file.file_id,
        "supplied": json.dumps(file.supplied, sort_keys=True),
        "supplied_by": json.dumps(file.supplied_by, sort_keys=True),
        "recipe": recipe(parsed.format, parsed.names_used, file.supplied, catalog),
        **{
            key: getattr(parsed, key)
            for key in ("format", "rows_in", "names_used", "licence", "credit")
        },
    }


def _history(row: Row) -> Row:
    return {
        key: row[key] for key in ("origin", "fetched_at", "added_in", "withdrawn_in") if key in row
    }


def _with_context(file: RawFile, held: Mapping[str, Row]) -> RawFile:
    """A file that is named again without `--set` keeps what was supplied for it."""
    if file.given is None and file.file_id in held:
        return replace(file, given=_stored_file(held[file.file_id]).given)
    return file


def _stored_file(row: Row) -> RawFile:
    keys = ("source", "name", "sha256", "size_bytes", "origin", "path", "licence", "credit")
    values, origins = json.loads(row["supplied"]), json.loads(row["supplied_by"] or "{}")
    context = {key: (values.pop(key), origin) for key, origin in origins.items() if origin != GIVEN}
    return RawFile(**{key: row[key] for key in keys}, given=values, context=context)


def _is_up_to_date(file: RawFile, row: Row, catalog: Catalog) -> bool:
    same_terms = file.licence in (None, row["licence"]) and file.credit in (None, row["credit"])
    return same_terms and row["recipe"] == recipe(
        row["format"], row["names_used"], file.supplied, catalog
    )


def _refusal(file: RawFile, error: Exception, arrived: bool, had_data: bool) -> Refusal:
    reason = str(error) if isinstance(error, PerflakeError) else f"its reader failed: {error!r}"
    if not arrived:
        reason = f"it keeps its earlier rows, because it cannot be read again: {reason}"
    is_stray = isinstance(error, UnknownFormat) and not file.asked_for and not had_data
    return Refusal(file.source, file.name, reason, file.sha256, skipped=is_stray or not arrived)


def _find_gone(
    intake: Intake,
    fetched: Sequence[Fetched],
    held: Mapping[str, Row],
    arrived: Mapping[str, RawFile],
) -> None:
    """A file goes when a good one takes its name, or when its source, fetched whole, lacks it."""
    good = {row["file_id"] for row in intake.files} | {file.file_id for file in intake.unchanged}
    taken = {(file.source, file.name) for file in arrived.values() if file.file_id in good}
    missing = [r for i, r in held.items() if r["withdrawn_in"] is None and i not in arrived]
    intake.gone = {r["file_id"]: r["source"] for r in missing if (r["source"], r["name"]) in taken}

    for source in fetched:
        if source.error or not source.complete:
            continue
        lost = [
            r for r in missing if source.covers(r["source"]) and not _excused(r, intake.refusals)
        ]
        if any(file.file_id in good for file in source.files):
            intake.gone |= {row["file_id"]: row["source"] for row in lost}
        elif lost:
            reason = "it has no readable file any more. What the lake holds from it stays."
            intake.refusals.append(Refusal(source.source, "", reason))


def _excused(row: Row, refusals: Iterable[Refusal]) -> bool:
    """Whether the file is there, or inside an archive that is, but could not be read this time."""
    return any(
        refusal.source == row["source"]
        and (not refusal.name or f"{row['name']}/".startswith(f"{refusal.name}/"))
        for refusal in refusals
    )
