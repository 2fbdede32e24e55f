"""A cost model set against a device's peaks."""

from collections.abc import Mapping

import polars as pl

from perflake.warehouse.catalog.costs import Cost
from perflake.warehouse.catalog.dtypes import DTYPES
from perflake.warehouse.catalog.hardware import Device


def device_figure(devices: Mapping[str, Device], figure: str) -> pl.Expr:
    """One figure of each row's device; NULL when the device or the figure is unknown."""
    values = {name: getattr(device, figure) for name, device in devices.items()}
    return pl.col("hardware").replace_strict(values, default=None, return_dtype=pl.Float64)


def peak_tflops(cost: Cost, devices: Mapping[str, Device]) -> pl.Expr:
    """The peak that applies to each row; NULL unless that of its first dtype column is known."""
    if not cost.computes_in:
        return pl.lit(None, pl.Float64)
    rates = {
        f"{name}/{dtype.name}": getattr(device, f"{dtype.peak}_tflops")
        for name, device in devices.items()
        for dtype in DTYPES
        if dtype.peak
    }
    peaks = [
        pl.concat_str("hardware", column, separator="/").replace_strict(
            rates, default=None, return_dtype=pl.Float64
        )
        for column in cost.computes_in
    ]
    return pl.when(peaks[0].is_not_null()).then(pl.max_horizontal(peaks))


def with_rates(rows: pl.DataFrame, cost: Cost, devices: Mapping[str, Device]) -> pl.DataFrame:
    """Add `tflops`, `gbytes_per_s` and `roofline_fraction`, and the terms behind them.

    The terms are `_bytes`, `_least_bytes`, `_peak_tflops` and `_peak_gb_s`.
    """
    flops = pl.lit(None, pl.Float64) if cost.flops is None else cost.flops
    latency = pl.when(pl.col("latency_ms") > 0).then("latency_ms")
    compute_share = pl.col("tflops") / pl.col("_peak_tflops")
    traffic_share = pl.col("gbytes_per_s") / pl.col("_peak_gb_s")
    larger_share = pl.when(compute_share.is_not_null() & traffic_share.is_not_null()).then(
        pl.max_horizontal(compute_share, traffic_share)
    )
    return (
        rows.lazy()
        .with_columns(
            _bytes=cost.bytes,
            _least_bytes=cost.bytes if cost.least_bytes is None else cost.least_bytes,
            _peak_tflops=peak_tflops(cost, devices),
            _peak_gb_s=device_figure(devices, "link_gb_s" if cost.over_link else "bandwidth_gb_s"),
        )
        .with_columns(tflops=flops / latency / 1e9, gbytes_per_s=pl.col("_bytes") / latency / 1e6)
        .with_columns(roofline_fraction=traffic_share if cost.flops is None else larger_share)
        .collect()
    )
