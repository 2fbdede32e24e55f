"""Prices per GPU, from the price lists that a release holds."""

import polars as pl

from perflake.warehouse.catalog.relations.prices import INSTANCES, PRICES
from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.releases.contents import Contents

_OFFER = ("hardware", "provider", "region", "instance", "gpus", "spot", "usd_per_gpu_hour")


def with_listed_prices(contents: Contents) -> Contents:
    """Only a cloud's newest list counts, and only while its source still has it."""
    if contents[INSTANCES].is_empty() and not contents[PRICES]["provider"].count():
        return contents
    files = contents[FILES].filter(status="current").select("file_id", "fetched_at")
    count, fetched_at = pl.col("accelerator_count"), pl.col("fetched_at")
    instances = (
        contents[INSTANCES]
        .join(files, on="file_id")
        .filter(fetched_at == fetched_at.max().over("provider"))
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
