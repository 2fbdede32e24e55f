"""Whom to credit for some rows, and on what terms they came."""

from collections.abc import Iterable

import polars as pl

from perflake.warehouse.catalog.publishers import VANISHED
from perflake.warehouse.catalog.relations.prices import PRICES
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import listed

_MOST_NAMED = 5


def credits(snapshot: Snapshot, file_ids: Iterable[str] | None = None) -> list[str]:
    """A line for each maker of these files, or of all files. Those that name none are left out."""
    files = snapshot[FILES].filter(pl.coalesce("credit", "licence").is_not_null())
    if file_ids is not None:
        files = files.filter(is_among("file_id", {*file_ids}))
    terms = files.select(pl.coalesce("credit", "source"), "licence").unique().sort(pl.all())
    return [f"{credit} ({licence or 'no licence stated'})" for credit, licence in terms.rows()]


def provenance(snapshot: Snapshot, options: pl.DataFrame) -> list[str]:
    """The caveats of some rows of serving.points, their prices, and whose data they are."""
    costed = options.drop_nulls("usd_per_million_output_tokens")
    used = costed.select("hardware", "usd_per_gpu_hour", "price_from").unique().sort(pl.all())
    prices = [f"  {name} at {usd:.4g}: {origin}" for name, usd, origin in used.rows()]
    clouds = {origin.partition(",")[0] for origin in used["price_from"]}
    lists = snapshot[PRICES].filter(is_among("provider", clouds))["file_id"]
    makers = credits(snapshot, {*options["file_id"], *lists})
    excerpts = snapshot[FILES].filter(pl.col("name").str.contains(VANISHED, literal=True))
    gone = options.filter(is_among("file_id", excerpts["file_id"]))["run_id"].to_list()
    return [
        *([f"No longer among its publisher's newest runs: {_some(gone)}"] if gone else []),
        *_caveats(snapshot, options["run_id"].to_list()),
        *(["Prices used, in USD per GPU and hour:", *prices] if prices else []),
        *([f"Data: {'; '.join(makers)}."] if makers else []),
    ]


def _caveats(snapshot: Snapshot, run_ids: list[str]) -> list[str]:
    stated = snapshot.scan(RUNS).filter(is_among("run_id", run_ids)).select("run_id", "caveats")
    of_run = dict(stated.collect().rows())
    runs_with: dict[str, list[str]] = {}
    for run_id in run_ids:
        for caveat in of_run[run_id] or ():
            runs_with.setdefault(caveat, []).append(run_id)
    return [f"Caveat on {_some(runs)}: {caveat}" for caveat, runs in runs_with.items()]


def _some(run_ids: list[str]) -> str:
    more = len(run_ids) - _MOST_NAMED
    return listed([*run_ids[:_MOST_NAMED], *[f"{more:,} more"] * (more > 0)])
