"""The shapes that someone asks about, under the names and types of the lake."""

import polars as pl

from perflake.warehouse.analysis.dtypes import dtype_named
from perflake.warehouse.catalog.kernel_columns import LARGEST_SIZE, WHEN_ABSENT
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.errors import UsageError
from perflake.warehouse.models.kernels.recipes import Recipe


def prepared(
    shapes: pl.DataFrame, recipe: Recipe, timings: pl.DataFrame, names: Catalog
) -> pl.DataFrame:
    """The recipe's columns, and the `reason` for which a row is no shape.

    A column may be left out if it has a default, or if the table has only one value of it.
    """
    columns, problems = [], []
    for name in recipe.columns:
        declared = recipe.op.relation[name]
        default = WHEN_ABSENT.get(name)
        if name not in shapes.columns and default is None:
            if (held := timings[name].unique().sort()).len() != 1 or name == recipe.op.axis:
                examples = ", ".join(map(str, held.head(8)))
                raise UsageError(
                    f"{recipe.op.name} needs {name}. The table has such as {examples}."
                )
            default = held[0]
        given = (
            shapes[name]
            if name in shapes.columns
            else pl.repeat(default, shapes.height, eager=True)
        )
        given = given.alias(name) if default is None else given.alias(name).fill_null(default)
        if declared.type == "BIGINT":
            number = given.cast(pl.Float64, strict=False)
            fits = number.is_between(declared.minimum or 0, LARGEST_SIZE) & (
                number == number.floor()
            )
            columns.append(
                pl.select(pl.when(fits).then(number).cast(pl.Int64).alias(name)).to_series()
            )
            expected = f"a whole number from {declared.minimum or 0:g} to 2^40"
        else:
            text, expected = given.cast(pl.String), "given"
            if name in recipe.op.dtype_columns:
                words, dtypes = text.drop_nulls().unique(), {*timings[name].unique()}
                text = text.replace({word: dtype_named(word, dtypes, names) for word in words})
            columns.append(text)
        problems.append(pl.when(pl.col(name).is_null()).then(pl.lit(f"{name} must be {expected}.")))
        if declared.at_most in recipe.columns:
            too_many = pl.col(name) > pl.col(declared.at_most or "")
            problems.append(pl.when(too_many).then(pl.lit(f"{name} is above {declared.at_most}.")))
    return pl.DataFrame(columns).with_columns(reason=pl.coalesce(problems))
