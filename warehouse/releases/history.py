"""The changes that go back on earlier releases: restoring one, and retracting what one added."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FILES, PIECES, RETRACTIONS
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import Change
from perflake.warehouse.releases.manifests import At, Release
from perflake.warehouse.releases.resting import StoredRuns
from perflake.warehouse.storage.lake import Lake


@dataclass(frozen=True)
class Restore(Change):
    """The tables of an old release, its retractions and catalog included."""

    lake: Lake
    at: At

    @cached_property
    def _release(self) -> Release:
        return manifests.resolve(self.lake, self.at)

    def concerns(self, runs: StoredRuns) -> set[str]:
        return runs.differing_from(self._release)

    def apply(self, before: Contents, number: int) -> Contents:
        return Contents.of(self.lake, self._release, before.resting)

    def message(self, before: Contents, after: Contents) -> str:
        return f"Restore release {self._release.number}"

    def forces(self, source: str | None) -> bool:
        """Losing what came after the old release is the point of restoring it."""
        return True


@dataclass(frozen=True)
class Retract(Change):
    id: str
    reason: str

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise UsageError("A retraction needs a --reason.")

    def concerns(self, runs: StoredRuns) -> set[str]:
        return runs.files_of({self.id})

    def apply(self, before: Contents, number: int) -> Contents:
        if self.id in before[RETRACTIONS]["id"]:
            return before
        entry = _identify(before, self.id)
        entry |= {"id": self.id, "reason": self.reason, "retracted_in": number}
        listed = pl.concat([before[RETRACTIONS], RETRACTIONS.frame([entry])])
        return before.replace(RETRACTIONS, listed)

    def message(self, before: Contents, after: Contents) -> str:
        return f"Retract {_subject(after, self.id)}: {self.reason}"


@dataclass(frozen=True)
class UndoRetraction(Change):
    id: str
    reason: str = ""

    def apply(self, before: Contents, number: int) -> Contents:
        if self.id not in before[RETRACTIONS]["id"]:
            raise PerflakeError(f"{self.id!r} is not retracted; lineage.retractions lists what is.")
        return before.replace(RETRACTIONS, before[RETRACTIONS].filter(pl.col("id") != self.id))

    def message(self, before: Contents, after: Contents) -> str:
        return f"Bring back {_subject(before, self.id)}" + (self.reason and f": {self.reason}")


def _subject(contents: Contents, id: str) -> str:
    return " ".join(contents[RETRACTIONS].filter(id=id).select("kind", "subject").row(0))


def _identify(contents: Contents, id: str) -> dict[str, Any]:
    """What an id names, and the content to keep out under other names too.

    Only originals give content: retracting a stray copy must not take the original with it.
    """
    files, pieces, runs = contents[FILES], contents[PIECES], contents[RUNS]
    run = pl.format("{} on {}", *(pl.col(c).fill_null("unknown") for c in ("model", "hardware")))
    target = pl.concat_str(TARGET, separator="/", ignore_nulls=True)
    dataset = pl.concat_str("op", target, separator=" ")
    kinds = (("dataset", pieces, dataset), ("file", files, pl.col("name")), ("run", runs, run))
    for kind, rows, subject in kinds:
        key = f"{kind}_id"
        if id in rows[key]:
            originals = (
                table.filter(pl.col(key) == id, pl.col("duplicate_of").is_null())["fingerprint"]
                for table in (pieces, runs)
                if key in table.columns
            )
            # A run's copies in other formats have fingerprints of their own.
            its_runs = runs.filter(pl.col(key) == id if key in runs.columns else False)["run_id"]
            copies = runs.filter(is_among("duplicate_of", its_runs))["fingerprint"]
            return {
                "kind": kind,
                "subject": rows.filter(pl.col(key) == id).select(subject)[0, 0],
                "fingerprints": sorted({one for column in (*originals, copies) for one in column}),
            }
    raise PerflakeError(f"The newest release has no dataset_id, file_id or run_id {id!r}.")
