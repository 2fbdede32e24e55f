"""Prices per GPU, from the price lists that a release holds."""

import polars as pl

from perflake.warehouse.catalog.relations.prices import INSTANCES, PRICES
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.releases.contents import Contents

_OFFER = ("hardware", "provider", "region", "instance", "gpus", "spot", "usd_per_gpu_hour")


def with_listed_prices(contents: Contents) -> Contents:
    """One list of each cloud counts: the newest, and a fetched one before a copy of unknown age."""
    if contents[INSTANCES].is_empty() and not contents[PRICES]["provider"].count():
        return contents
    count, fetched_at = pl.col("accelerator_count"), pl.col("fetched_at")
    lists = (
        contents[INSTANCES]
        .select("provider", "file_id")
        .unique()
        .join(contents[FILES].filter(status="current"), on="file_id")
        .sort(pl.col("origin").str.contains("^https?://"), fetched_at, "file_id")
        .unique("provider", keep="last")
    )
    instances = (
        contents[INSTANCES]
        .join(lists.select("file_id", fetched_at), on="file_id")
        # A slice of a GPU is another device than the whole.
        .filter(pl.col("hardware").is_not_null(), count >= 1, count == count.floor())
        .with_columns(gpus=count, as_of=fetched_at.dt.date())
    )
    offers = (
        instances.with_columns(usd_per_gpu_hour=pl.col(price) / count, spot=spot)
        for price, spot in (("usd_per_hour", False), ("spot_usd_per_hour", True))
    )
    # A list writes 0 for what is not on offer, and repeats an offer for each zone of a region.
    listed = (
        PRICES.conform(pl.concat(offers).filter(pl.col("usd_per_gpu_hour") > 0))
        .sort(*_OFFER, "file_id", "source_row")
        .unique(_OFFER, keep="first", maintain_order=True)
    )
    own = contents[PRICES].filter(pl.col("provider").is_null())
    return contents.replace(PRICES, pl.concat([own, listed]))
