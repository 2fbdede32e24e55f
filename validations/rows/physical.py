"""Rows that are faster than their device can be."""

from collections.abc import Mapping

import polars as pl

from perflake.validations.problems import NO_PROBLEMS, figure, flag, gather
from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.roofline import device_figure

# Peaks are quoted at nominal clocks. An H100 boosts 8% above its own.
MARGIN = 1.1
# For a device whose cache is unknown: the largest L2 of any NVIDIA GPU in the catalog.
ASSUMED_CACHE_MB = 128
# Caches are faster than memory, but by less than this: about 7x on an L40S, the widest gap seen.
CACHE_SPEEDUP = 12

_TIME = figure("latency_ms")


def zero_latency(rows: pl.DataFrame, op: Op) -> pl.DataFrame:
    zeros = rows.filter(pl.col("latency_ms") == 0)
    if op.may_be_zero:
        words = "The latency is 0. It is a difference of two timings here, so it may be right."
        return flag(zeros, "zero_latency", "info", words)
    words = "The latency is 0, so the kernel was skipped or was not timed. Do not use this row."
    return flag(zeros, "zero_latency", "error", words)


def beyond_peaks(rows: pl.DataFrame, op: Op, devices: Mapping[str, Device]) -> pl.DataFrame:
    """`rows` have been through `roofline.with_rates`."""
    if op.cost is None:
        return NO_PROBLEMS
    compute = pl.col("tflops") / pl.col("_peak_tflops")
    traffic = pl.col("_least_bytes") / pl.col("latency_ms") / 1e6 / pl.col("_peak_gb_s")
    near = rows.filter(pl.col("latency_ms") > 0, (compute > MARGIN) | (traffic > MARGIN))
    if near.is_empty():
        return NO_PROBLEMS

    too_fast = near.filter(compute > MARGIN * device_figure(devices, "compute_headroom"))
    words = pl.format(
        "{} ms would need {}x this GPU's peak ({} of {} TFLOP/s). The kernel cannot have done "
        "all the work; measure it again.",
        _TIME,
        figure(compute, 2),
        figure("tflops"),
        figure("_peak_tflops", 4),
    )
    beyond = _beyond_link if op.cost.over_link else _beyond_memory
    return gather(
        flag(too_fast, "faster_than_peak", "error", words), beyond(near, traffic, devices)
    )


def _beyond_link(
    rows: pl.DataFrame, traffic: pl.Expr, devices: Mapping[str, Device]
) -> pl.DataFrame:
    words = pl.format(
        "{} ms would need {}x this GPU's link rate ({} GB/s) to send {} MB. Check the size.",
        _TIME,
        figure(traffic, 2),
        figure("_peak_gb_s"),
        figure(pl.col("_least_bytes") / 1e6),
    )
    return flag(rows.filter(traffic > MARGIN), "faster_than_link", "error", words)


def _beyond_memory(
    rows: pl.DataFrame, traffic: pl.Expr, devices: Mapping[str, Device]
) -> pl.DataFrame:
    """Timing loops replay the same buffers, so as much as the cache holds may never be fetched."""
    megabytes = pl.col("_least_bytes") / 1e6
    cache = device_figure(devices, "cache_mb").fill_null(ASSUMED_CACHE_MB) * 2**20 / 1e6
    over = traffic / device_figure(devices, "bandwidth_headroom")
    impossible = (over * (1 - cache / megabytes) > MARGIN) | (over > CACHE_SPEEDUP)
    unlikely = ~impossible & (over > MARGIN) & (megabytes > pl.max_horizontal(256, 2 * cache))
    claim = pl.format(
        "{} ms would need {}x this GPU's memory bandwidth ({} GB/s) to move {} MB",
        _TIME,
        figure(traffic, 2),
        figure("_peak_gb_s", 4),
        figure(megabytes),
    )
    certain = pl.format("{}, which the cache cannot explain. Measure it again.", claim)
    likely = pl.format("{}. Only a cache full of this data could explain it.", claim)
    return gather(
        flag(rows.filter(impossible), "faster_than_memory", "error", certain),
        flag(rows.filter(unlikely), "faster_than_memory", "warning", likely),
    )
