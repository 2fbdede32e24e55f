"""What a run did, for the terminal and the webhook. It is read back from the lake."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import polars as pl

from perflake.assets.fetch.fetched import Refusal
from perflake.assets.stage.step import STAGED
from perflake.validations import failing_checks
from perflake.validations.failing_checks import FailedCheck
from perflake.warehouse.analysis.trends import changes, wording
from perflake.warehouse.catalog.relations.tables import COMPARISONS, FILES, FINDINGS, PIECES
from perflake.warehouse.catalog.relations.trends import CHANGES
from perflake.warehouse.catalog.relations.views import EXPECTATION_LOG
from perflake.warehouse.models.serving.attribution import Attribution
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import journal
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.staging import Key


@dataclass(frozen=True)
class Report:
    lake: Lake
    release: Release | None
    failures: list[FailedCheck]
    warnings: list[str]
    """From the expectations that failed without blocking."""
    refusals: list[Refusal]
    unchanged: int

    @classmethod
    def of(cls, lake: Lake, dagster_run_id: str, keys: Iterable[Key] = ()) -> "Report":
        """`keys` are those of the listings that the run has staged."""
        accepted = [e for e in journal.read(lake, EXPECTATION_LOG, dagster_run_id) if e["accepted"]]
        records = (STAGED.load(lake, key) for key in keys)
        staged = [one for one in records if one and one.dagster_run_id == dagster_run_id]
        return cls(
            lake,
            manifests.load(lake, accepted[0]["published_as"]) if accepted else None,
            failing_checks.of_run(lake, dagster_run_id),
            [f"{e['expectation']}: {e['explanation']}" for e in accepted if not e["success"]],
            [refusal for one in staged for refusal in one.refusals],
            sum(one.unchanged for one in staged),
        )

    @cached_property
    def before(self) -> Snapshot:
        """The release before this run's. Without one, it is as empty as `after`."""
        return Snapshot(
            self.lake, manifests.load(self.lake, self.release.number - 1 if self.release else 0)
        )

    @cached_property
    def after(self) -> Snapshot:
        return Snapshot(self.lake, self.release or manifests.BEFORE_FIRST)

    def new_findings(self) -> pl.DataFrame:
        """Those of the published release that the one before it did not have."""
        # Not by file: upstream repackages the same faulty rows in every release.
        key = ("check", "dataset_id", "run_id", "source_row", "explanation")
        added = self.after.scan(FINDINGS, but_not_in=self.before)
        known = self.before.scan(FINDINGS)
        return added.join(known, on=key, how="anti", nulls_equal=True).collect(engine="streaming")

    def new_comparisons(self) -> pl.DataFrame:
        """Of a framework version with the one before it, the worst regression first."""
        said = [name for name in COMPARISONS.schema if name != "inputs"]
        new = self.after[COMPARISONS].join(
            self.before[COMPARISONS], on=said, how="anti", nulls_equal=True
        )
        return new.sort(
            pl.col("verdict") == "slower", "median_ratio", descending=True, nulls_last=True
        )

    def regressions(self) -> list[str]:
        return [
            f"{row['op']} {row['dtype'] or ''} on {row['hardware']}/{row['framework']} takes "
            f"{row['median_ratio']:.2f}x as long in {row['framework_version']} as in "
            f"{row['base_version']} ({row['shapes']:,} shapes). {row['warning'] or ''}".strip()
            for row in self.new_comparisons().filter(verdict="slower").to_dicts()
        ]

    @cached_property
    def new_changes(self) -> pl.DataFrame:
        """The open rows of serving.changes that the release before did not have, as `described`."""
        now = self.after[CHANGES].filter(status="open")
        known = changes.matches(now, self.before[CHANGES])["row"]
        return wording.described(
            self.after, now.filter(~pl.int_range(pl.len()).is_in(known.implode()))
        )

    def serving_changes(self, most: int) -> list[str]:
        """A line for each new change. The first `most` name the kernels behind theirs."""
        found = wording.by_change(self.new_changes)
        causes = map(Attribution(self.after).of, [rows[0] for rows in found[:most]])
        lines = zip_longest(map(wording.in_words, found), causes)
        return [" ".join(filter(None, line)) for line in lines]

    def files(self) -> pl.DataFrame:
        """The files that the release took in, with `rows_duplicate`: rows it already had."""
        was_current = self.before[FILES].filter(pl.col("withdrawn_in").is_null())
        taken = self.after[FILES].filter(pl.col("withdrawn_in").is_null())
        copies = self.after[PIECES].filter(status="duplicate").group_by("file_id")
        return (
            taken.join(was_current, on=("file_id", "recipe"), how="anti")
            .join(copies.agg(rows_duplicate=pl.col("row_count").sum()), on="file_id", how="left")
            .with_columns(pl.col("rows_duplicate").fill_null(0))
            .sort("format", "name")
        )
