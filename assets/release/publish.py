"""Publishing a change: derive a candidate, check it, and commit it. Every release is made here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from perflake.assets.stage import claims
from perflake.validations import failing_checks
from perflake.validations.failing_checks import FailedCheck
from perflake.validations.releases import across_datasets, against_kernels, expectations, in_rows
from perflake.validations.releases.expectations import EXPECTATIONS, Result, Unexpected
from perflake.warehouse.analysis import regressions
from perflake.warehouse.analysis.trends import changes, series
from perflake.warehouse.catalog.relations.tables import COMPARISONS, FILES, REGRESSIONS
from perflake.warehouse.catalog.relations.trends import (
    ACKNOWLEDGEMENTS,
    CANDIDATES,
    CHANGES,
    SERIES,
)
from perflake.warehouse.catalog.relations.views import EXPECTATION_LOG
from perflake.warehouse.errors import Damaged, PerflakeError
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.commit import LostRace, Writer, base_for, commit
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import Candidate, Change, derive
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import journal
from perflake.warehouse.storage.lake import Lake

_BY_NAME = {expectation.name: expectation for expectation in EXPECTATIONS}


@dataclass(frozen=True)
class Outcome:
    release: Release | None
    """None if nothing changed, or nothing passed."""
    rejected: set[str]
    """The sources that failed a blocking expectation, and were left as they were."""


def publish(writer: Writer, change: Change, dagster_run_id: str | None = None) -> Outcome:
    """If another machine publishes first, the change is derived and checked again, on top."""
    while True:
        base = base_for(writer)
        try:
            return _publish_after(base, writer, change, dagster_run_id)
        except (LostRace, Damaged):  # Once it is not the newest, gc may take the base's files.
            if manifests.newest_number(writer.lake) == base.number:
                raise


def _publish_after(
    base: Release, writer: Writer, change: Change, dagster_run_id: str | None
) -> Outcome:
    """If a failure is some sources' fault, the rest of the change gets a candidate of its own."""
    lake, offered = writer.lake, change.sources
    release: Release | None = None
    rejections: list[FailedCheck] = []
    while True:
        candidate = _derive(lake, base, change)
        if candidate.changes_nothing or candidate.contents[FILES].is_empty():
            break
        results = expectations.evaluate(candidate, change.forces)
        blocks = [(result, one) for result in results for one in result.blocks]
        if not blocks:
            message = change.message(candidate.before, candidate.contents)
            if change.sources and any(r.expectation.blocking and r.unexpected for r in results):
                message += " (forced)"
            release = commit(writer, base, candidate.tables, message, dagster_run_id)
        outcome = {"accepted": not blocks, "published_as": release and release.number}
        entries = (result.entry() | outcome for result in results)
        journal.append(lake, EXPECTATION_LOG, entries, dagster_run_id)
        if not blocks:
            _record_warnings(lake, candidate, results, dagster_run_id)
            break
        if not change.sources:
            raise PerflakeError(" ".join(_failed(r, one, "").in_words("") for r, one in blocks))
        if not {one.source for _, one in blocks} <= change.sources:
            rejections += (_failed(r, one, s) for r, one in blocks for s in sorted(change.sources))
            break
        rejections += (_failed(result, one, one.source or "") for result, one in blocks)
        change = change.without({failed.source for failed in rejections})

    failing_checks.record(
        lake,
        rejections,
        lambda failed: failed.blocking and failed.check in _BY_NAME and failed.source in offered,
        dagster_run_id,
    )
    return Outcome(release, {failed.source for failed in rejections})


def _derive(lake: Lake, base: Release, change: Change) -> Candidate:
    view = partial(Snapshot.of_candidate, lake, base)

    def with_accepted_claims(contents: Contents) -> Contents:
        return claims.decided(contents, view(contents).catalog)

    def with_repeating_claims(contents: Contents) -> Contents:
        return claims.with_duplicates(contents, view(contents).catalog)

    def with_comparisons(contents: Contents) -> Contents:
        rows = regressions.comparisons(view(contents))
        slower = rows.filter(verdict="slower")
        return contents.replace(COMPARISONS, rows).replace(REGRESSIONS, slower)

    def with_trends(contents: Contents) -> Contents:
        followed, candidates = series.follow(view(contents))
        rows = changes.settled(followed, candidates, contents[ACKNOWLEDGEMENTS])
        contents = contents.replace(SERIES, followed).replace(CANDIDATES, candidates)
        return contents.replace(CHANGES, rows)

    findings = (
        across_datasets.with_findings,
        partial(in_rows.with_findings, Snapshot(lake, base), change.sources),
        against_kernels.with_findings,
        with_comparisons,
        with_trends,
    )
    return derive(lake, base, change, [with_accepted_claims], (with_repeating_claims, *findings))


def _failed(result: Result, one: Unexpected, source: str) -> FailedCheck:
    its = result.expectation
    return FailedCheck(
        source, its.name, one.words, its.blocking, its.of_revisions, (*one.relations,)
    )


def _record_warnings(
    lake: Lake, candidate: Candidate, results: list[Result], dagster_run_id: str | None
) -> None:
    """A warning about a revision stays until its source's files change again."""
    before, after = (
        {*contents[FILES].select("source", "file_id", "status").iter_rows()}
        for contents in (candidate.before, candidate.contents)
    )
    revised = {source for source, _, _ in before ^ after}

    def was_judged(failed: FailedCheck) -> bool:
        if failed.blocking or failed.check not in _BY_NAME:
            return False
        return failed.source in revised or not _BY_NAME[failed.check].of_revisions

    def warnings() -> Iterator[FailedCheck]:
        for result in results:
            for one in result.unexpected:
                if one.source and not one.is_forced:
                    yield _failed(result, one, one.source)

    failing_checks.record(lake, warnings(), was_judged, dagster_run_id)
