"""Which fields the runs of an ingest lack, or only took from their surroundings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from perflake.assets.release.report import Report
from perflake.warehouse.catalog.publishers import CREDITS
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.catalog.setup import INFERRED
from perflake.warehouse.ids import is_among
from perflake.warehouse.words import counted

_IS_LOCAL = pl.col("deployment").ne_missing("hosted")
_HAS_NO_WORKLOAD = pl.col("workload").is_null()
# The fields that a ranking needs, each with the runs for which it does.
_NEEDED = {
    "model": pl.lit(True),
    "hardware": _IS_LOCAL,
    "gpu_count": _IS_LOCAL,
    "input_tokens": _HAS_NO_WORKLOAD,
    "output_tokens": _HAS_NO_WORKLOAD,
    "concurrency": pl.col("request_rate").is_null() & pl.col("scenario").is_null(),
}


@dataclass(frozen=True)
class Gaps:
    files: pl.DataFrame
    """Those that are the user's own, and new."""
    runs: pl.DataFrame
    """For each of their runs, whether it lacks each field, and whether any was `inferred`."""

    @classmethod
    def of(cls, report: Report) -> Self:
        # No one value fills the gaps of a publisher's many runs.
        files = report.files().filter(
            ~is_among("credit", CREDITS), pl.col("format") != "silicon_sample"
        )
        # A file that only a newer reader has read again may be of any source, and has been told of.
        told = ("file_id", "supplied", "overridden", "mapped", "inferred")
        files = files.join(
            report.before[FILES].filter(status="current"), on=told, how="anti", nulls_equal=True
        )
        runs = (
            report.after.scan(RUNS, but_not_in=report.before)
            .filter(is_among("file_id", files["file_id"]), pl.col("duplicate_of").is_null())
            .select(
                "file_id",
                *(
                    (pl.col(name).is_null() & applies).alias(name)
                    for name, applies in _NEEDED.items()
                ),
                inferred=pl.col("setup_from").map.values().list.join(" ").str.contains(INFERRED),
            )
            .collect(engine="streaming")
        )
        return cls(files, runs)

    def within(self, files: pl.DataFrame) -> Self:
        return type(self)(files, self.runs.filter(is_among("file_id", files["file_id"])))

    @property
    def missing(self) -> list[str]:
        return [name for name in _NEEDED if self.runs[name].any()]

    def of_inferred(self) -> Iterator[str]:
        """A sentence, if any run has such a field."""
        if inferred := self.runs["inferred"].sum():
            yield (
                f"{counted(int(inferred), 'run')} took a field from a path or a file nearby. "
                "serving.runs.setup_from says which, and --override corrects it."
            )

    def of_missing(self) -> Iterator[str]:
        """A sentence for each field."""
        total = counted(self.runs.height, "run")
        for name in self.missing:
            lacking = self.runs.filter(name)["file_id"]
            first, *others = self.files.filter(is_among("file_id", lacking.unique()))["path"]
            where = "/".join(first.split("/")[-2:])
            where += f" and {counted(len(others), 'other file')}" if others else ""
            yield f"{name} is missing from {len(lacking):,} of {total}: {where}."
