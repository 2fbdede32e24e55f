"""The checks that each source fails now.

They are kept in the journal, so a failure stays until the step that made it judges the same source
again. Dagster's asset checks, the command line and the dashboard all read them from here.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from perflake.warehouse.catalog.relations.views import CHECK_LOG
from perflake.warehouse.storage import journal, locks
from perflake.warehouse.storage.lake import Lake

FETCHED = "fetched"
FILES_READABLE = "files_readable"


@dataclass(frozen=True)
class FailedCheck:
    source: str
    check: str
    explanation: str
    blocking: bool = field(default=True, compare=False)
    can_be_forced: bool = field(default=False, compare=False)
    relations: tuple[str, ...] = field(default=(), compare=False)

    def in_words(self, how_to_force: str) -> str:
        """`how_to_force` suits the place where the words are shown."""
        if self.check in (FETCHED, FILES_READABLE) or not self.blocking:
            return self.explanation
        advice = f" If that is right, {how_to_force}." if self.can_be_forced else ""
        return f"Rejected by {self.check}: {self.explanation} The lake keeps what it had.{advice}"


def _of_entry(entry: dict[str, Any]) -> FailedCheck:
    fields = ("source", "check", "explanation", "blocking", "can_be_forced")
    return FailedCheck(**{name: entry[name] for name in fields}, relations=(*entry["relations"],))


def standing(lake: Lake) -> dict[FailedCheck, datetime]:
    """Each failure that has not been mended, and when it was last found."""
    last = {_of_entry(entry): entry for entry in journal.read(lake, CHECK_LOG)}
    return {
        _of_entry(entry): datetime.fromisoformat(entry["logged_at"])
        for entry in last.values()
        if not entry["mended"]
    }


def of_run(lake: Lake, dagster_run_id: str) -> list[FailedCheck]:
    """What kept data of one run out of the lake, whatever other runs have found since."""
    entries = journal.read(lake, CHECK_LOG, dagster_run_id)
    return list(dict.fromkeys(_of_entry(e) for e in entries if e["blocking"] and not e["mended"]))


def record(
    lake: Lake,
    found: Iterable[FailedCheck],
    was_judged: Callable[[FailedCheck], bool],
    dagster_run_id: str | None,
) -> None:
    """Log what a step found. An earlier failure is mended if it `was_judged` and is gone."""
    with locks.hold(lake, "checks"):
        before, now = standing(lake), dict.fromkeys(found)
        mended = [one for one in before if one not in now and was_judged(one)]
        # A blocking failure is logged each time, because it fails the run that meets it.
        failed = [one for one in now if one.blocking or one not in before]
        if entries := [asdict(one) | {"mended": one not in now} for one in (*mended, *failed)]:
            journal.append(lake, CHECK_LOG, entries, dagster_run_id)
