"""The `compare` command."""

from typing import TYPE_CHECKING, Annotated

import typer

import perflake
from perflake.pipelines.api.arguments import Part
from perflake.pipelines.cli import gate
from perflake.pipelines.cli.gate import WhereOption
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption, ranged
from perflake.pipelines.cli.output import MOST_TABLE_ROWS, Format, print_frame, print_records, tell

if TYPE_CHECKING:
    from perflake.pipelines.api.compare_kernels import KernelVerdicts

app = typer.Typer()


@app.command()
def compare(
    op: Annotated[str, typer.Argument(help="`serving`, or a kind of kernel table, such as gemm.")],
    base: Annotated[
        list[str],
        typer.Option(
            metavar="TARGET",
            help="hardware/framework[/version]. For serving, KEY=VALUE, such as version=0.11.0.",
        ),
    ],
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="TARGET", help="Default for kernels: the base, to compare dtypes."),
    ] = None,
    where: WhereOption = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY", help="Serving set-ups may differ in this too, or in `settings`."
        ),
    ] = None,
    base_dtype: Annotated[
        str | None, typer.Option(metavar="DTYPE", help="Compare this dtype...")
    ] = None,
    to_dtype: Annotated[str | None, typer.Option(metavar="DTYPE", help="...with this one.")] = None,
    threshold: Annotated[
        float, ranged("threshold", "A smaller change than this is `same`.")
    ] = 0.05,
    show: Annotated[Part | None, typer.Option(help="Print only this part.")] = None,
    worst: Annotated[int, ranged("worst", "How many of the worst shapes per dtype.")] = 3,
    fail_on_regression: Annotated[
        bool,
        typer.Option("--fail-on-regression", help="Exit with 1 if any dtype or figure is slower."),
    ] = False,
    fail_on_ambiguous: Annotated[
        bool,
        typer.Option("--fail-on-ambiguous", help="Likewise, and also if one only may be slower."),
    ] = False,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Pair equal kernel shapes or serving set-ups, and say what changed. Ratios are to / base."""
    from perflake.pipelines.api.compare_kernels import KernelVerdicts
    from perflake.pipelines.cli import compare_serving

    with gate.judging(
        format, is_gate=op == "serving" and (fail_on_regression or fail_on_ambiguous)
    ):
        found = perflake.compare.answer(
            op,
            base=base,
            to=to,
            where=where,
            ignore=ignore,
            base_dtype=base_dtype,
            to_dtype=to_dtype,
            threshold=threshold,
            show=show,
            worst=worst,
            fail_on_regression=fail_on_regression,
            fail_on_ambiguous=fail_on_ambiguous,
            at=at,
            lake=lake,
        )
        if isinstance(found, KernelVerdicts):
            _print(found, show, worst, format)
        else:
            compare_serving.show(found, show == "unpaired", format)
        found.check()


def _print(found: "KernelVerdicts", show: Part | None, worst: int, format: Format) -> None:
    tell(f"{found.headline}\n")
    if not found.comparison.verdicts:
        return
    if show == "shapes" and format == Format.TABLE and found.rows.height > MOST_TABLE_ROWS:
        tell("The largest changes come first.")
        size = found.rows["ratio"].log().abs()
        print_frame(found.rows.sort(size, descending=True, nulls_last=True), format)
    elif show or format != Format.TABLE:
        print_records(found.rows.to_dicts(), format)
    else:
        print_frame(found.rows.drop("base", "to", "warning"), format)
        sections = {
            "Where the picture differs": found.comparison.regions(),
            "Worst shapes": found.comparison.worst(worst),
        }
        for title, rows in sections.items():
            if rows:
                print(f"\n{title}")
                print_records(rows, format)
        print(flush=True)
    for warning in found.warnings:
        tell(f"Warning: {warning}")
