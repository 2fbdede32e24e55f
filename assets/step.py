"""What a step is given. It holds no result: steps leave those in the lake."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from perflake.warehouse import settings
from perflake.warehouse.settings import Settings
from perflake.warehouse.storage.lake import Lake

Item = TypeVar("Item")


class Progress:
    """Tells whoever started a run how far it has come. This one shows nothing."""

    def track(self, stage: str, items: Sequence[Item]) -> Iterable[Item]:
        return items

    def say(self, message: str) -> None:
        """Begin a stage that has nothing to count."""

    def warn(self, message: str) -> None:
        """Report a problem that does not fail the run."""


@dataclass(frozen=True)
class Step:
    lake: Lake
    settings: Settings
    dagster_run_id: str | None = None
    progress: Progress = field(default_factory=Progress)

    @classmethod
    def of(
        cls, lake: Lake, dagster_run_id: str | None = None, progress: Progress | None = None
    ) -> "Step":
        """The settings are loaded for each step, so a new alias or device needs no restart."""
        return cls(lake, settings.load(lake), dagster_run_id, progress or Progress())
