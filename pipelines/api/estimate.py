"""`perflake.estimate`."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from perflake.pipelines.api.answer import Answer
from perflake.pipelines.api.arguments import At, PathLike, pairs
from perflake.pipelines.api.frames import as_frame
from perflake.pipelines.api.function import returns_rows
from perflake.warehouse.analysis.dtypes import TAKEN_FOR_BF16, is_taken_for_bf16
from perflake.warehouse.errors import UsageError
from perflake.warehouse.models.kernels.estimator import Estimator
from perflake.warehouse.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Estimates(Answer):
    """A latency or a reason for each shape."""

    target: str
    """With the version that was used."""


@returns_rows
def estimate(
    op: str, on: str, shapes: Any, lake: PathLike | None = None, at: At = None
) -> Estimates:
    """Estimate the latency of any kernel shapes, with 90% intervals.

    The frame has the shape, `latency_ms`, `low_ms`, `high_ms`, `basis`, `reason` and `nearest`.

    Args:
        op: gemm, an attention op, moe, or a collective.
        on: `hardware/framework[/version]`.
        shapes: A Polars, pandas or Arrow frame with the op's shape columns, the path of such a
            table, or one shape as a list of `KEY=VALUE`.
        lake: A folder or `s3://bucket/prefix`. By default `$PERFLAKE_LAKE`, then `./lake`.
        at: A release's number, tag or date. By default, the newest.
    """
    estimator = Estimator.of(Snapshot.open(lake, at), op, on)
    is_typed = isinstance(shapes, list) and all(isinstance(word, str) for word in shapes)
    typed = pairs(shapes) if is_typed else {}
    rows = estimator.estimate(_one_shape(estimator, typed) if typed else _table(estimator, shapes))
    bases = ", ".join(f"{count:,} {basis}" for basis, count in Counter(rows["basis"]).items())
    is_taken = any(
        is_taken_for_bf16(word, estimator.timings[name])
        for name, word in typed.items()
        if name in estimator.recipe.op.dtype_columns
    )
    return Estimates(
        rows=rows,
        headline=f"{op} on {estimator.target}: {bases}.",
        notes=[TAKEN_FOR_BF16] if is_taken else [],
        warnings=[*filter(None, [estimator.method_warning(rows)])],
        target=str(estimator.target),
    )


def _one_shape(estimator: Estimator, typed: dict[str, str]) -> pl.DataFrame:
    op, columns = estimator.recipe.op.name, estimator.recipe.columns
    if unknown := typed.keys() - {*columns}:
        raise UsageError(f"{op} has no {min(unknown)}. It has {', '.join(columns)}.")
    return pl.DataFrame([typed])


def _table(estimator: Estimator, shapes: Any) -> pl.DataFrame:
    if not isinstance(shapes, str | os.PathLike):
        return as_frame("shapes", shapes)
    from perflake.pipelines.sweeps import shapes_file  # Its checks are slow to import.

    return shapes_file.read(Path(shapes), estimator.recipe.op, estimator.snapshot.catalog)
