"""A candidate release boiled down to small tables, which is what Great Expectations is given.

Each has a row per thing to judge: a `value`, `words` for when the value fails, the `source` and
`relations` that it concerns, and whether it `is_new` in this candidate.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from perflake.validations.problems import figure
from perflake.warehouse.analysis.targets import DESCRIBED
from perflake.warehouse.catalog.checks import NO_RUNS
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.catalog.publishers import VANISHED
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUNS
from perflake.warehouse.catalog.relations.tables import COUNTS, DATASETS, FILES, PIECES, QUARANTINE
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.contents import OF_FILES, Contents, rows_per_file
from perflake.warehouse.releases.derive import Candidate

# Losing fewer rows than this is an edit, whatever share of a small file it is.
SMALLEST_LOSS = 10

_KEYS = {"file_id": FILES, "dataset_id": PIECES, "run_id": RUNS}


_MOST_LOSSES_NAMED = 3
_KERNEL_TABLE = pl.concat_list(pl.format("kernels.{}", "op")).alias("relations")
_IS_CURRENT = pl.col("status") == "current"


def _summary(rows: pl.DataFrame, value: pl.Expr, words: pl.Expr) -> pl.DataFrame:
    defaults = {
        "source": pl.lit(None, pl.String),
        "relations": _KERNEL_TABLE if "op" in rows.columns else pl.lit([], pl.List(pl.String)),
        "is_new": pl.lit(True),
    }
    absent = {name: default for name, default in defaults.items() if name not in rows.columns}
    described = rows.with_columns(**absent, value=value.cast(pl.Float64), words=words)
    return described.select(*defaults, "value", "words")


@dataclass(frozen=True)
class Summaries:
    candidate: Candidate

    @property
    def _before(self) -> Contents:
        return self.candidate.before

    @property
    def _after(self) -> Contents:
        return self.candidate.contents

    def unaccounted_rows(self) -> pl.DataFrame:
        """Withdrawn files are left out: some of their datasets may have been superseded."""
        is_loaded = ~is_among("file_id", self._after.resting)
        files = self._after[FILES].filter(pl.col("withdrawn_in").is_null(), is_loaded)
        counted = files.select("file_id", "source", "name", "rows_in").join(
            rows_per_file(self._after), on="file_id"
        )
        words = "{} has {} rows, but {} are loaded and {} quarantined."
        return _summary(
            counted,
            pl.col("rows_in") - pl.col("rows_loaded") - pl.col("rows_quarantined"),
            pl.format(words, "name", "rows_in", "rows_loaded", "rows_quarantined"),
        )

    def unstored_rows(self) -> pl.DataFrame:
        listed = self._after[PIECES].filter(COUNTS).group_by("op").agg(pl.col("row_count").sum())
        stored = [self.candidate.tables[f"kernels.{op}"].rows for op in listed["op"]]
        words = "kernels.{} has {} rows in its Parquet files, but its datasets list {}."
        return _summary(
            listed.with_columns(stored=pl.Series(stored, dtype=pl.Int64)),
            pl.col("stored") - pl.col("row_count"),
            pl.format(words, "op", "stored", "row_count"),
        )

    def dangling_references(self) -> pl.DataFrame:
        def dangling(rows: pl.DataFrame, key: str) -> int:
            known = is_among(key, self._after[_KEYS[key]][key])
            return rows.filter(pl.col(key).is_not_null(), ~known).height

        counts = [
            {"column": f"{table.name}.{key}", "count": dangling(self._after[table], key)}
            for table in (*OF_FILES, DATASETS)
            for key in _KEYS
            if key in table.schema and table is not _KEYS[key]
        ]
        words = pl.format("{} has {} values that refer to nothing.", "column", "count")
        return _summary(pl.DataFrame(counts), pl.col("count"), words)

    def repeated_ids(self) -> pl.DataFrame:
        counts = [
            {
                "column": f"{table.name}.{key}",
                "count": self._after[table][key].is_duplicated().sum(),
            }
            for key, table in (_KEYS | {"dataset_id": DATASETS}).items()
        ]
        words = pl.format("{} has {} values that are not unique.", "column", "count")
        return _summary(pl.DataFrame(counts), pl.col("count"), words)

    def share_kept_by_source(self) -> pl.DataFrame:
        """Shapes are counted and not rows, because dropping repeats loses no coverage.

        Datasets that upstream withdrew are no loss either: their rows stay.
        """
        revised = self._revised.select("source", "dataset", "before", "after", _KERNEL_TABLE)
        sizes = pl.concat([revised, self._replaced_files()]).sort(
            pl.col("after") - pl.col("before"), "dataset"
        )
        shrinks = pl.col("after") < pl.col("before")
        losses = pl.format("{} ({} to {})", "dataset", "before", "after").filter(shrinks)
        by_source = sizes.group_by("source", maintain_order=True).agg(
            pl.col("before", "after").sum(),
            pl.col("relations").list.first().filter(shrinks).drop_nulls().unique().sort(),
            losses=losses.head(_MOST_LOSSES_NAMED).str.join(", "),
        )
        words = "The revision of {} would go from {} to {} shapes or runs. It loses most in {}."
        return _summary(
            by_source, self._share_kept, pl.format(words, "source", "before", "after", "losses")
        )

    def share_kept_by_dataset(self) -> pl.DataFrame:
        words = pl.format("{} goes from {} to {} shapes.", "dataset", "before", "after")
        return _summary(self._revised, self._share_kept, words)

    def latency_shift(self) -> pl.DataFrame:
        words = pl.format(
            "The median latency of {} goes from {} to {} ms. Has its unit changed?",
            "dataset",
            figure("median_before"),
            figure("median_after"),
        )
        shift = pl.col("median_after") / pl.col("median_before")
        return _summary(self._revised.filter(shift.is_not_null()), shift, words)

    def median_latency(self) -> pl.DataFrame:
        words = "The median latency of {} is {} ms. Is it really in milliseconds?"
        median = pl.col("median_latency_ms")
        differences = [op.name for op in OPS.values() if op.may_be_zero]
        return _summary(
            self._pieces.filter(median.is_not_null(), ~is_among("op", differences)),
            median,
            pl.format(words, DESCRIBED, figure(median)),
        )

    def error_share(self) -> pl.DataFrame:
        words = pl.format(
            "{} of the {} rows of {} have an error.", "error_rows", "row_count", DESCRIBED
        )
        return _summary(self._pieces, pl.col("error_rows") / pl.col("row_count"), words)

    def quarantined_share(self) -> pl.DataFrame:
        files = self._after[FILES].with_columns(
            is_new=~is_among("file_id", self._before[FILES]["file_id"])
        )
        # A total, or a benchmark of another kind, is rightly no run, and no sign of a bad file.
        faulty = self._after[QUARANTINE].filter(~is_among("check", NO_RUNS))
        files = files.join(faulty.group_by("file_id").len("faulty"), on="file_id", how="left")
        count = pl.col("faulty").fill_null(0)
        words = pl.format("{} of the {} rows of {} are quarantined.", count, "rows_in", "name")
        return _summary(files.filter(_IS_CURRENT), count / pl.col("rows_in"), words)

    @property
    def _share_kept(self) -> pl.Expr:
        is_small = pl.col("before") - pl.col("after") < SMALLEST_LOSS
        return (
            pl.when(is_small & (pl.col("after") > 0))
            .then(1)
            .otherwise(pl.col("after") / pl.col("before"))
        )

    @cached_property
    def _pieces(self) -> pl.DataFrame:
        """Those that their sources still have. Old ones are judged too, so their checks stay."""
        known = self._before[PIECES].select("dataset_id", "fingerprint", is_new=False).unique()
        pieces = self._after[PIECES].join(
            known, on=("dataset_id", "fingerprint"), how="left", maintain_order="left"
        )
        return pieces.with_columns(pl.col("is_new").fill_null(True)).filter(_IS_CURRENT)

    @cached_property
    def _revised(self) -> pl.DataFrame:
        """The datasets that lose rows they had, with their size and median before and after."""

        def measured(contents: Contents, side: str) -> pl.DataFrame:
            return (
                contents[PIECES]
                .group_by("source", "op", "dataset_id", DESCRIBED.alias("dataset"))
                .agg(
                    pl.col("shape_count").sum().alias(side),
                    pl.col("median_latency_ms").median().alias(f"median_{side}"),
                )
            )

        lost = self._before[PIECES].join(
            self._after[PIECES], on=("dataset_id", "fingerprint"), how="anti"
        )
        both = measured(self._before, "before").join(
            measured(self._after, "after"), on=("source", "op", "dataset_id", "dataset")
        )
        return both.filter(is_among("dataset_id", lost["dataset_id"])).sort("dataset")

    def _replaced_files(self) -> pl.DataFrame:
        """Files that another took the place of: those of runs, and any that nothing loaded from."""
        current = pl.col("withdrawn_in").is_null()

        def files(contents: Contents) -> pl.DataFrame:
            """Claims do not count: an error message can read as one."""
            claims = contents[CLAIMS].group_by("file_id").len("claims")
            counted = contents[FILES].filter(current).join(claims, on="file_id", how="left")
            return counted.with_columns(pl.col("rows_loaded") - pl.col("claims").fill_null(0))

        old = files(self._before).filter(pl.col("rows_loaded") > 0)
        pairs = old.join(files(self._after), on=("source", "name"), suffix="_new")
        # Rows that have left a feed for a file of their own are not lost.
        arrived = self._after[FILES].filter(~is_among("file_id", self._before[FILES]["file_id"]))
        moved = arrived.filter(pl.col("name").str.contains(VANISHED, literal=True)).select(
            "source", name=pl.col("name").str.split(VANISHED).list.first(), moved="rows_loaded"
        )
        pairs = pairs.join(moved, on=("source", "name"), how="left").with_columns(
            pl.col("rows_loaded_new") + pl.col("moved").fill_null(0)
        )
        has_runs = is_among("file_id", self._before[RUNS]["file_id"])
        return pairs.filter(
            (pl.col("file_id") != pl.col("file_id_new"))
            | (pl.col("recipe") != pl.col("recipe_new")),
            has_runs | (pl.col("rows_loaded_new") == 0),
        ).select(
            "source",
            dataset="name",
            before="rows_loaded",
            after="rows_loaded_new",
            relations=pl.when(has_runs).then(pl.lit([RUNS.name])),
        )
