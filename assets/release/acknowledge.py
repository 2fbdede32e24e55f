"""Acknowledging changes of serving performance. Their status follows from these decisions."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from perflake.warehouse.catalog.relations.trends import ACKNOWLEDGEMENTS, CHANGES
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import Change
from perflake.warehouse.words import counted


@dataclass(frozen=True)
class Acknowledge(Change):
    rows: pl.DataFrame
    """Of serving.changes, as the person saw them. What has come since is not acknowledged."""
    reason: str

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise UsageError("An acknowledgement needs a --reason.")

    def apply(self, before: Contents, number: int) -> Contents:
        is_news = (pl.col("reason").ne_missing(self.reason)).any().over("change_id")
        rows = self.rows.filter(is_news)
        replaced = is_among(
            "change_id", {*rows["change_id"], *rows["acknowledged_as"].drop_nulls()}
        )
        added = rows.with_columns(reason=pl.lit(self.reason), decided_in=number)
        kept = before[ACKNOWLEDGEMENTS].filter(~replaced)
        return before.replace(ACKNOWLEDGEMENTS, pl.concat([kept, ACKNOWLEDGEMENTS.conform(added)]))

    def message(self, before: Contents, after: Contents) -> str:
        return f"Acknowledge {_named({*self.rows['change_id']})}: {self.reason}"


@dataclass(frozen=True)
class Reopen(Change):
    change_ids: Collection[str]

    def apply(self, before: Contents, number: int) -> Contents:
        decided = before[ACKNOWLEDGEMENTS]
        moved = dict(before[CHANGES].select("change_id", "acknowledged_as").drop_nulls().rows())
        wanted = {moved.get(one, one) for one in self.change_ids}
        for missing in sorted(wanted - {*decided["change_id"]}):
            raise PerflakeError(
                f"{missing!r} is not acknowledged; serving.acknowledgements lists what is."
            )
        return before.replace(ACKNOWLEDGEMENTS, decided.filter(~is_among("change_id", wanted)))

    def message(self, before: Contents, after: Contents) -> str:
        return f"Reopen {_named({*self.change_ids})}"


def _named(change_ids: set[str]) -> str:
    return (
        f"change {min(change_ids)}" if len(change_ids) == 1 else counted(len(change_ids), "change")
    )
