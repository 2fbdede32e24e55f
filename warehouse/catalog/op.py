"""What an op is: one kind of kernel table, and the relation that follows from its declaration."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from perflake.warehouse.catalog import relation as common
from perflake.warehouse.catalog.costs import Cost
from perflake.warehouse.catalog.kernel_columns import (
    DATE_COLUMNS,
    DTYPE_COLUMNS,
    KERNEL_COLUMNS,
    MEASURE_COLUMNS,
    WHEN_ABSENT,
)
from perflake.warehouse.catalog.relation import Column, Relation, real, text

TARGET = ("hardware", "framework", "framework_version")

_LEADING = (
    replace(common.DATASET_ID, derives_from=TARGET),
    replace(common.HARDWARE, required=True),
    replace(common.FRAMEWORK, required=True),
    common.FRAMEWORK_VERSION,
    text("op_name", "The operation within this kind of table, as the source names it."),
    text("kernel_source", "The kernel implementation, as the source names it."),
)
Grid = Mapping[str | tuple[str, ...], tuple[Any, ...]]
"""The values of each column, or of several that vary together. Its shapes are their product."""

_LATENCY = real("latency_ms", "Time of one kernel call.", "ms", required=True, minimum=0)


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    description: str
    shape: tuple[str, ...]
    """The columns that every table of this kind has."""
    axis: str | None = None
    """The column along which time grows smoothly. Neighbours and holes are sought along it."""
    optional: tuple[str, ...] = ()
    cost: Cost | None = None
    op_names: tuple[str, ...] = ()
    """Values of `op_name` that mean this kind, besides its own name."""
    latency_from: dict[str, str] = field(default_factory=lambda: {"latency": "ms"})
    """The source's columns that add up to `latency_ms`, with their units."""
    tied_to_axis: tuple[str, ...] = ()
    """Columns that follow from the axis, and so do not tell two series apart."""
    kernels_are_stages: bool = False
    """Whether one shape's kernels run one after another, and are not alternatives."""
    grid: Grid = field(default_factory=dict)
    """What a sweep measures by default. Empty if the collector cannot measure the op."""
    smoke: Grid = field(default_factory=dict)
    """A few shapes that any CPU measures in a moment."""
    may_be_zero: bool = False
    """Whether the latency is a difference of two timings."""

    @property
    def table(self) -> str:
        return f"kernels.{self.name}"

    @property
    def upstream_columns(self) -> tuple[str, ...]:
        return self.shape + self.optional

    @property
    def key(self) -> tuple[str, ...]:
        """The columns that say what was run, as opposed to what was measured."""
        return tuple(name for name in self.upstream_columns if name not in MEASURE_COLUMNS)

    @property
    def swept_key(self) -> tuple[str, ...]:
        """The key, after `op_name` where that chooses among operations, as for collectives."""
        return ("op_name", *self.key) if "op_name" in self.grid else self.key

    def shape_of(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A row's shape, with what it leaves out filled in."""
        return {
            name: WHEN_ABSENT.get(name) if row.get(name) is None else row[name]
            for name in self.swept_key
        }

    def key_of(self, schema: pl.Schema) -> list[str]:
        """The columns of a frame that tell two measurements apart, undeclared ones included.

        An undeclared column is taken for part of the shape unless it has fractions in it.
        """
        declared = {*self.relation.schema, *MEASURE_COLUMNS, *DATE_COLUMNS}
        others = (n for n, dtype in schema.items() if n not in declared and not dtype.is_float())
        return [name for name in ("op_name", "kernel_source", *self.key, *others) if name in schema]

    @property
    def dtype_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.upstream_columns if name in DTYPE_COLUMNS)

    @cached_property
    def relation(self) -> Relation:
        own = (
            replace(KERNEL_COLUMNS[name], required=name in self.shape)
            for name in self.upstream_columns
        )
        reported = (
            text(f"reported_{name}", f"{name} as the source wrote it.", derives_from=(name,))
            for name in self.dtype_columns
        )
        flags = replace(common.FLAGS, derives_from=("hardware", *self.key, "latency_ms"))
        return Relation(
            self.table,
            self.description,
            (
                *_LEADING,
                *own,
                _LATENCY,
                *self._rates(),
                flags,
                *reported,
                common.FILE_ID,
                common.SOURCE_ROW,
            ),
            derives_from=("lineage.files", *(("catalog.hardware",) if self.cost else ())),
        )

    def _rates(self) -> tuple[Column, ...]:
        if self.cost is None:
            return ()
        flops = () if self.cost.flops is None else self.cost.flops.meta.root_names()
        traffic = self.cost.bytes.meta.root_names()
        bus = "link_gb_s" if self.cost.over_link else "bandwidth_gb_s"
        peaks = (bus, *(f"{peak}_tflops" for peak in ("bf16", "fp8", "fp4", "int8") if flops))

        def inputs(*names: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys((*names, "latency_ms")))

        return (
            real("tflops", "Useful arithmetic per second.", "TFLOP/s", derives_from=inputs(*flops)),
            real(
                "gbytes_per_s",
                "Unavoidable traffic per second.",
                "GB/s",
                derives_from=inputs(*traffic),
            ),
            real(
                "roofline_fraction",
                "The least time that the device's peaks allow, over the measured time. Above 1 "
                "when the data stayed in cache; NULL when a peak is unknown.",
                derives_from=inputs(*flops, *traffic, *(f"catalog.hardware.{p}" for p in peaks)),
            ),
        )
