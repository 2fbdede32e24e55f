"""Plans: which shapes a sweep measures, and why."""

from collections import ChainMap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from perflake.pipelines.collector.job import Shape
from perflake.pipelines.sweeps import model_plan, pace, shapes_file
from perflake.pipelines.sweeps.providers import Provider
from perflake.pipelines.sweeps.spec import ALL, Spec
from perflake.warehouse import ids
from perflake.warehouse.analysis import remeasure, targets
from perflake.warehouse.catalog.op import Grid, Op
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.settings import Settings
from perflake.warehouse.snapshot import Snapshot

MOST_SHAPES = 200_000
_SPARSE_SHARE = 20
_OF_A_MODEL = ("model", "tp", "ep", "attention_dp", "precision", "dense")
_COUNTS = ("num_heads", "num_key_value_heads", "num_gpus")

REMEASURE = {
    "suspects": [remeasure.suspects],
    "gaps": [remeasure.gaps],
    "doubts": [remeasure.suspects, remeasure.gaps],
}


@dataclass(frozen=True)
class Plan:
    shapes: list[Shape]
    causes: list[list[dict[str, Any]]]
    """For each shape, the findings that it can confirm or refute."""

    @classmethod
    def of(cls, wanted: Iterable[tuple[Shape, dict[str, Any] | None]]) -> "Plan":
        """A shape that is wanted twice is measured once."""
        merged: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
        for shape, cause in wanted:
            causes = merged.setdefault(tuple(shape.items()), [])
            causes += [cause] if cause and cause not in causes else []
            if len(merged) > MOST_SHAPES:
                raise PerflakeError(
                    f"The plan is over the limit of {MOST_SHAPES:,} shapes. Split it."
                )
        return cls([dict(items) for items in merged], list(merged.values()))

    @property
    def digest(self) -> str:
        return ids.digest(self.shapes)


@dataclass(frozen=True)
class Plans:
    """Those of one request. Only a model plan has several ops."""

    by_op: dict[str, Plan]
    needed: dict[str, int] = field(default_factory=dict)
    """For a model plan, each op's shapes with those that the lake has already."""
    notes: Sequence[str] = ()


def make(
    snapshot: Snapshot,
    settings: Settings,
    spec: Spec,
    provider: Provider,
    tried: Collection[str] = (),
) -> Plans:
    """`tried` are the ids of findings to leave out."""
    if spec.plan == "model":
        found = model_plan.make(snapshot, settings, spec, provider)
        by_op = {op: Plan.of((one, None) for one in its) for op, its in found.lacking.items()}
        return Plans(by_op, found.needed, found.notes)
    if spec.op == ALL:
        raise UsageError("Only the model plan measures all ops. Name an op, or a model.")
    if spec.plan in REMEASURE:
        plan = of_findings(snapshot, settings, spec, tried)
    else:
        plan = Plan.of((one, None) for one in _shapes(snapshot, settings, spec))
    unused = [name for name in _OF_A_MODEL if getattr(spec, name) != getattr(Spec(), name)]
    notes = [f"Only the model plan uses {' and '.join(unused)}."] if unused else []
    return Plans({spec.op: plan}, notes=notes)


def of_findings(snapshot: Snapshot, settings: Settings, spec: Spec, tried: Collection[str]) -> Plan:
    op, written = OPS[spec.op], spec.of or settings.runners[spec.runner].hardware
    pieces = _matching(snapshot, op, written).filter(pl.col("source") != "sweeps")
    found = (one for find in REMEASURE[spec.plan] for one in find(snapshot, op, pieces))
    return Plan.of((one.shape, one.cause) for one in found if one.cause["cause_id"] not in tried)


def _shapes(snapshot: Snapshot, settings: Settings, spec: Spec) -> list[Shape]:
    op = OPS[spec.op]
    if spec.plan == "file":
        rows = _of_file(op, settings, spec.shapes_file)
    elif spec.plan == "dataset" or (spec.plan == "sparse" and spec.of):
        rows = _of_dataset(snapshot, op, spec.of)
    elif spec.plan == "smoke":
        rows = _product(op, op.smoke)
    else:
        rows = _product(op, _dense(op.grid) if spec.plan == "sparse" else op.grid)
        rows = rows.filter(pace.is_quick_on_a_cpu(op)) if spec.device == "cpu" else rows
    distinct = rows.select(name for name in op.swept_key if name in rows.columns).unique(
        maintain_order=True
    )
    shapes = [op.shape_of(row) for row in distinct.iter_rows(named=True)]
    return _few(op, spec, shapes) if spec.plan == "sparse" else shapes


def _of_file(op: Op, settings: Settings, path: str | None) -> pl.DataFrame:
    if not path:
        raise UsageError("The file plan needs a file: --shapes, or shapes_file in the Launchpad.")
    rows = shapes_file.read(Path(path).expanduser(), op, settings.catalog)
    if "op_name" in op.grid and ("op_name" not in rows.columns or rows["op_name"].has_nulls()):
        raise PerflakeError(
            f"{path}: each shape needs an op_name: {', '.join(op.grid['op_name'])}."
        )
    return rows


def _few(op: Op, spec: Spec, shapes: list[Shape]) -> list[Shape]:
    from perflake.warehouse.models.kernels import recipes, sparse

    if op.name not in recipes.RECIPES:
        raise UsageError(f"`estimate` has no model of {op.name}, so it has no sparse plan either.")
    count = spec.most_shapes or max(3 * sparse.FIRST_ROUND, len(shapes) // _SPARSE_SHARE)
    return sparse.in_order(recipes.RECIPES[op.name], pl.DataFrame(shapes), count).to_dicts()


def _dense(grid: Grid) -> Grid:
    """Half an octave apart, over the same ranges. Counts of heads and GPUs stay as they are."""
    between = [base * 2**power for base in (2, 3) for power in range(28)]
    return {
        name: tuple(sorted({*sizes, *(one for one in between if min(sizes) < one < max(sizes))}))
        if isinstance(sizes[0], int) and name not in _COUNTS
        else sizes
        for name, sizes in grid.items()
    }


def _product(op: Op, grid: Grid) -> pl.DataFrame:
    axes = (
        [dict(zip(key, one, strict=True)) if isinstance(key, tuple) else {key: one} for one in its]
        for key, its in grid.items()
    )
    return op.relation.frame(op.shape_of(ChainMap(*parts)) for parts in product(*axes))


def _matching(snapshot: Snapshot, op: Op, written: str | None) -> pl.DataFrame:
    """By dataset_id, or by as much of hardware/framework/version as is written."""
    pieces = targets.used_pieces(snapshot).filter(op=op.name)
    if not written or written in pieces["dataset_id"]:
        return pieces.filter(dataset_id=written) if written else pieces
    return pieces.filter(**targets.as_far_as_written(snapshot.catalog, written))


def _of_dataset(snapshot: Snapshot, op: Op, written: str | None) -> pl.DataFrame:
    if not written:
        raise UsageError("The dataset plan needs --of, with a target or a dataset_id.")
    if "/" in written:
        pieces = targets.pieces_of(snapshot, op.name, targets.resolve(snapshot, op.name, written))
    elif (
        pieces := targets.used_pieces(snapshot).filter(op=op.name, dataset_id=written)
    ).is_empty():
        raise PerflakeError(f"The lake has no {op.name} dataset {written!r}; see kernels.datasets.")
    return snapshot.kernel_rows(pieces).collect()
