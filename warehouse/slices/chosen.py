"""The measurements that a filter chooses. What goes with them is settled in tables.py."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from perflake.warehouse.analysis.figures import with_sources
from perflake.warehouse.catalog.ops import op_of
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import COUNTS, FILES, FINDINGS, PIECES
from perflake.warehouse.ids import is_among
from perflake.warehouse.slices.filter import OF_KERNEL_ROWS, OF_TABLES, Filter, precisions
from perflake.warehouse.snapshot import Snapshot

PIECE = ("file_id", "dataset_id")

_IS_COPY = pl.col("duplicate_of").is_not_null()
_OF_ALL_ROWS = ("fingerprint", "rows_hash", "shape_count", "error_rows", "median_latency_ms")


@dataclass(frozen=True)
class Chosen:
    snapshot: Snapshot
    filter: Filter

    # Files

    @cached_property
    def files(self) -> pl.DataFrame:
        """The files of the sources that the filter names, or of all if it names none."""
        return self.snapshot[FILES].filter(pl.col("status") != "retracted", self._of_source)

    @cached_property
    def whole_files(self) -> pl.Series:
        """The files that hold nothing from outside the slice, so that their text may be quoted."""
        if self.filter.admits_files:
            return self.files["file_id"]
        # A run that was a claim comes from prose, which may speak of anything else as well.
        runs = self.runs.filter(pl.col("claim_id").is_null()).group_by("file_id").len("row_count")
        counts = pl.concat([runs, self.pieces.select(runs.columns)], how="vertical_relaxed")
        taken = counts.group_by("file_id").agg(rows_in=pl.sum("row_count"))
        return self.files.join(taken, on=taken.columns, how="semi")["file_id"]

    @property
    def _of_source(self) -> pl.Expr:
        return self.filter.on(["source"])

    # Serving runs

    @cached_property
    def all_runs(self) -> pl.LazyFrame:
        return with_sources(self.snapshot, self.snapshot.scan(RUNS))

    @cached_property
    def runs(self) -> pl.DataFrame:
        """If only its source keeps a run out, its first copy `stands_in` for it.

        Any other copy of a run outside is left out: the lake believes the original's set-up, and
        an error that was found in the original may not show in the copy.
        """
        alike = self.all_runs.filter(
            self.filter.admits_runs and self.filter.on(self.filter.values.keys() - {"source"})
        )
        runs = alike.filter(self._of_source).collect(engine="streaming")
        errors = self.snapshot.scan(FINDINGS).filter(severity="error")
        sound = (
            alike.filter(is_among("run_id", runs["duplicate_of"].drop_nulls()), ~self._of_source)
            .join(errors, on="run_id", how="anti")
            .select("run_id")
            .collect()
        )
        is_orphan = is_among("duplicate_of", sound["run_id"])
        first = pl.col("run_id").min().over("duplicate_of")
        stands_in = is_orphan & (pl.col("run_id") == first)
        return (
            runs.filter(~_IS_COPY | is_among("duplicate_of", runs["run_id"]) | is_orphan)
            .with_columns(
                stands_in=stands_in,
                duplicate_of=pl.when(~stands_in).then(
                    pl.when(is_orphan).then(first).otherwise("duplicate_of")
                ),
            )
            .sort("file_id", "source_row", maintain_order=True)
        )

    # Kernel rows

    @cached_property
    def all_pieces(self) -> pl.DataFrame:
        files = self.snapshot[FILES].select("file_id", "origin", file_status="status")
        pieces = self.snapshot[PIECES].filter(pl.col("status") != "retracted")
        return pieces.join(files, on="file_id", maintain_order="left")

    @cached_property
    def tables(self) -> pl.DataFrame:
        """The pieces that the filter chooses, before it looks at their rows.

        As with runs, a copy of a table from another source `stands_in` for it.
        """
        return (
            self.all_pieces.filter(self.filter.admits_kernels and self.filter.on(OF_TABLES))
            .sort(~COUNTS, "file_status", maintain_order=True)
            .filter(COUNTS | pl.col("fingerprint").is_first_distinct())
            .with_columns(stands_in=~COUNTS, status="file_status", duplicate_of=None)
        )

    @cached_property
    def pieces(self) -> pl.DataFrame:
        """Those that have rows in the slice. One that `is_cut` has only its own rows' counts."""
        if not self.filter.cuts_tables or self.tables.is_empty():
            return self.tables.with_columns(is_cut=False)
        counts = pl.concat(
            self.kernel_rows(of_op)
            .group_by(pl.col(PIECE).cast(pl.String))
            .agg(taken=pl.len(), flagged_rows=(pl.col("flags").list.len() > 0).sum())
            for of_op in self.tables.partition_by("op")
        )
        is_cut = pl.col("taken") < pl.col("row_count")
        return (
            self.tables.drop("flagged_rows")
            .join(counts.collect(), on=PIECE, maintain_order="left")
            .with_columns(pl.when(~is_cut).then(pl.col(_OF_ALL_ROWS)), is_cut=is_cut)
            .with_columns(row_count="taken")
        )

    def kernel_rows(self, of_op: pl.DataFrame) -> pl.LazyFrame:
        """The slice's rows of some pieces, all of one op. No other part is read."""
        rows = self._with_precisions(of_op).filter(self.filter.on(OF_KERNEL_ROWS))
        return rows.select(pl.selectors.all() - pl.selectors.by_name(OF_KERNEL_ROWS))

    def on_kernel_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those rows of another table whose file and line gave the slice a kernel row."""
        place = [name for name in (*PIECE, "source_row") if name in rows.columns]
        pieces = self.pieces.join(rows, on=place[:-1], how="semi")
        places = (
            self.kernel_rows(of_op).select(place).cast(rows.select(place).schema)
            for of_op in pieces.partition_by("op")
        )
        taken = pl.concat([rows.select(place).clear().lazy(), *places])
        return rows.lazy().join(taken, on=place, how="semi", maintain_order="left").collect()

    def _with_precisions(self, of_op: pl.DataFrame) -> pl.LazyFrame:
        rows = self.snapshot.kernel_rows(of_op)
        columns = rows.collect_schema().names()
        return rows.with_columns(**precisions(op_of(of_op["op"][0], columns), columns))

    # For telling a person what there is

    def candidates(self) -> list[pl.LazyFrame]:
        """The release's runs, kernel tables and files, with the fields that a filter can name."""
        files = self.snapshot[FILES].filter(pl.col("status") != "retracted")
        kinds = [self.all_runs, self._with_fields(self.all_pieces, self.tables)]
        return [*kinds, files.lazy().select("source", "origin")]

    def taken(self) -> list[pl.LazyFrame]:
        """The same, for the slice's own runs and kernel tables."""
        return [self.runs.lazy(), self._with_fields(self.pieces, self.pieces)]

    def _with_fields(self, pieces: pl.DataFrame, read: pl.DataFrame) -> pl.LazyFrame:
        """Only the pieces to be `read` get their precisions, and only if the filter asks."""
        described = pieces.lazy().select(*PIECE, *OF_TABLES, "origin")
        if not self.filter.cuts_tables or read.is_empty():
            return described
        formats = pl.concat(
            self._with_precisions(of_op)
            .select(pl.col(*PIECE, *OF_KERNEL_ROWS).cast(pl.String))
            .unique()
            for of_op in read.partition_by("op")
        )
        return described.join(formats.collect().lazy(), on=PIECE, how="left")
