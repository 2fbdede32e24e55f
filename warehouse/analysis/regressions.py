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
from perflake.warehouse.catalog.relations.tables import COMPARISONS, REGRESSIONS
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.storage.lake import Lake


def refreshed(lake: Lake, contents: Contents) -> Contents:
    """`contents` must be settled. Only pairs whose rows have changed are compared again."""
    known = contents[COMPARISONS].partition_by("inputs", as_dict=True)
    frames = [COMPARISONS.frame()]
    for op, base, to, inputs in _successive(contents):
        frames.append(
            known[inputs,]
            if (inputs,) in known
            else _compared(lake, contents, op, base, to, inputs)
        )
    rows = pl.concat(frames)
    slower = rows.filter(verdict="slower")
    return contents.replace(COMPARISONS, rows).replace(REGRESSIONS, slower)


def _successive(contents: Contents) -> Iterator[tuple[str, Target, Target, str]]:
    """Each op's neighbouring versions, with a hash of all that their comparison depends on."""

    pieces = targets.speaking(contents).sort("fingerprint")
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


def _compared(
    lake: Lake, contents: Contents, op: str, base: Target, to: Target, inputs: str
) -> pl.DataFrame:
    comparison = compare(lake, contents, op, Side(base), Side(to))
    pair = vars(to) | {"op": op, "base_version": base.framework_version, "inputs": inputs}
    # Two versions with no shape in common get a row too, which says so.
    nothing = [{"shapes": 0, "verdict": "unclear", "warning": "No shape has a partner."}]
    return COMPARISONS.frame(
        pair
        | row
        | {"dtype": "/".join(str(row[c]) for c in comparison.op.dtype_columns if c in row) or None}
        for row in comparison.verdicts or nothing
    )
