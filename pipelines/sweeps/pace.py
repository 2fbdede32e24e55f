"""How long a sweep may take. It is a rough estimate for one device, from the cost models."""

from dataclasses import dataclass

import polars as pl

from perflake.pipelines.collector import stopping
from perflake.pipelines.collector.job import Shape
from perflake.pipelines.sweeps.spec import Spec
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.ops import OPS


@dataclass(frozen=True)
class _Pace:
    flops_per_s: float
    bytes_per_s: float
    link_bytes_per_s: float
    reference_flops_per_s: float
    """The reference computes in float32."""
    drawn_bytes_per_s: float
    calls_per_sample: int
    start_up_s: float


_PACES = {
    "cuda": _Pace(4e14, 2e12, 2e11, 2e13, 3e11, calls_per_sample=6, start_up_s=15),
    "cpu": _Pace(1e11, 1e10, 2e8, 1e11, 1e8, calls_per_sample=1, start_up_s=5),
}
_SET_UP_S = 0.1
_LONGEST_CPU_CALL_S = 0.2


def _flops(op: Op) -> pl.Expr:
    assert op.cost
    return pl.lit(0) if op.cost.flops is None else op.cost.flops


def _call_s(op: Op, pace: _Pace) -> pl.Expr:
    assert op.cost
    rate = pace.link_bytes_per_s if op.cost.over_link else pace.bytes_per_s
    return pl.max_horizontal(_flops(op) / pace.flops_per_s, op.cost.bytes / rate)


def _drawn_bytes(op: Op) -> pl.Expr:
    """Of the inputs. All of a GPU's experts are drawn, however few of them the tokens reach."""
    assert op.cost
    if op.name != "moe":
        return op.cost.bytes
    values = 3 * pl.col("hidden_size") * pl.col("inter_size") * pl.col("num_experts")
    return 2 * values / pl.col("moe_tp_size") / pl.col("moe_ep_size")


def is_quick_on_a_cpu(op: Op) -> pl.Expr:
    """Grids are made for GPUs. A CPU gets the shapes that it finishes in some seconds."""
    pace = _PACES["cpu"]
    return (_call_s(op, pace) <= _LONGEST_CPU_CALL_S) & (
        _drawn_bytes(op) / pace.drawn_bytes_per_s <= 50 * _LONGEST_CPU_CALL_S
    )


def expected_seconds(spec: Spec, shapes: list[Shape]) -> float:
    if not shapes:
        return 0
    op, pace = OPS[spec.op], _PACES[spec.device]
    sample = (_call_s(op, pace) * pace.calls_per_sample).clip(lower_bound=0.002)
    usual = (3 * stopping.FEWEST_SAMPLES * sample).clip(upper_bound=spec.sample_s)
    seconds = (
        _SET_UP_S
        + _drawn_bytes(op) / pace.drawn_bytes_per_s
        + 2 * _flops(op) / pace.reference_flops_per_s
        + 4 * sample
        + pl.max_horizontal(usual, stopping.FEWEST_AT_TIME_LIMIT * sample)
    )
    return pace.start_up_s + float(op.relation.frame(shapes).select(seconds.sum()).item())
