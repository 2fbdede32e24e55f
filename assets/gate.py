"""The gate before publishing: a candidate release is assembled, and checked as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from perflake.assets.stage import claims
from perflake.validations.releases import across_datasets, expectations
from perflake.validations.releases.expectations import Result
from perflake.validations.releases.summaries import Summaries
from perflake.warehouse.analysis import regressions
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.catalog.relations.views import EXPECTATION_LOG
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import precedence
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import Candidate, assemble
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.storage import journal
from perflake.warehouse.storage.lake import Lake


@dataclass
class Decision:
    before: Contents
    candidate: Candidate | None = None
    """What may be published. None if nothing changed, or if nothing passed."""
    results: list[Result] = field(default_factory=list)
    """Of the first candidate, which had every source in it."""
    held_back: set[str] = field(default_factory=set)
    """Sources that failed a blocking expectation, and were left as they were."""

    @property
    def rejected(self) -> bool:
        return any(result.blocks for result in self.results)


def decide(
    lake: Lake,
    base: Release,
    arrived: Contents,
    gone: Mapping[str, str],
    catalog: Catalog,
    force: bool = False,
    dagster_run_id: str | None = None,
) -> Decision:
    """If a failure is some sources' fault, the others get a candidate of their own."""
    decision = Decision(Contents.of(lake, base))
    sources = {*arrived[FILES]["source"], *gone.values()}
    while True:
        taken = arrived.only_files(~is_among("source", decision.held_back))
        withdrawn = [
            file_id for file_id, source in gone.items() if source not in decision.held_back
        ]
        contents = decision.before.absorb(taken, withdrawn, base.number + 1).with_catalog(catalog)
        if contents[FILES].is_empty():
            return decision
        contents = claims.decided(contents, catalog)
        contents = across_datasets.refreshed(precedence.settle(contents))
        candidate = assemble(lake, base, regressions.refreshed(lake, contents))
        if not candidate.changed:
            return decision

        results = expectations.evaluate(Summaries(decision.before, candidate), force)
        decision.results = decision.results or results
        blamed = {source for result in results if result.blocks for source, _ in result.unexpected}
        entries = (result.entry() | {"accepted": not blamed} for result in results)
        journal.append(lake, EXPECTATION_LOG, entries, dagster_run_id)
        if not blamed:
            decision.candidate = candidate
            return decision
        if not blamed < sources - decision.held_back:
            decision.held_back = sources
            return decision
        decision.held_back |= {source for source in blamed if source}
