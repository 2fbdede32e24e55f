"""Each framework version against the one before it, kept up to date in every release."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from perflake.warehouse import ids
from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.compare import Side, compare
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.analysis.timings import errors_in
from perflake.warehouse.analysis.verdicts import CONFIDENCE, THRESHOLD
from perflake.warehouse.catalog.kernel_columns import IMPLEMENTATION_COLUMNS, WHEN_ABSENT
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.ops import op_of
from perflake.warehouse.catalog.relations.tables import COMPARISONS
from perflake.warehouse.snapshot import Snapshot

VERSION = 2
"""Raise it when a change makes the same rows compare differently, or words a warning anew."""

_NO_PARTNERS = {"shapes": 0, "verdict": "unclear", "warning": "No shape has a partner."}


@dataclass(frozen=True)
class _Pair:
    op: str
    base: Target
    to: Target
    inputs: str
    """A hash of everything that the pair's rows in kernels.comparisons depend on."""


def comparisons(snapshot: Snapshot) -> pl.DataFrame:
    """The rows of kernels.comparisons. Those that the snapshot has are kept where they hold."""
    known = snapshot[COMPARISONS].partition_by("inputs", as_dict=True)
    frames = (
        known[pair.inputs,] if (pair.inputs,) in known else _compared(snapshot, pair)
        for pair in _pairs(snapshot)
    )
    return pl.concat([COMPARISONS.frame(), *frames])


def _pairs(snapshot: Snapshot) -> Iterator[_Pair]:
    """The neighbouring versions of each op, hardware and framework."""
    for (op, hardware, framework), states in sorted(_states(snapshot).items()):
        for base, to in pairwise(targets.in_order(states)):
            yield _Pair(
                op,
                Target(hardware, framework, base),
                Target(hardware, framework, to),
                ids.digest(_method(op), states[base], states[to]),
            )


def _states(snapshot: Snapshot) -> dict[tuple[str, str, str], dict[str | None, list[object]]]:
    """Of each version: which rows it has, how they were timed, and which of them are left out."""
    pieces = targets.used_pieces(snapshot).sort("fingerprint")
    errors = errors_in(snapshot, pieces).group_by("file_id", "dataset_id").agg("source_row")
    states: dict[tuple[str, str, str], dict[str | None, list[object]]] = {}
    for op, hardware, framework, version, *state in (
        pieces.join(errors, on=("file_id", "dataset_id"), how="left", maintain_order="left")
        .select("op", *TARGET, "fingerprint", "timing_method", "source_row")
        .rows()
    ):
        states.setdefault((op, hardware, framework), {}).setdefault(version, []).append(state)
    return states


def _method(op_name: str) -> object:
    """The version of the method, with what it takes from the catalog."""
    op = op_of(op_name, ())
    declared = (op.key, op.dtype_columns, op.kernels_are_stages)
    return VERSION, THRESHOLD, CONFIDENCE, declared, WHEN_ABSENT, sorted(IMPLEMENTATION_COLUMNS)


def _compared(snapshot: Snapshot, pair: _Pair) -> pl.DataFrame:
    comparison = compare(snapshot, pair.op, Side(pair.base), Side(pair.to))
    about = {"op": pair.op, "base_version": pair.base.framework_version, "inputs": pair.inputs}
    verdicts = [row | {"dtype": comparison.dtype_of(row)} for row in comparison.verdicts]
    return COMPARISONS.frame(vars(pair.to) | about | row for row in verdicts or [_NO_PARTNERS])
