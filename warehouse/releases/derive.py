"""The one way to build a candidate release: from the last release and a change."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from perflake.warehouse.releases import placement, precedence
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.releases.prices import with_listed_prices
from perflake.warehouse.releases.resting import StoredRuns
from perflake.warehouse.storage.lake import Lake

Rule = Callable[[Contents], Contents]
"""Replaces the rows that follow from other rows. Applying it twice changes nothing."""


class Change(ABC):
    """What a release changes. It edits facts only, and `derive` works out what follows."""

    @abstractmethod
    def apply(self, before: Contents, number: int) -> Contents:
        """`number` is that of the release to be."""

    @abstractmethod
    def message(self, before: Contents, after: Contents) -> str:
        """For the log of releases."""

    def concerns(self, runs: StoredRuns) -> set[str]:
        """The files whose runs `apply` must see. Those that it changes are found without this."""
        return set()

    def forces(self, source: str | None) -> bool:
        """Whether a person has accepted a sudden loss or jump in this source."""
        return False

    @property
    def sources(self) -> set[str]:
        """The sources that it brings up to date."""
        return set()

    def without(self, sources: Collection[str]) -> "Change":
        """The same change, with some of its `sources` left as they are."""
        return self


@dataclass(frozen=True)
class Candidate:
    base: Release
    before: Contents
    contents: Contents
    tables: dict[str, Table]

    @property
    def changes_nothing(self) -> bool:
        return self.tables == self.base.tables


def derive(
    lake: Lake, base: Release, change: Change, row_rules: Sequence[Rule], findings: Sequence[Rule]
) -> Candidate:
    """Its parts are written, but mean nothing until it is committed.

    `row_rules` add rows before it is settled which rows count, and `findings` judge those that
    do. They are passed in because they need readers, checks and analyses, which the store does
    not know.
    """
    runs = StoredRuns(lake, base)
    resting = runs.may_rest() - change.concerns(runs)
    while True:
        before = Contents.of(lake, base, resting)
        contents = change.apply(before, base.number + 1)
        for rule in (*row_rules, precedence.settle):
            contents = rule(contents)
        if not (affected := runs.affected(before, contents)):
            break
        resting -= affected
    for rule in (with_listed_prices, *findings):
        contents = rule(contents)
    return Candidate(base, before, *placement.place(lake, base, contents))
