"""What an ingest run did, for the terminal, the release's message and the webhook."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from perflake.assets.fetch.fetched import Fetched, Refusal
from perflake.assets.gate import Decision
from perflake.warehouse.catalog.relations.tables import COMPARISONS, FILES, FINDINGS, PIECES
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.releases.precedence import held_back
from perflake.warehouse.words import counted

_MOST_NAMED = 3


@dataclass
class Report:
    fetched: list[tuple[str, Fetched]] = field(default_factory=list)
    """Under the name that each was asked for by."""
    refusals: list[Refusal] = field(default_factory=list)
    unchanged: int = 0
    arrived: Contents = field(default_factory=lambda: Contents({}))
    decision: Decision | None = None
    release: Release | None = None
    other_failures: list[str] = field(default_factory=list)
    """Of a run that is more than an ingest."""

    @property
    def before(self) -> Contents:
        return self.decision.before if self.decision else Contents({})

    @property
    def after(self) -> Contents:
        candidate = self.decision and self.decision.candidate
        return candidate.contents if candidate else Contents({})

    def failures(self) -> list[str]:
        found = [f"Could not fetch {name}: {one.error}" for name, one in self.fetched if one.error]
        found += (f"Refused {r.label}: {r.reason}" for r in self.refusals if not r.skipped)
        for result in self.decision.results if self.decision else ():
            if result.blocks:
                found.append(f"Rejected by {result.expectation.name}: {result.explanation}")
                if result.expectation.can_be_forced:
                    found[-1] += " If that is right, ingest again with --force."
        return found + self.other_failures

    def message(self) -> str:
        """Such as `Ingest aiconfigurator 0.7.0: 90 files added, 18 revised`."""
        changes = Counter(self._file_changes(self.before[FILES], self.after[FILES]))
        names = [one.label for _, one in self.fetched if not one.error]
        if len(names) > _MOST_NAMED:
            names = [counted(len(names), "source")]
        what = ", ".join(f"{counted(count, 'file')} {change}" for change, count in changes.items())
        return f"Ingest {', '.join(names)}".strip() + f": {what or 'the catalog changed'}"

    @staticmethod
    def _file_changes(before: pl.DataFrame, after: pl.DataFrame) -> list[str]:
        def current(files: pl.DataFrame) -> dict[tuple[str, str], tuple[str, str]]:
            rows = files.filter(pl.col("withdrawn_in").is_null())
            return {
                (s, n): (i, r)
                for s, n, i, r in rows.select("source", "name", "file_id", "recipe").rows()
            }

        old, new = current(before), current(after)
        both = old.keys() & new.keys()
        return [
            *("added" for _ in new.keys() - old.keys()),
            *("revised" for key in both if old[key][0] != new[key][0]),
            *("withdrawn" for _ in old.keys() - new.keys()),
            *("read again" for key in both if old[key][0] == new[key][0] and old[key] != new[key]),
        ]

    def new_findings(self) -> pl.DataFrame:
        """Those of the published release that the one before it did not have."""
        after = self.after
        # Not by file: upstream repackages the same faulty rows in every release.
        key = ("check", "dataset_id", "run_id", "source_row", "explanation")
        visible = after[FINDINGS].filter(~held_back(after, FINDINGS))
        return visible.join(self.before[FINDINGS], on=key, how="anti", nulls_equal=True)

    def new_comparisons(self) -> pl.DataFrame:
        """Of a framework version with the one before it, the worst regression first."""
        new = self.after[COMPARISONS].join(self.before[COMPARISONS], on="inputs", how="anti")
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

    def files(self) -> pl.DataFrame:
        """The files that the release took in, with `rows_duplicate`: rows it already had."""
        after = self.after
        copies = after[PIECES].filter(status="duplicate").group_by("file_id")
        return (
            after[FILES]
            .filter(is_among("file_id", self.arrived[FILES]["file_id"]))
            .join(copies.agg(rows_duplicate=pl.col("row_count").sum()), on="file_id", how="left")
            .with_columns(pl.col("rows_duplicate").fill_null(0))
            .sort("format", "name")
        )
