"""The `plan` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perflake
from perflake.pipelines.cli.options import (
    AcceptedTokensOption,
    AtOption,
    DraftTokensOption,
    FormatOption,
    InputTokensOption,
    LakeOption,
    MaxTtftOption,
    MinSpeedOption,
    ModelArgument,
    OutputTokensOption,
    PriceOption,
    ranged,
    use_one_blas_thread,
)
from perflake.pipelines.cli.output import (
    Format,
    harmless,
    print_frame,
    print_records,
    rounded,
    tell,
)

if TYPE_CHECKING:
    from perflake.pipelines.api.plan import Recommendation

app = typer.Typer()

_TOP_OF_A_TABLE = 10
_SHOWN = (
    "rank",
    "evidence",
    "hardware",
    "framework",
    "precision",
    "workers_are",
    "concurrency",
    "replicas",
    "total_gpus",
    "ttft_ms",
    "user_speed",
    "output_throughput_per_gpu",
    "usd_per_hour",
    "usd_per_million_tokens",
    "may_miss",
    "nearest_run",
)


def _names(what: str) -> Any:
    return typer.Option(metavar="NAME", help=f"Search only this {what}. Repeat it for several.")


@app.command()
def plan(
    model: ModelArgument,
    input_tokens: InputTokensOption,
    output_tokens: OutputTokensOption,
    max_ttft_ms: MaxTtftOption = None,
    min_speed: MinSpeedOption = None,
    requests_per_s: Annotated[
        float | None, ranged("requests_per_s", "The load to size a fleet for.")
    ] = None,
    hardware: Annotated[list[str] | None, _names("device")] = None,
    framework: Annotated[list[str] | None, _names("engine")] = None,
    precision: Annotated[list[str] | None, _names("format of the weights")] = None,
    kv_precision: Annotated[
        str | None, typer.Option(help="bf16 or fp8. Default: fp8 with weights of 8 bits or fewer.")
    ] = None,
    draft_tokens: DraftTokensOption = 0,
    accepted_tokens: AcceptedTokensOption = None,
    price: PriceOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write the plan as one page.")
    ] = None,
    top: Annotated[
        int | None, ranged("top", "Options to show. Default: ten in a table, else all.")
    ] = None,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """Find the cheapest way to serve a model within latency limits, and size the fleet.

    The limits apply to means. If nothing meets them, it says which one binds, and the exit status
    is 1.
    """
    use_one_blas_thread()
    found = perflake.plan.answer(
        model,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        max_ttft_ms=max_ttft_ms,
        min_speed=min_speed,
        requests_per_s=requests_per_s,
        hardware=hardware,
        framework=framework,
        precision=precision,
        kv_precision=kv_precision,
        draft_tokens=draft_tokens,
        accepted_tokens=accepted_tokens,
        price=price,
        report=report,
        top=top or (_TOP_OF_A_TABLE if format == Format.TABLE else None),
        at=at,
        lake=lake,
        progress=tell,
    )
    if format != Format.TABLE:
        print_frame(found.rows, format)
    found.check()
    if format == Format.TABLE:
        _print_table(found)
    else:
        for line in found.notes:
            tell(line)
    for line in found.unused_prices:
        tell(line)


def _print_table(found: "Recommendation") -> None:
    from perflake.warehouse.models.planning import wording

    options, best = found.rows, found.rows.row(0, named=True)
    opening = (wording.asked(found.plan.question), found.headline, best["warning"])
    trust = (f"Basis: {best['basis']}.", wording.measured_instead(found.plan))
    print(*map(harmless, filter(None, [*opening, *trust])), "", sep="\n")
    shown = [name for name in _SHOWN if options[name].count()]
    print_records([*map(_with_intervals, options.to_dicts())], Format.TABLE, shown, null="")
    launch = (best["launch_command"] or "").splitlines()
    print("", *map(harmless, [*launch, *[""] * bool(launch), *found.notes]), sep="\n")


def _with_intervals(option: dict[str, Any]) -> dict[str, Any]:
    from perflake.warehouse.models.planning.wording import interval
    from perflake.warehouse.words import number

    figures = {"ttft_ms": "ttft", "user_speed": "speed", "usd_per_million_tokens": "cost"}
    return rounded(option) | {
        name: option[name] and f"{number(option[name])} ({interval(option, figure)})"
        for name, figure in figures.items()
    }
