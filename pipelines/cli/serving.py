"""Commands about serving runs: `best` and `comparable`."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from perflake.pipelines.cli.options import AtOption, FormatOption, LakeOption, pairs
from perflake.pipelines.cli.output import Format, harmless, print_records, tell
from perflake.warehouse.errors import PerflakeError, UsageError

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()

_SHOWN = (
    "rank",
    "hardware",
    "gpu_count",
    "framework",
    "precision",
    "concurrency",
    "ttft_ms",
    "user_speed",
    "output_throughput_per_gpu",
    "throughput_from",
    "usd_per_million_output_tokens",
    "gpus_needed",
    "usd_per_hour",
    "run_id",
)


@app.command()
def best(
    model: Annotated[str, typer.Argument(help="A model, in any spelling.")],
    max_ttft_ms: Annotated[float | None, typer.Option(min=0, help="The longest TTFT.")] = None,
    min_speed: Annotated[float | None, typer.Option(min=0, help="Per user, in tok/s.")] = None,
    load: Annotated[
        float | None, typer.Option(min=0, max=1e12, help="Output tok/s to size a fleet for.")
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="HARDWARE=USD", help="Per GPU and hour, over perflake.toml's."),
    ] = None,
    basis: Annotated[
        str | None,
        typer.Option(help="The statistic that the limits apply to. Default: the most reported."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="Options to show for each workload.")] = 3,
    at: AtOption = None,
    format: FormatOption = Format.TABLE,
    lake: LakeOption = None,
) -> None:
    """The best measured configurations under latency limits, for each workload apart."""
    import polars as pl

    from perflake.warehouse.analysis import serving
    from perflake.warehouse.catalog.relations.serving_views import BASES
    from perflake.warehouse.snapshot import Snapshot

    if basis and basis not in BASES:
        raise UsageError(f"--basis must be one of {', '.join(BASES)}.")
    snapshot = Snapshot.open(lake, at)
    catalog = snapshot.settings().catalog
    prices = {catalog.canonical("hardware", k) or "": _usd(v) for k, v in pairs(price).items()}
    points = snapshot.frame("from serving.points order by comparability_key")
    ranked = serving.best(snapshot, serving.Limits(max_ttft_ms, min_speed, load, prices))
    of_model = points.filter(model_family=catalog.canonical("model", model))
    if of_model.is_empty():
        known = ", ".join(points["model_family"].unique().sort()) or "none"
        raise PerflakeError(f"{model} has no run that can be ranked. These models have: {known}.")

    chosen = []
    for (key,), its in of_model.group_by("comparability_key", maintain_order=True):
        its_basis = basis or serving.usual_basis(its)
        options = ranked.filter(comparability_key=key, basis=its_basis)
        chosen.append(options.head(top))
        if format == Format.TABLE:
            title = f"{key}. Of {its.filter(basis=its_basis).height} configurations with"
            print(harmless(f"{title} {its_basis} latencies, {options.height} qualify."))
            _print_table(options.head(top))
    found = pl.concat(chosen)
    if format != Format.TABLE:
        print_records(found.to_dicts(), format, found.columns)
    its_options = ranked.join(of_model, on="run_id", how="semi")
    without_price = its_options.filter(pl.col("usd_per_gpu_hour").is_null())["hardware"]
    if unpriced := sorted({*without_price.fill_null("unnamed hardware")}):
        tell(
            f"No price for {', '.join(unpriced)}: ranked by throughput per GPU, after those that "
            "have one. Give --price, or [prices] in perflake.toml."
        )


def _print_table(options: "pl.DataFrame") -> None:
    if options.height:
        columns = [name for name in _SHOWN if options[name].count()]
        print_records(options.to_dicts(), Format.TABLE, columns, null="")
    print(flush=True)


def _usd(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"Expected a price above 0, but got {text!r}.")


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
