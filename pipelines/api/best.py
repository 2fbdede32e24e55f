"""`perflake.best`."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from perflake.pipelines.api import arguments
from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import At, Pairs, PathLike
from perflake.pipelines.api.function import returns_rows
from perflake.warehouse.analysis import serving
from perflake.warehouse.analysis.credits import provenance
from perflake.warehouse.analysis.prices import own_prices
from perflake.warehouse.analysis.serving import By
from perflake.warehouse.analysis.tally import Tally
from perflake.warehouse.catalog.relations.serving_views import BASES
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Ranking(Answer):
    """Its notes account for every run of the model."""

    points: pl.DataFrame
    """Every configuration, ranked or not, with its `outcome` under the limits."""
    unused_prices: list[str]
    """A sentence for each."""


@returns_rows
def best(
    model: str,
    *,
    max_ttft_ms: float | None = None,
    min_speed: float | None = None,
    load: float | None = None,
    price: Pairs = None,
    by: By = "cost",
    basis: str | None = None,
    top: int = 3,
    at: At = None,
    lake: PathLike | None = None,
) -> Ranking:
    """Rank a model's measured configurations under latency limits, for each workload apart.

    The frame has the `top` options of each `comparability_key`, and ranks of different keys do not
    compare. `best.answer` also accounts for the runs that were left out.

    Args:
        model: In any spelling.
        max_ttft_ms: The longest time to the first token.
        min_speed: Output tok/s for each user.
        load: Output tok/s to size a fleet for.
        price: USD per GPU and hour by hardware, such as `{"h200": 3}`, over all other prices.
        by: What to rank by, for each output token.
        basis: The statistic that the limits apply to. By default, the most reported.
        top: Options for each workload.
        at: A release's number, tag or date. By default, the newest.
        lake: A folder or `s3://bucket/prefix`. By default `$PERFLAKE_LAKE`, then `./lake`.
    """
    if basis and basis not in BASES:
        raise UsageError(f"--basis must be one of {', '.join(BASES)}.")
    snapshot = Snapshot.open(lake, at)
    canonical, given = snapshot.settings().catalog.canonical, arguments.prices(price)
    prices = own_prices(snapshot, given, is_pinned=at is not None)
    limits = serving.Limits(max_ttft_ms, min_speed, load, prices)
    found = serving.best(snapshot, canonical("model", model) or "", limits, basis, by)
    tally = found.tally.lines()
    if not found.tally.can_rank:
        query = "select distinct model_family from serving.points order by 1"
        known = ", ".join(snapshot.frame(query).to_series()) or "none"
        why = (f"{model} has no run that can be ranked.", *tally)
        raise PerflakeError("\n".join([*why, f"These models have runs that can: {known}."]))

    rows = found.points.filter(pl.col("rank") <= top).drop("outcome")
    unused = [
        f"--price {name} is not used: no ranked run of this model has that hardware."
        for name in given
        if canonical("hardware", name) not in {*found.points["hardware"]}
    ]
    fleets = [*_cheaper_fleets(found.points)]
    return Ranking(
        rows=rows,
        notes=[*fleets, *tally, *provenance(snapshot, rows)],
        warnings=[*unused, *fleets, *_unseen(rows, found.tally, by)],
        points=found.points,
        unused_prices=unused,
    )


def _cheaper_fleets(points: pl.DataFrame) -> Iterator[str]:
    for its in points.partition_by("comparability_key"):
        if fleet := serving.cheaper_fleet(its):
            yield (
                f"At {fleet['workload']}, rank {fleet['rank']} carries this load for the least: "
                f"{fleet['gpus_needed']:,} x {fleet['hardware']} for "
                f"{fleet['usd_per_hour']:,.2f} USD an hour. Ranks go by the cost of busy GPUs."
            )


def _unseen(rows: pl.DataFrame, tally: Tally, by: By) -> Iterator[str]:
    """Why there is no option, or why one that is not among the rows may be cheaper."""
    if rows.is_empty():
        yield "\n".join(["Nothing qualifies.", *tally.lines()])
    if by == "cost" and tally.unpriced and rows["usd_per_million_output_tokens"].count():
        yield f"Options without a price come last: those on {', '.join(tally.unpriced)}."
    yield from tally.cheaper
