"""The `estimate` command."""

from pathlib import Path
from typing import Annotated

import typer

import perflake
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, tell
from perflake.warehouse.errors import PerflakeError, UsageError

app = typer.Typer()


@app.command()
def estimate(
    op: Annotated[str, typer.Argument(help="gemm, an attention op, moe, or a collective.")],
    on: Annotated[str, typer.Option(metavar="TARGET", help="hardware/framework[/version].")],
    shape: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="One shape.")
    ] = None,
    shapes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with the op's shape columns.")
    ] = None,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Estimate the latency of any shape, with a 90% interval.

    The first call for a table fits a model, which takes seconds. The exit status is 1 if every
    shape is refused.
    """
    import polars as pl

    if bool(shape) == bool(shapes):
        raise UsageError("Give either --shapes FILE or KEY=VALUE for each column of a shape.")
    found = perflake.estimate.answer(op, on, shapes or shape, lake, at)
    tell(found.headline)
    for note in found.notes:
        tell(f"Note: {note}")
    for warning in found.warnings:
        tell(f"Warning: {warning}")
    rows = found.rows.with_columns(target=pl.lit(found.target))
    columns = rows.columns
    if format == Format.TABLE:
        columns = [c for c in columns if rows[c].count() and c not in ("nearest", "target")]
    print_records(rows.to_dicts(), format, columns, null="")
    if format == Format.TABLE and rows.height == 1 and rows["nearest"].count():
        print("\nNearest measurements, with the file_id and row for `perflake trace`:")
        print_records([{"timing": row} for row in rows["nearest"][0]], format)
    if {*rows["basis"]} == {"refused"}:
        raise PerflakeError(rows["reason"][0])
