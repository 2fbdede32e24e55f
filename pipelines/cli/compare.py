"""The `compare` command."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from perflake.pipelines.cli import gate
from perflake.pipelines.cli.gate import WhereOption
from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption
from perflake.pipelines.cli.output import Format, print_records, print_rows, tell
from perflake.warehouse.errors import PerflakeError, UsageError

if TYPE_CHECKING:
    from perflake.warehouse.analysis.compare import Comparison

app = typer.Typer()


class Part(StrEnum):
    VERDICTS = "verdicts"
    REGIONS = "regions"
    WORST = "worst"
    SHAPES = "shapes"
    UNPAIRED = "unpaired"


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
        float, typer.Option(min=0, max=0.99, help="A smaller change than this is `same`.")
    ] = 0.05,
    show: Annotated[Part | None, typer.Option(help="Print only this part.")] = None,
    worst: Annotated[int, typer.Option(min=0, help="How many of the worst shapes per dtype.")] = 3,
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
    from perflake.warehouse.analysis import compare as analysis
    from perflake.warehouse.analysis import targets
    from perflake.warehouse.snapshot import Snapshot

    if op == "serving":
        from perflake.pipelines.cli.compare_serving import answer
        from perflake.warehouse.analysis import compare_serving
        from perflake.warehouse.analysis.selection import Selection

        if base_dtype or to_dtype or show not in (None, Part.VERDICTS, Part.UNPAIRED):
            raise UsageError("Serving has no dtypes, and --show takes verdicts or unpaired.")
        typed = [gate.chosen(words) for words in (base, to, where)]
        with gate.judging(format, is_gate := fail_on_regression or fail_on_ambiguous):
            snapshot = Snapshot.open(lake, at)
            before, after, both = (Selection(one, snapshot.catalog) for one in typed)
            found = compare_serving.compare(snapshot, before, after, both, ignore or (), threshold)
            answer(found, show == Part.UNPAIRED, format)
        if is_gate and (found.has_regression or (fail_on_ambiguous and found.may_have_regression)):
            raise typer.Exit(gate.REGRESSION)
        return

    if where or ignore or show == Part.UNPAIRED:
        raise UsageError("Only `compare serving` takes that option.")
    if bool(base_dtype) != bool(to_dtype) or not (to or to_dtype):
        raise UsageError("Give --to TARGET, or both --base-dtype and --to-dtype.")
    snapshot = Snapshot.open(lake, at)
    sides = [
        analysis.Side(targets.resolve(snapshot, op, target), dtype)
        for target, dtype in ((base[-1], base_dtype), ((to or base)[-1], to_dtype))
    ]
    comparison = analysis.compare(snapshot, op, sides[0], sides[1], threshold)
    tell(f"{op}: {sides[1]} against {sides[0]}. A ratio above 1 is slower.\n")
    if not comparison.verdicts:
        raise PerflakeError("They have no shape in common. " + " ".join(comparison.warnings()))

    _print(comparison, show, worst, format)
    for warning in comparison.warnings():
        tell(f"Warning: {warning}")
    is_slower = any(row["verdict"] == "slower" for row in comparison.verdicts)
    doubtful = [
        comparison.dtype_of(row) or op
        for row in comparison.verdicts
        if row["verdict"] == "unclear" and row["median_ratio"] > 1 + threshold
    ]
    if (fail_on_regression and is_slower) or (fail_on_ambiguous and (is_slower or doubtful)):
        raise typer.Exit(gate.REGRESSION)
    if fail_on_regression and doubtful:
        tell(
            f"Warning: {', '.join(doubtful)} may be slower. --fail-on-ambiguous fails on that too."
        )


def _print(comparison: "Comparison", show: Part | None, worst: int, format: Format) -> None:
    if show == Part.SHAPES:
        shapes = comparison.pairs.sort(*comparison.op.dtype_columns, *comparison.shape)
        print_rows(shapes.columns, shapes.iter_rows(), format)
    elif show == Part.REGIONS:
        print_records(comparison.regions(), format)
    elif show == Part.WORST:
        print_records(comparison.worst(worst), format)
    elif show or format != Format.TABLE:
        print_records(comparison.verdicts, format)
    else:
        said_elsewhere = ("base", "to", "warning")
        print_records(
            comparison.verdicts,
            format,
            [c for c in comparison.verdicts[0] if c not in said_elsewhere],
        )
        sections = {
            "Where the picture differs": comparison.regions(),
            "Worst shapes": comparison.worst(worst),
        }
        for title, rows in sections.items():
            if rows:
                print(f"\n{title}")
                print_records(rows, format)
        print(flush=True)
