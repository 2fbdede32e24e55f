"""Commands about serving runs: `best` and `comparable`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

import perflake
from perflake.pipelines.cli.options import (
    AtOption,
    FormatOption,
    LakeOption,
    MaxTtftOption,
    MinSpeedOption,
    PriceOption,
    ranged,
)
from perflake.pipelines.cli.output import Format, harmless, print_frame, print_records, tell
from perflake.warehouse.words import counted

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()

_SHOWN = (
    "rank",
    "checkpoint",
    "hardware",
    "gpu_count",
    "framework",
    "framework_version",
    "precision",
    "concurrency",
    "ttft_ms",
    "user_speed",
    "output_throughput_per_gpu",
    "output_throughput",
    "throughput_from",
    "prefill_throughput",
    "failed_requests",
    "energy_per_token",
    "power_scope",
    "usd_per_gpu_hour",
    "usd_per_million_output_tokens",
    "gpus_needed",
    "usd_per_hour",
    "measured_on",
    "differs_in",
    "run_id",
)
_MOST_EMPTY = 3
_IF_THEY_DIFFER = ("checkpoint", "framework_version")


@app.command()
def best(
    model: Annotated[str, typer.Argument(help="A model, in any spelling.")],
    max_ttft_ms: MaxTtftOption = None,
    min_speed: MinSpeedOption = None,
    load: Annotated[float | None, ranged("load", "Output tok/s to size a fleet for.")] = None,
    price: PriceOption = None,
    by: Annotated[
        Literal["cost", "energy"], typer.Option(help="What to rank by, for each output token.")
    ] = "cost",
    basis: Annotated[
        str | None,
        typer.Option(help="The statistic that the limits apply to. Default: the most reported."),
    ] = None,
    top: Annotated[int, ranged("top", "Options to show for each workload.")] = 3,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """The best measured configurations under latency limits, for each workload apart.

    Each stands as its newest version. The answer ends by accounting for every run of the model.
    """
    found = perflake.best.answer(
        model,
        max_ttft_ms=max_ttft_ms,
        min_speed=min_speed,
        load=load,
        price=price,
        by=by,
        basis=basis,
        top=top,
        at=at,
        lake=lake,
    )
    for line in found.unused_prices:
        tell(line)
    if format == Format.TABLE:
        _print_workloads(found.points.partition_by("comparability_key"), top)
        print(*map(harmless, found.notes), sep="\n")
    else:
        print_frame(found.rows, format)
        for line in found.notes:
            tell(line)


def _print_workloads(workloads: "list[pl.DataFrame]", top: int) -> None:
    from perflake.warehouse.analysis.tally import LACKING

    full = [one for one in workloads if one["outcome"].is_in(["qualified", *LACKING]).any()]
    shown = workloads if len(workloads) - len(full) <= _MOST_EMPTY else full
    for points in shown:
        _print_workload(points, top)
    if others := len(workloads) - len(shown):
        print(f"Nothing qualifies in {others:,} {'other ' * bool(shown)}workloads.\n")


def _print_workload(points: "pl.DataFrame", top: int) -> None:
    from perflake.warehouse.analysis.tally import LACKING, RANKED_BY

    options, first = points.filter(outcome="qualified"), points.row(0, named=True)
    verb = "qualifies" if options.height == 1 else "qualify"
    title = (
        f"{first['comparability_key']}. Of {counted(points.height, 'configuration')} with "
        f"{first['basis']} latencies, {options.height} {verb}."
    )
    print(harmless(f"{title} {RANKED_BY.get(first['ranked_by'], '')}".strip()))
    hidden = {name for name in _IF_THEY_DIFFER if points[name].n_unique() == 1}
    if first["ranked_by"] != "energy_per_token":
        hidden |= {"energy_per_token", "power_scope"}
    _print_table(options.filter(options["rank"] <= top), hidden)
    if (unranked := points.filter(points["outcome"].is_in(LACKING))).height:
        print("Within the limits too, but they lack what it takes to rank them. Fastest per user:")
        _print_table(unranked.head(top), hidden)
    print(flush=True)


def _print_table(points: "pl.DataFrame", hidden: set[str]) -> None:
    if points["output_throughput_per_gpu"].count():
        hidden = hidden | {"output_throughput", "prefill_throughput"}
    if not points["has_failures"].any():
        hidden = hidden | {"failed_requests"}
    if columns := [name for name in _SHOWN if name not in hidden and points[name].count()]:
        print_records(points.to_dicts(), Format.TABLE, columns, null="")


@app.command()
def comparable(
    first: Annotated[str, typer.Argument(metavar="RUN_ID")],
    second: Annotated[str, typer.Argument(metavar="RUN_ID")],
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Say why two serving runs are, or are not, comparable."""
    from perflake.warehouse.analysis import serving
    from perflake.warehouse.snapshot import Snapshot

    answer = serving.comparable(Snapshot.open(lake, at), first, second)
    if format == Format.TABLE:
        verdict = "Comparable." if answer["comparable"] else "Not comparable."
        print(harmless(f"{verdict} {answer['explanation']}"))
    else:
        print_records([answer], format)
