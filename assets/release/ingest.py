"""The change that an ingest makes: staged files come in, and those that their sources lost go."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.stage.files import HeldFiles
from perflake.assets.stage.step import Staged, read, reason_of
from perflake.assets.step import Step
from perflake.warehouse import ids
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import Change
from perflake.warehouse.releases.successors import with_decisions_carried_over
from perflake.warehouse.words import counted

_MOST_NAMED = 3
_HISTORY = ("origin", "fetched_at", "added_in", "withdrawn_in")


@dataclass(frozen=True)
class Ingest(Change):
    step: Step
    staged: Sequence[Staged]
    """In the order in which they were fetched."""
    read_again: Contents
    """The new rows of held files that an older reader, check or catalog entry had read."""
    forced: Collection[str] = ()
    held_back: frozenset[str] = frozenset()

    @property
    def sources(self) -> set[str]:
        offered = {s for staged in self.staged for offer in staged.offers for s in offer.sources}
        return (offered | {*self.read_again[FILES]["source"]}) - self.held_back

    def forces(self, source: str | None) -> bool:
        return source in self.forced

    def without(self, sources: Collection[str]) -> "Ingest":
        return replace(self, held_back=self.held_back | {*sources})

    def apply(self, before: Contents, number: int) -> Contents:
        # Which files there are may have changed since they were read again, outside the lock.
        outdated = {file.file_id for file in self._held(before).outdated()}
        again = is_among("file_id", outdated) & ~is_among("source", self.held_back)
        contents = _with_rows(before, self.read_again.only_files(again), number)
        for staged in self.staged:
            contents = self._with_offers(contents, staged, number)
        return contents.with_catalog(self.step.settings.catalog)

    def _held(self, contents: Contents) -> HeldFiles:
        return HeldFiles(contents[FILES], self.step.settings.catalog)

    def _with_offers(self, contents: Contents, staged: Staged, number: int) -> Contents:
        held = self._held(contents).of_sources(staged.offers)
        refused = {ids.file_id(r.source, r.name, r.sha256 or "") for r in staged.refusals}
        readable = [file for file in held.offered(staged.offers) if file.file_id not in refused]
        files = [file for file in readable if file.source not in self.held_back]
        # These rows are staged, unless a release has dropped the file since it was found unchanged.
        due = [file for file in files if not held.has(file)]
        rows, errors = read(self.step, due, staged.rows(self.step.lake))
        for file, error in errors:
            raise PerflakeError(f"{file.name} could not be staged again: {reason_of(error)}")
        contents = _with_rows(contents, rows, number)

        gone = is_among("file_id", _gone(held, staged, readable))
        withdrawn_in = (
            pl.when(is_among("file_id", [file.file_id for file in files]))
            .then(None)
            .when(gone & ~is_among("source", self.held_back))
            .then(number)
            .otherwise("withdrawn_in")
        )
        return contents.replace(FILES, contents[FILES].with_columns(withdrawn_in=withdrawn_in))

    def message(self, before: Contents, after: Contents) -> str:
        """Such as `Ingest aiconfigurator 0.7.0: 90 files added, 18 revised`."""
        changes = Counter(_file_changes(before[FILES], after[FILES]))
        offers = (offer for staged in self.staged for offer in staged.offers)
        names = [one.label for one in offers if one.files and one.source not in self.held_back]
        if len(names) > _MOST_NAMED:
            names = [counted(len(names), "source")]
        what = ", ".join(f"{counted(count, 'file')} {change}" for change, count in changes.items())
        return f"Ingest {', '.join(names)}".strip() + f": {what or 'the catalog changed'}"


def _with_rows(contents: Contents, rows: Contents, number: int) -> Contents:
    """A file that is read again keeps its history, and the decisions that were made about it."""
    if rows[FILES].is_empty():
        return contents
    history = contents[FILES].select("file_id", *_HISTORY)
    files = rows[FILES].with_columns(added_in=number).update(history, on="file_id")
    return with_decisions_carried_over(contents, rows).with_files(rows.replace(FILES, files))


def _gone(held: HeldFiles, staged: Staged, readable: list[RawFile]) -> set[str]:
    """A file goes when a good one takes its name, or when its source, fetched whole, lacks it."""
    names, good = {(f.source, f.name) for f in readable}, {f.file_id for f in readable}
    gone = [row for row in held.current if (row["source"], row["name"]) in names]
    for source in staged.offers:
        if any(file.file_id in good for file in source.files):
            gone += held.lost_by(source, staged.refusals)
    return {row["file_id"] for row in gone} - good


def _file_changes(before: pl.DataFrame, after: pl.DataFrame) -> list[str]:
    def current(files: pl.DataFrame) -> dict[tuple[str, str], tuple[str, str]]:
        rows = files.filter(pl.col("withdrawn_in").is_null())
        return {
            (s, n): (i, r)
            for s, n, i, r in rows.select("source", "name", "file_id", "recipe").rows()
        }

    old, new = current(before), current(after)
    both = old.keys() & new.keys()
    return [
        *("added" for _ in new.keys() - old.keys()),
        *("revised" for key in both if old[key][0] != new[key][0]),
        *("withdrawn" for _ in old.keys() - new.keys()),
        *("read again" for key in both if old[key][0] == new[key][0] and old[key] != new[key]),
    ]
