"""How a run tells whoever started it how far it has come."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """This one shows nothing, which suits a run that only Dagster's UI watches."""

    def track(self, stage: str, items: Sequence[Item]) -> Iterable[Item]:
        return items

    def say(self, message: str) -> None:
        """Begin a stage that has nothing to count."""

    def warn(self, message: str) -> None:
        """Report a problem that does not fail the run."""
