"""The asset checks. Each is read from the lake, so only its own source can change its colour."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import dagster as dg
import polars as pl

from perflake.assets.defs import specs
from perflake.assets.defs.run import HOW_TO_FORCE
from perflake.assets.fetch.listing import owners
from perflake.assets.release.report import Report
from perflake.assets.stage.step import STAGED
from perflake.assets.step import Step
from perflake.validations import failing_checks
from perflake.validations.failing_checks import FETCHED, FILES_READABLE, FailedCheck
from perflake.validations.releases.expectations import EXPECTATIONS
from perflake.warehouse.analysis.trends import wording
from perflake.warehouse.analysis.trends.changes import IS_REGRESSION
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FILES, PIECES, QUARANTINE
from perflake.warehouse.catalog.relations.trends import CHANGES
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import first_few

ROWS_VALID = "rows_valid"
EXPECTATIONS_MET = "expectations_met"
NO_REGRESSIONS = "no_open_regressions"
CHECKED_TABLES = (*(op.table for op in OPS.values()), RUNS.name, CHANGES.name)

_MOST_QUOTED = 5
_NO_QUARANTINE = "pandera and the readers quarantined no row of its current files."


def _spec(key: dg.AssetKey, name: str, expected: str) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(name, asset=key, description=f"Expected: {expected}")


def of_source(owner: str) -> list[dg.AssetCheckSpec]:
    return [_spec(specs.source_key(owner), FETCHED, "Its last fetch succeeded.")]


def of_staged(owner: str) -> list[dg.AssetCheckSpec]:
    described = {FILES_READABLE: "None of its files was refused.", ROWS_VALID: _NO_QUARANTINE}
    described |= {expectation.name: expectation.description for expectation in EXPECTATIONS}
    return [_spec(specs.staged_key(owner), name, words) for name, words in described.items()]


def of_table(key: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    if ".".join(key.path) == CHANGES.name:
        words = "No change for the slower is open in your own runs, or new in anyone's."
        return [_spec(key, NO_REGRESSIONS, words)]
    words = "Great Expectations has no objection to a source of this table."
    return [_spec(key, ROWS_VALID, _NO_QUARANTINE), _spec(key, EXPECTATIONS_MET, words)]


class Standing:
    """How every source and table stands at one moment."""

    def __init__(self, step: Step) -> None:
        self._step, self._snapshot = step, Snapshot.newest(step.lake)
        self._failing = list(failing_checks.standing(step.lake))
        self.owner_of = owners(step.lake, step.settings)

    def of_source(self, owner: str) -> list[dg.AssetCheckResult]:
        return [self._of_owner(specs.source_key(owner), owner, FETCHED)]

    def of_files(self, owner: str) -> list[dg.AssetCheckResult]:
        """What staging judges. A file that waits for a release counts in place of the old one."""
        key, files = specs.staged_key(owner), self._published_quarantine
        for staged in (
            one for one in STAGED.of_owner(self._step.lake, owner).values() if one.tables
        ):
            waiting = staged.rows(self._step.lake)
            others = files.join(waiting[FILES], on=("source", "name"), how="anti")
            files = pl.concat([others, self._quarantine(waiting)])
        its = (row for row in files.to_dicts() if self.owner_of(row["source"]) == owner)
        return [self._of_owner(key, owner, FILES_READABLE), _rows_valid(key, its)]

    def of_expectations(self, owner: str) -> list[dg.AssetCheckResult]:
        return [self._of_owner(specs.staged_key(owner), owner, e.name) for e in EXPECTATIONS]

    def of_table(self, key: dg.AssetKey) -> Iterator[dg.AssetCheckResult]:
        if (name := ".".join(key.path)) == CHANGES.name:
            yield _result(key, NO_REGRESSIONS, self._regressions())
            return
        yield _rows_valid(key, (row for row in self._quarantine_by_table if row["table"] == name))
        yield _result(key, EXPECTATIONS_MET, [f for f in self._failing if name in f.relations])

    def _regressions(self) -> list[FailedCheck]:
        """Nobody will acknowledge a publisher's, so those count only in the run that finds them."""
        found = self._snapshot[CHANGES].filter(IS_REGRESSION)
        if not found["is_own"].all():
            new = Report.of(self._step.lake, self._step.dagster_run_id or "").new_changes
            found = found.filter(pl.col("is_own") | is_among("change_id", new["change_id"]))
        said = map(wording.in_words, wording.by_change(wording.described(self._snapshot, found)))
        return [FailedCheck("", NO_REGRESSIONS, words, blocking=False) for words in said]

    def _of_owner(self, key: dg.AssetKey, owner: str, check: str) -> dg.AssetCheckResult:
        its = [f for f in self._failing if f.check == check and self.owner_of(f.source) == owner]
        return _result(key, check, its)

    @staticmethod
    def _quarantine(tables: Snapshot | Contents) -> pl.DataFrame:
        """Each current file with quarantined rows, and the first of them."""
        first = tables[QUARANTINE].sort("source_row").unique("file_id", keep="first")
        files = tables[FILES].filter(pl.col("withdrawn_in").is_null())
        about = ("file_id", "source", "name", "rows_quarantined", "source_row", "explanation")
        return files.join(first, on="file_id").select(about).sort("source", "name")

    @cached_property
    def _published_quarantine(self) -> pl.DataFrame:
        return self._quarantine(self._snapshot)

    @cached_property
    def _quarantine_by_table(self) -> list[dict[str, object]]:
        files = self._published_quarantine
        runs = self._snapshot.scan(RUNS).filter(is_among("file_id", files["file_id"]))
        tables = pl.concat(
            [
                self._snapshot[PIECES].select("file_id", table=pl.format("kernels.{}", "op")),
                runs.select("file_id").with_columns(table=pl.lit(RUNS.name)).collect(),
            ]
        )
        return files.join(tables.unique(), on="file_id", maintain_order="left").to_dicts()


def _rows_valid(key: dg.AssetKey, files: Iterable[dict[str, object]]) -> dg.AssetCheckResult:
    words = "{name}: {rows_quarantined:,} quarantined, first line {source_row}: {explanation}"
    failed = [FailedCheck("", ROWS_VALID, words.format(**file), blocking=False) for file in files]
    return _result(key, ROWS_VALID, failed)


def _result(key: dg.AssetKey, check: str, failed: list[FailedCheck]) -> dg.AssetCheckResult:
    """A failure is an error if it keeps data out of the lake, and otherwise a warning."""
    is_warning = failed and not any(one.blocking for one in failed)
    worst_first = sorted(failed, key=lambda one: not one.blocking)
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=check,
        passed=not failed,
        severity=dg.AssetCheckSeverity.WARN if is_warning else dg.AssetCheckSeverity.ERROR,
        description=first_few([f.in_words(HOW_TO_FORCE) for f in worst_first], _MOST_QUOTED)
        or None,
    )
