import numpy as np
import polars as pl

from perflake.warehouse.analysis.regions import regions


def test_a_region_is_found_in_noise_and_noise_alone_makes_none():
    grid = pl.DataFrame({"m": 2 ** np.arange(14)}).join(
        pl.DataFrame({"n": np.arange(1, 41)}), how="cross"
    )
    noise = np.random.default_rng(0).lognormal(0, 0.05, grid.height)
    assert regions(grid.with_columns(ratio=noise), ["m", "n"], 0.05) == []
    planted = pl.when(pl.col("m") >= 1024, pl.col("n") > 20).then(0.7).otherwise(1.3) * pl.lit(
        noise
    )
    [region] = regions(grid.with_columns(ratio=planted), ["m", "n"], 0.05)
    assert (str(region), region.judgement.verdict) == ("m >= 1024 and n >= 21", "faster")
