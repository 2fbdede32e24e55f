"""What each kernel call costs on a target: from its table where it has one, else by roofline."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import polars as pl

from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog import roofline
from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.models.kernels.estimator import Estimator
from perflake.warehouse.models.serving.architecture import Refused
from perflake.warehouse.models.serving.calls import Call
from perflake.warehouse.snapshot import Snapshot

# A kernel that no table has is priced as a launch plus its roofline time over an efficiency.
_LAUNCH_MS = 0.002  # No kernel takes less than this, even inside a CUDA graph.
_COLLECTIVE_MS = 0.008  # No collective takes less than this.
_EFFICIENCY = 0.75  # A good kernel reaches this share of its roofline.
_OPS = ("gemm", "context_attention", "generation_attention", "moe", "custom_allreduce")


@dataclass(frozen=True)
class Price:
    ms: float
    basis: str
    """measured, interpolated, extrapolated or roofline."""
    dtype: str | None = None
    roofline_fraction: float | None = None
    dataset: str | None = None
    dataset_id: str | None = None


@dataclass
class Pricer:
    snapshot: Snapshot
    target: Target
    """Where it names no version, each op is priced by its newest table."""
    _known: dict[Call, Price | None] = field(default_factory=dict)
    _estimators: dict[str, Estimator] = field(default_factory=dict)

    @classmethod
    def on(cls, snapshot: Snapshot, written: str) -> "Pricer":
        target, held = targets.parse(snapshot, written), offered(snapshot)
        if not any(target in (one, Target(one.hardware, one.framework, None)) for one in held):
            near = [one for one in held if one.hardware == target.hardware] or held
            raise Refused(
                f"The release has no kernel table for {written}. "
                f"It has: {', '.join(map(str, near)) or 'none'}."
            )
        return cls(snapshot, target)

    @cached_property
    def device(self) -> Device:
        device = self.snapshot.catalog.devices.get(self.target.hardware)
        if not (device and device.bandwidth_gb_s and device.memory_gb):
            raise Refused(
                f"The memory and bandwidth of {self.target.hardware} are unknown. "
                "Add them under [hardware] in perflake.toml."
            )
        return device

    def table_of(self, op: str, framework: str) -> Target | None:
        """The target's own version, or failing that the nearest later, or else the newest."""
        pieces = targets.used_pieces(self.snapshot).filter(
            op=op, hardware=self.target.hardware, framework=framework
        )
        versions = sorted({*pieces["framework_version"]}, key=targets.version_order)
        wanted = self.target.framework_version if framework == self.target.framework else None
        later = (
            v
            for v in versions
            if wanted and targets.version_order(v) >= targets.version_order(wanted)
        )
        return (
            Target(self.target.hardware, framework, next(later, versions[-1])) if versions else None
        )

    def prepare(self, calls: Iterable[Call]) -> None:
        """Price many at once, which is far quicker than one by one."""
        due = [call for call in dict.fromkeys(calls) if call not in self._known]
        for op in _OPS:
            waiting = [call for call in due if call.op == op]
            for way in self._ways(op) if waiting else ():
                for choice in range(max((len(call.dtypes) for call in waiting), default=0)):
                    if asked := [call for call in waiting if choice < len(call.dtypes)]:
                        found = zip(asked, way(_shapes(op, asked, choice)), strict=True)
                        self._known |= {call: price for call, price in found if price}
                        waiting = [call for call in waiting if call not in self._known]
            self._known |= dict.fromkeys(waiting)

    def price(self, call: Call) -> Price:
        if call.op is None:
            least = call.bytes / (self.device.bandwidth_gb_s or 1) / 1e6
            return Price(ms := _LAUNCH_MS + least / _EFFICIENCY, "roofline", None, least / ms)
        self.prepare([call])
        if (price := self._known[call]) is None:
            raise Refused(
                f"{self.target.hardware} has neither a table nor a peak rate for "
                f"{call.name} in {'/'.join(call.dtypes[0])}."
            )
        return price

    def _ways(self, op: str) -> Iterator[Callable[[pl.DataFrame], list[Price | None]]]:
        """The ways to price an op's shapes, the best first."""
        tables = [(op, self.target.framework)]
        if op == "custom_allreduce":
            tables.append(("nccl", "nccl"))
        for its_op, framework in tables:
            if table := self.table_of(its_op, framework):
                new = Estimator.of(self.snapshot, its_op, table)
                yield partial(self._estimated, op, self._estimators.setdefault(its_op, new))
        yield partial(self._by_roofline, op)

    def _least_ms(self, op: str, shapes: pl.DataFrame) -> pl.Series:
        cost, hardware = OPS[op].cost, self.target.hardware
        assert cost
        rows = shapes.with_columns(hardware=pl.lit(hardware), latency_ms=1.0)
        return roofline.with_rates(rows, cost, {hardware: self.device})["roofline_fraction"]

    def _estimated(self, op: str, estimator: Estimator, shapes: pl.DataFrame) -> list[Price | None]:
        # NCCL's tables lack bf16. A collective only moves bytes, and fp16 has as many.
        asked = shapes.with_columns(nccl_dtype=pl.lit("fp16"))
        found = estimator.estimate(asked).select("latency_ms", "basis").rows()
        dataset = (
            f"{estimator.recipe.op.name} {estimator.target}",
            estimator.pieces["dataset_id"][0],
        )
        return [
            ms and Price(ms, basis, dtype, least and least / ms, *dataset)
            for (ms, basis), dtype, least in zip(
                found, shapes["dtype"], self._least_ms(op, shapes), strict=True
            )
        ]

    def _by_roofline(self, op: str, shapes: pl.DataFrame) -> list[Price | None]:
        launch = _COLLECTIVE_MS if op == "custom_allreduce" else _LAUNCH_MS
        return [
            least and Price(ms := launch + least / _EFFICIENCY, "roofline", dtype, least / ms)
            for least, dtype in zip(self._least_ms(op, shapes), shapes["dtype"], strict=True)
        ]


def _shapes(op: str, calls: list[Call], choice: int) -> pl.DataFrame:
    return pl.DataFrame(
        dict(call.shape)
        | dict(zip(OPS[op].dtype_columns, call.dtypes[choice], strict=True))
        | {"dtype": "/".join(call.dtypes[choice]), "op_name": "all_reduce"}
        for call in calls
    )


def offered(snapshot: Snapshot) -> list[Target]:
    """The targets that have a table of some op that a model needs."""
    pieces = targets.used_pieces(snapshot).filter(pl.col("op").is_in(_OPS))
    return [Target(*row) for row in pieces.select(TARGET).unique().sort(TARGET).rows()]
