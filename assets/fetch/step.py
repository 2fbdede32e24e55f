"""The fetch step: keep each source's bytes, and leave a listing of them."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from perflake.assets.fetch import kinds
from perflake.assets.fetch.fetched import Fetched
from perflake.assets.fetch.inferred import with_inferred
from perflake.assets.fetch.listing import LISTINGS, Listing, by_key
from perflake.assets.fetch.raw_store import printable
from perflake.assets.fetch.request import Request
from perflake.assets.fetch.vanished import held_feeds, with_vanished_rows
from perflake.assets.step import Step
from perflake.validations import failing_checks
from perflake.validations.failing_checks import FETCHED, FailedCheck
from perflake.warehouse.catalog.relations.views import FETCHES
from perflake.warehouse.storage import journal, locks
from perflake.warehouse.storage.staging import Key

# Nothing fetches a mistyped address again, so its failure could never be mended.
_LAPSES_AFTER = timedelta(days=30)


def fetch(step: Step, requests: Sequence[Request], scheduled: bool = False) -> dict[Key, Listing]:
    """The new listings. A source that fails keeps its last one, and fails its check."""
    lake, listings, failures = step.lake, {}, []
    outcomes: dict[int, Fetched] = {}
    with locks.running(lake):
        feeds = held_feeds(lake)
        for request in step.progress.track("Fetching", requests):
            one = kinds.fetch(lake, request)
            one = with_inferred(lake, one, request.source, step.settings.catalog)
            one = with_vanished_rows(feeds, lake, one)
            for note in one.notes:
                step.progress.warn(note)
            if any(one.rivals(earlier) for earlier in outcomes.values()):
                one = Fetched(one.source, error="it is in this run twice. Ingest one at a time.")
            outcomes[id(request)] = one
            one.source = printable(one.source)
            entry = {"source": one.source, "success": not one.error, "files": len(one.files)}
            entry |= {"revision": one.revision, "error": one.error, "scheduled": scheduled}
            journal.append(lake, FETCHES, [entry], step.dagster_run_id)
            if one.error:
                words = printable(f"Could not fetch {request.name}: {one.error}")
                failures.append(FailedCheck(printable(request.name), FETCHED, words))

        for key, its in by_key(requests).items():
            if good := [one for request in its if not (one := outcomes[id(request)]).error]:
                listings[key] = listing = Listing(datetime.now(UTC).isoformat(), good)
                LISTINGS.save(lake, key, listing, (file.sha256 for file in listing.files))

    tried, lapsed = {printable(request.name) for request in requests}, _lapsed(step)
    failing_checks.record(
        lake,
        failures,
        lambda failed: failed in lapsed or (failed.check == FETCHED and failed.source in tried),
        step.dagster_run_id,
    )
    return listings


def _lapsed(step: Step) -> set[FailedCheck]:
    """The failures of sources that are not configured, and are gone or long given up."""
    given_up = datetime.now(UTC) - _LAPSES_AFTER

    def has_lapsed(source: str, found_at: datetime) -> bool:
        prefix = step.lake.host_prefix
        if source.startswith((f"{prefix}/", f"{prefix}inbox/")):
            return not (step.lake.root / source.removeprefix(prefix)).exists()
        return source not in step.settings.sources and found_at < given_up

    standing = failing_checks.standing(step.lake).items()
    return {one for one, found_at in standing if one.blocking and has_lapsed(one.source, found_at)}
