"""One ingest run: its five stages in order, and the report of what they did.

graph.py makes each stage a Dagster asset. Nothing here knows of Dagster.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial

from perflake.assets import gate, intake
from perflake.assets.fetch import fetch
from perflake.assets.fetch.fetched import Fetched
from perflake.assets.fetch.request import resolve
from perflake.assets.gate import Decision
from perflake.assets.intake import Intake
from perflake.assets.progress import Progress
from perflake.assets.report import Report
from perflake.assets.stage import loading
from perflake.warehouse.catalog.relations.views import FETCHES, REFUSALS
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.commit import Writer, writing
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.settings import Settings, Supplied
from perflake.warehouse.storage import journal, locks, parts, raw
from perflake.warehouse.storage.lake import Lake


class Ingestion(ExitStack):
    """Use it in a `with` block: from the read stage to the block's end, it is the lake's writer."""

    def __init__(self, lake: Lake, settings: Settings, dagster_run_id: str | None = None) -> None:
        super().__init__()
        self.lake, self.settings, self.dagster_run_id = lake, settings, dagster_run_id
        self.progress = Progress()
        self.secret_urls: dict[str, str] = {}
        self.report = Report()
        self._gone: dict[str, str] = {}

    @cached_property
    def writer(self) -> Writer:
        waiting = partial(self.progress.say, "Waiting for another writer to finish")
        return self.enter_context(writing(self.lake, waiting))

    @cached_property
    def _base(self) -> Release:
        return manifests.newest(self.writer.lake)

    def fetch(self, sources: Sequence[str], supplied: Supplied) -> list[Fetched]:
        self.enter_context(locks.running(self.lake))
        words = (self.secret_urls.get(word, word) for word in dict.fromkeys(sources))
        requests = [resolve(word, self.settings, supplied) for word in words]
        fetched: list[tuple[str, Fetched]] = []
        for request in self.progress.track("Fetching", requests):
            one = fetch(self.lake, request)
            if any(one.rivals(earlier) for _, earlier in fetched):
                one = Fetched(one.source, error="it is in this run twice. Ingest one at a time.")
            fetched.append((request.name, one))
            entry = {"source": one.source, "success": not one.error, "files": len(one.files)}
            entry |= {"revision": one.revision, "error": one.error}
            journal.append(self.lake, FETCHES, [entry], self.dagster_run_id)
        self.report.fetched = fetched
        return [one for _, one in fetched]

    def read(self, fetched: Sequence[Fetched]) -> Intake:
        track = partial(self.progress.track, "Reading")
        catalog, scratch = self.settings.catalog, self.writer.scratch
        staged = intake.read(self.lake, self._base, fetched, catalog, scratch, track)
        self.report.refusals, self.report.unchanged = staged.refusals, len(staged.unchanged)
        refused = (
            {key: getattr(refusal, key) for key in ("source", "name", "sha256", "reason")}
            for refusal in staged.refusals
            if not refusal.skipped
        )
        journal.append(self.lake, REFUSALS, refused, self.dagster_run_id)
        self._gone = staged.gone
        return staged

    def validate(self, staged: Intake) -> Contents:
        self.report.arrived = loading.load(
            staged,
            self.settings.catalog,
            partial(raw.read, self.lake),
            partial(parts.write, self.lake),
            partial(self.progress.track, "Validating"),
        )
        return self.report.arrived

    def check(self, arrived: Contents, force: bool = False) -> Decision:
        self.progress.say("Checking the candidate release")
        self.report.decision = gate.decide(
            self.lake,
            self._base,
            arrived,
            self._gone,
            self.settings.catalog,
            force,
            self.dagster_run_id,
        )
        return self.report.decision

    def publish(self, decision: Decision) -> Release | None:
        if decision.candidate:
            self.progress.say("Publishing")
            self.report.release = self.writer.publish(
                decision.candidate.tables, self.report.message(), self.dagster_run_id
            )
        return self.report.release
