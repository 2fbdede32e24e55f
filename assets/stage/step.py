"""The stage step: read and validate the files of a listing, and leave their rows in the lake.

A file's rows are a function of its bytes and its recipe. Those that the newest release already
holds are not read again, so a record has only the rows that a release has yet to take.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from perflake.assets.fetch.fetched import Fetched, RawFile, Refusal
from perflake.assets.fetch.listing import LISTINGS
from perflake.assets.stage import loading
from perflake.assets.stage.files import HeldFiles
from perflake.assets.stage.parsing import ParsedFile, parse
from perflake.assets.stage.workers import in_threads
from perflake.assets.step import Step
from perflake.validations import failing_checks
from perflake.validations.failing_checks import FILES_READABLE, FailedCheck
from perflake.warehouse import ids
from perflake.warehouse.catalog.relations.tables import FILES, PIECES
from perflake.warehouse.catalog.relations.views import REFUSALS
from perflake.warehouse.errors import PerflakeError, UnknownFormat
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.contents import OF_FILES, Contents
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import journal, locks, parts, raw
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.staging import WHOLE, Key, Records

NOTHING = Contents({})


@dataclass(frozen=True)
class Staged:
    fetched_at: str
    """That of the listing that it was made from."""
    offers: list[Fetched]
    """The listing's sources. A listing is offered once, so that it cannot undo a later release."""
    tables: dict[str, str]
    """The part that holds each table's rows."""
    recipes: dict[str, str]
    """By file_id, for every file that could be read."""
    refusals: list[Refusal]
    unchanged: int
    dagster_run_id: str | None
    state: Literal["waiting", "published", "rejected"] = "waiting"

    def rows(self, lake: Lake) -> Contents:
        stored = (
            (table, self.tables[table.name]) for table in OF_FILES if table.name in self.tables
        )
        return Contents({t.name: t.conform(parts.read(lake, t.name, [part])) for t, part in stored})


STAGED = Records("staged", Staged)


def stage(step: Step, key: Key) -> None:
    lake = step.lake
    if (listing := LISTINGS.load(lake, key)) is None:
        return
    earlier = STAGED.load(lake, key)
    is_repeat = earlier is not None and earlier.fetched_at == listing.fetched_at
    if is_repeat and earlier and earlier.state == "rejected":
        return
    offers = earlier.offers if is_repeat and earlier else listing.sources

    with locks.running(lake):
        held = HeldFiles(Snapshot.newest(lake)[FILES], step.settings.catalog)
        held = held.of_sources(listing.sources)
        files = held.offered(listing.sources)
        listed = {file.file_id for file in files}
        if offers:
            due = [file for file in files if not held.has(file)]
        else:
            due = [file for file in held.outdated() if file.file_id in listed]
        rows, errors = read(step, due, earlier.rows(lake) if earlier else NOTHING)

        recipes = {i: held.rows[i]["recipe"] for i in sorted(listed & held.rows.keys())}
        staged = Staged(
            listing.fetched_at,
            offers,
            {t.name: parts.write(lake, t.name, rows[t]) for t in OF_FILES if rows[t].height},
            recipes | dict(rows[FILES].select("file_id", "recipe").iter_rows()),
            _refusals(offers, errors, held) if offers else [],
            len(files) - len(due),
            step.dagster_run_id,
        )
        with locks.hold(lake, "staging"):
            _save(lake, key, staged)
    _record_refusals(step, staged)


