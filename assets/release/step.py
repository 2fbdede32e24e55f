"""The release step: publish what is staged."""

from collections.abc import Collection
from functools import partial

from perflake.assets.fetch.request import AD_HOC
from perflake.assets.release.ingest import Ingest
from perflake.assets.release.publish import publish
from perflake.assets.stage.files import HeldFiles
from perflake.assets.stage.step import NOTHING, STAGED, Staged, conclude, read, reason_of
from perflake.assets.step import Step
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.releases.commit import writing
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import locks
from perflake.warehouse.storage.staging import WHOLE, Key


def release(step: Step, named: Collection[Key] | None, force: bool = False) -> Release | None:
    """Publish the sources that the run has `named`, and any configured one that is waiting.

    `force` applies to the named ones alone. A run that names none, with None, names them all.
    """
    lake = step.lake
    with locks.running(lake):
        read_again = _read_again(step, _due(step, named, force).values())
        with writing(lake, partial(step.progress.say, "Waiting for another writer")) as writer:
            step.progress.say("Checking and publishing")
            due = _due(step, named, force)  # The writer before us may have taken some.
            own = [staged for key, staged in due.items() if named is None or key in named]
            forced = Ingest(step, own, read_again).sources if force else ()
            in_order = sorted(due.values(), key=lambda staged: staged.fetched_at)
            outcome = publish(
                writer, Ingest(step, in_order, read_again, forced), step.dagster_run_id
            )
            for key, staged in due.items():
                is_rejected = any(offer.sources & outcome.rejected for offer in staged.offers)
                conclude(lake, key, staged, is_published=not is_rejected)
    return outcome.release


def _due(step: Step, named: Collection[Key] | None, force: bool) -> dict[Key, Staged]:
    def is_due(key: Key, staged: Staged) -> bool:
        is_named = named is None or key in named
        if staged.state == "rejected":
            # A run must hear of its own source's rejection, even if another run met it first.
            return is_named and (force or staged.dagster_run_id == step.dagster_run_id)
        return staged.state == "waiting" and (is_named or key.selection == WHOLE)

    owners = (*step.settings.sources, AD_HOC)
    records = (pair for owner in owners for pair in STAGED.of_owner(step.lake, owner).items())
    return {key: staged for key, staged in records if is_due(key, staged)}


def _read_again(step: Step, due: Collection[Staged]) -> Contents:
    """The new rows of every held file whose recipe has changed, whichever source it is of."""
    held = HeldFiles(Snapshot.newest(step.lake)[FILES], step.settings.catalog)
    offered = {f.file_id for staged in due for offer in staged.offers for f in offer.files}
    outdated = [file for file in held.outdated() if file.file_id not in offered]
    cached = NOTHING
    for staged in due if outdated else ():
        cached = cached.with_files(staged.rows(step.lake))
    rows, errors = read(step, outdated, cached)
    for file, error in errors:
        step.progress.warn(
            f"{file.source}: {file.name} keeps its earlier rows, because it cannot be read again: "
            f"{reason_of(error)}"
        )
    return rows
