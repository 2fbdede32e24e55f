"""How columns and relations are declared. Frame, SQL and pandera schemas all derive from these."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import polars as pl

SqlType = Literal[
    "VARCHAR",
    "BIGINT",
    "DOUBLE",
    "BOOLEAN",
    "DATE",
    "TIMESTAMPTZ",
    "VARCHAR[]",
    "BIGINT[]",
    "MAP(VARCHAR, VARCHAR)",
]

POLARS_TYPES: dict[SqlType, pl.DataType] = {
    "VARCHAR": pl.String(),
    "BIGINT": pl.Int64(),
    "DOUBLE": pl.Float64(),
    "BOOLEAN": pl.Boolean(),
    "DATE": pl.Date(),
    "TIMESTAMPTZ": pl.Datetime("us", "UTC"),
    "VARCHAR[]": pl.List(pl.String),
    "BIGINT[]": pl.List(pl.Int64),
    "MAP(VARCHAR, VARCHAR)": pl.Map(pl.String, pl.String),
}


def sql_type(dtype: pl.DataType) -> SqlType:
    return next(name for name, known in POLARS_TYPES.items() if known == dtype)


@dataclass(frozen=True)
class Column:
    name: str
    type: SqlType
    description: str
    unit: str | None = None
    required: bool = False
    minimum: float | None = None
    at_most: str | None = None
    """The name of a column of the same row that this one cannot exceed."""
    choices: tuple[str, ...] = ()
    derives_from: tuple[str, ...] = ()
    """The columns it is computed from, as `schema.relation.column` or by bare name."""

    @classmethod
    def undeclared(cls, name: str, type: SqlType) -> "Column":
        return cls(name, type, "A column of the source that the catalog does not describe.")

    @property
    def dtype(self) -> pl.DataType:
        return POLARS_TYPES[self.type]

    @property
    def comment(self) -> str:
        unit = f" Unit: {self.unit}." if self.unit else ""
        choices = f" One of: {', '.join(self.choices)}." if self.choices else ""
        return self.description + unit + choices


def text(name: str, description: str, **options: Any) -> Column:
    return Column(name, "VARCHAR", description, **options)


def integer(name: str, description: str, **options: Any) -> Column:
    return Column(name, "BIGINT", description, **options)


def real(name: str, description: str, unit: str | None = None, **options: Any) -> Column:
    return Column(name, "DOUBLE", description, unit, **options)


def boolean(name: str, description: str) -> Column:
    return Column(name, "BOOLEAN", description)


def moment(name: str, description: str) -> Column:
    return Column(name, "TIMESTAMPTZ", description)


@dataclass(frozen=True, eq=False)
class Relation:
    name: str
    description: str
    columns: tuple[Column, ...]
    derives_from: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    def copied(self, *names: str) -> tuple[Column, ...]:
        """Its columns, for a view that passes them on."""
        return tuple(replace(self[n], derives_from=(f"{self.name}.{n}",)) for n in names)

    def with_undeclared(self, columns: Iterable[Column]) -> "Relation":
        declared = self.schema
        return replace(
            self, columns=(*self.columns, *(c for c in columns if c.name not in declared))
        )

    def frame(self, rows: Iterable[Mapping[str, Any]] = ()) -> pl.DataFrame:
        """Rows as a frame of this relation. A key that a row lacks is NULL."""
        return pl.from_dicts(list(rows), schema=self.schema)

    def conform(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Exactly the declared columns, in order. One that the frame lacks is NULL."""
        present = set(frame.columns)
        if not present or frame.is_empty():
            return self.frame()
        return frame.with_columns(self.columns_from(present)).select(self.schema.names())

    def columns_from(self, present: Collection[str]) -> list[pl.Expr]:
        return [
            (pl.col(c.name) if c.name in present else pl.lit(None)).cast(c.dtype).alias(c.name)
            for c in self.columns
        ]


# The columns that tie relations together.
FILE_ID = text("file_id", "The file it was read from; joins lineage.files.")
SOURCE_ROW = integer("source_row", "The 1-based line of a text file, or row of a binary one.")
DATASET_ID = text("dataset_id", "The dataset; joins kernels.datasets.")
RUN_ID = text("run_id", "The serving run; joins serving.runs.")
LOGGED_AT = moment("logged_at", "When it happened.")
DAGSTER_RUN = text("dagster_run_id", "The Dagster run behind it; NULL if there was none.")
SOURCE = text("source", "The source that brought it: a configured name, a path or a package.")
OP = text("op", "The kind of kernel table; its rows are in kernels.<op>.")
HARDWARE = text("hardware", "Canonical device name; joins catalog.hardware when known.")
FRAMEWORK = text("framework", "Canonical name of the inference framework or library.")
FRAMEWORK_VERSION = text("framework_version", "The framework's version, as text.")
TIMING_METHOD = text("timing_method", "How the kernels were timed; NULL when unknown.")
FLAGS = Column(
    "flags",
    "VARCHAR[]",
    "The checks that flagged this row, empty when clean; quality.findings explains each.",
)