def read(
    step: Step, files: Sequence[RawFile], cached: Contents
) -> tuple[Contents, list[tuple[RawFile, Exception]]]:
    """The files' rows, from `cached` where those are up to date, and what stopped the others."""
    lake, catalog = step.lake, step.settings.catalog
    known = HeldFiles(cached[FILES], catalog)
    hits = {file.file_id for file in files if known.has(file)}
    found = cached.only_files(is_among("file_id", hits))
    # Sorting by the end of the name puts tables of one kind next to each other, and in one batch.
    due = sorted(
        (file for file in files if file.file_id not in hits),
        key=lambda file: (file.name.rpartition("/")[2], file.file_id),
    )
    errors: list[tuple[RawFile, Exception]] = []

    def attempt(file: RawFile) -> tuple[RawFile, ParsedFile | Exception]:
        try:
            return file, parse(file, raw.read(lake, file.sha256), catalog)
        except Exception as error:  # Whatever one file does to a reader, the others still load.
            return file, error

    def parsed_files() -> Iterator[tuple[RawFile, ParsedFile]]:
        for file, parsed in in_threads(attempt, step.progress.track("Reading", due)):
            if isinstance(parsed, Exception):
                errors.append((file, parsed))
            else:
                yield file, parsed

    if due:
        read_raw, write_part = partial(raw.read, lake), partial(parts.write, lake)
        found = found.with_files(loading.load(parsed_files(), catalog, read_raw, write_part))
    return found, errors


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, PerflakeError) else f"its reader failed: {error!r}"


def _refusals(
    offers: list[Fetched], errors: list[tuple[RawFile, Exception]], held: HeldFiles
) -> list[Refusal]:
    refusals = [refusal for source in offers for refusal in source.refusals]
    had_data = {(row["source"], row["name"]) for row in held.current}
    for file, error in errors:
        is_expected = file.asked_for or (file.source, file.name) in had_data
        is_stray = isinstance(error, UnknownFormat) and not is_expected
        refusals.append(Refusal(file.source, file.name, reason_of(error), file.sha256, is_stray))
    unreadable = {file.file_id for file, _ in errors}
    for source in offers:
        if all(f.file_id in unreadable for f in source.files) and held.lost_by(source, refusals):
            reason = "it has no readable file any more. What the lake holds from it stays."
            refusals.append(Refusal(source.source, "", reason))
    return refusals


def _record_refusals(step: Step, staged: Staged) -> None:
    refused = [refusal for refusal in staged.refusals if not refusal.skipped]
    entries = (
        {name: getattr(r, name) for name in ("source", "name", "sha256", "reason")} for r in refused
    )
    journal.append(step.lake, REFUSALS, entries, step.dagster_run_id)
    judged = {source for offer in staged.offers for source in offer.sources}
    failing_checks.record(
        step.lake,
        (FailedCheck(r.source, FILES_READABLE, f"Refused {r.label}: {r.reason}") for r in refused),
        lambda failed: failed.check == FILES_READABLE and failed.source in judged,
        step.dagster_run_id,
    )


def _save(lake: Lake, key: Key, staged: Staged) -> None:
    rows = staged.rows(lake)
    offered = (file.sha256 for source in staged.offers for file in source.files)
    STAGED.save(lake, key, staged, [*staged.tables.values(), *rows[PIECES]["part"], *offered])


def conclude(lake: Lake, key: Key, staged: Staged, is_published: bool) -> None:
    """Note what a release made of a record, unless another run has staged a newer one since."""
    with locks.hold(lake, "staging"):
        if STAGED.load(lake, key) != staged:
            return
        if is_published:
            _save(lake, key, replace(staged, state="published", offers=[], tables={}))
        else:  # Its rows stay, for a release that forces them.
            _save(lake, key, replace(staged, state="rejected"))


def unfinished(lake: Lake, owner: str) -> list[Key]:
    """The owner's whole source, and those of its other listings that no release has taken."""
    staged = STAGED.of_owner(lake, owner)
    return [
        key
        for key, listing in LISTINGS.of_owner(lake, owner).items()
        if key.selection == WHOLE
        or key not in staged
        or (staged[key].fetched_at, staged[key].state) != (listing.fetched_at, "published")
    ]


def data_version(lake: Lake, owner: str) -> str:
    """It changes when a file's bytes or its recipe do."""
    records = STAGED.of_owner(lake, owner).values()
    return ids.digest(sorted({pair for staged in records for pair in staged.recipes.items()}))
