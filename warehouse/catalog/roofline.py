"""A cost model set against a device's peaks."""

from collections.abc import Mapping

import polars as pl

from perflake.warehouse.catalog.costs import EXPERT_MATRICES, Cost
from perflake.warehouse.catalog.dtypes import DTYPES
from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.labels import number_for


def device_figure(devices: Mapping[str, Device], figure: str) -> pl.Expr:
    """One figure of each row's device; NULL when the device or the figure is unknown."""
    values = {name: getattr(device, figure) for name, device in devices.items()}
    return number_for("hardware", values)


def _peaks(cost: Cost, devices: Mapping[str, Device]) -> dict[str, pl.Expr]:
    """For each dtype column of a cost model, the peak rate of each row's dtype on its device."""
    # The peaks are looked up in one flat table of devices by dtypes.
    table = pl.Series(
        [
            getattr(d, f"{t.peak}_tflops") if t.peak else None
            for d in devices.values()
            for t in DTYPES
        ],
        dtype=pl.Float64,
    )
    first = number_for("hardware", {name: i * len(DTYPES) for i, name in enumerate(devices)})
    offsets = {dtype.name: i for i, dtype in enumerate(DTYPES)}
    return {
        f"_peak_of_{column}": pl.lit(table).gather(
            (first + number_for(column, offsets)).cast(pl.UInt32)
        )
        for column in cost.computes_in
    }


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
    peaks = _peaks(cost, devices)
    peak = pl.lit(None, pl.Float64)
    if peaks:  # The first dtype must have a peak, and the others can only raise it.
        peak = pl.when(pl.col(next(iter(peaks))).is_not_null()).then(pl.max_horizontal(*peaks))
    bus = device_figure(devices, "link_gb_s" if cost.over_link else "bandwidth_gb_s")
    return (
        rows.with_columns(**peaks, _bytes=cost.bytes, _peak_gb_s=bus)
        .with_columns(
            _least_bytes="_bytes" if cost.least_bytes is None else cost.least_bytes,
            _peak_tflops=peak,
            tflops=flops / latency / 1e9,
            gbytes_per_s=pl.col("_bytes") / latency / 1e6,
        )
        .with_columns(roofline_fraction=traffic_share if cost.flops is None else larger_share)
    )


def floor_ms(rows: pl.DataFrame, cost: Cost, devices: Mapping[str, Device]) -> pl.Series:
    """What no kernel can beat: the highest credible peaks, with a full cache. 0 where unknown."""
    # A shape does not say whether its experts have a gate, and those without one do less work.
    lightest = rows.with_columns(pl.lit(2).alias(EXPERT_MATRICES), latency_ms=1.0)
    rated = with_rates(lightest, cost, devices)
    cached = 0 if cost.over_link else 1e6 * device_figure(devices, "cache_mb")
    headroom = 1 if cost.over_link else device_figure(devices, "bandwidth_headroom")
    compute = pl.col("tflops") / pl.col("_peak_tflops") / device_figure(devices, "compute_headroom")
    traffic = (pl.col("_least_bytes") - cached) / pl.col("_peak_gb_s") / headroom / 1e6
    return rated.select(pl.max_horizontal(compute, traffic, 0.0)).to_series()
