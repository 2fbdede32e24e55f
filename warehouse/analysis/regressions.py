"""Each framework version against the one before it, kept up to date in every release."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from perflake.warehouse import ids
from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.compare import Side, compare
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.relations.tables import COMPARISONS
from perflake.warehouse.snapshot import Snapshot


def comparisons(snapshot: Snapshot) -> pl.DataFrame:
    """The rows of kernels.comparisons. Those that the snapshot has are kept where they hold."""
    known = snapshot[COMPARISONS].partition_by("inputs", as_dict=True)
    frames = (
        known[inputs,] if (inputs,) in known else _compared(snapshot, op, base, to, inputs)
        for op, base, to, inputs in _successive(snapshot)
    )
    return pl.concat([COMPARISONS.frame(), *frames])


def _successive(snapshot: Snapshot) -> Iterator[tuple[str, Target, Target, str]]:
    """Each op's neighbouring versions, with a hash of all that their comparison depends on."""

    pieces = targets.used_pieces(snapshot).sort("fingerprint")
    states = defaultdict(list)
    for op, *target, fingerprint, errors, method in pieces.select(
        "op", *TARGET, "fingerprint", "error_rows", "timing_method"
    ).rows():
        states[op, Target(*target)].append((fingerprint, errors, method))
    lines = pieces.group_by("op", "hardware", "framework").agg(pl.col("framework_version").unique())
    for op, hardware, framework, versions in lines.sort("op", "hardware", "framework").rows():
        # Only real versions have an order. A commit hash is not before or after anything.
        ordered = sorted((key, v) for v in versions if (key := targets.version_order(v))[0])
        for base, to in pairwise(Target(hardware, framework, version) for _, version in ordered):
            yield op, base, to, ids.digest(states[op, base], states[op, to])


def _compared(snapshot: Snapshot, op: str, base: Target, to: Target, inputs: str) -> pl.DataFrame:
    comparison = compare(snapshot, op, Side(base), Side(to))
    pair = vars(to) | {"op": op, "base_version": base.framework_version, "inputs": inputs}
    # Two versions with no shape in common get a row too, which says so.
    nothing = [{"shapes": 0, "verdict": "unclear", "warning": "No shape has a partner."}]
    return COMPARISONS.frame(
        pair
        | row
        | {"dtype": "/".join(str(row[c]) for c in comparison.op.dtype_columns if c in row) or None}
        for row in comparison.verdicts or nothing
    )
