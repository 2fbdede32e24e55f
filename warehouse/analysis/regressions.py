"""Each framework version against the one before it, kept up to date in every release."""

from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from perflake.warehouse import ids
from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.compare import Side, compare
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog.tables import COMPARISONS, PIECES, REGRESSIONS
from perflake.warehouse.store.holdings import Holdings
from perflake.warehouse.store.lake import Lake
from perflake.warehouse.store.precedence import COUNTS


def refreshed(lake: Lake, holdings: Holdings) -> Holdings:
    """`holdings` must be settled. Only pairs whose rows have changed are compared again."""
    known = holdings[COMPARISONS].partition_by("inputs", as_dict=True)
    frames = [COMPARISONS.frame()]
    for op, base, to, inputs in _successive(holdings):
        frames.append(
            known[inputs,]
            if (inputs,) in known
            else _compared(lake, holdings, op, base, to, inputs)
        )
    rows = pl.concat(frames)
    slower = rows.filter(verdict="slower")
    return holdings.replace(COMPARISONS, rows).replace(REGRESSIONS, slower)


def _successive(holdings: Holdings) -> Iterator[tuple[str, Target, Target, str]]:
    """Each op's neighbouring versions, with a hash of all that their comparison depends on."""
    by_version: dict[tuple[str, str, str], dict[str, list[object]]] = {}
    for piece in holdings[PIECES].filter(COUNTS).sort("fingerprint").iter_rows(named=True):
        if targets.version_order(piece["framework_version"])[0]:
            versions = by_version.setdefault(
                (piece["op"], piece["hardware"], piece["framework"]), {}
            )
            state = [piece[key] for key in ("fingerprint", "error_rows", "timing_method", "status")]
            versions.setdefault(piece["framework_version"], []).append(state)
    for (op, *place), versions in sorted(by_version.items()):
        for old, new in pairwise(sorted(versions, key=targets.version_order)):
            inputs = ids.digest(_effective(versions[old]), _effective(versions[new]))
            yield op, Target(place[0], place[1], old), Target(place[0], place[1], new), inputs


def _effective(states: list[list[object]]) -> list[list[object]]:
    """As `targets.pieces_of` chooses. Being withdrawn changes no row, so the status is left out."""
    return [state[:-1] for state in ([s for s in states if s[-1] == "current"] or states)]


def _compared(
    lake: Lake, holdings: Holdings, op: str, base: Target, to: Target, inputs: str
) -> pl.DataFrame:
    comparison = compare(lake, holdings, op, Side(base), Side(to))
    pair = vars(to) | {"op": op, "base_version": base.framework_version, "inputs": inputs}
    # Two versions with no shape in common get a row too, which says so.
    nothing = [{"shapes": 0, "verdict": "unclear", "warning": "No shape has a partner."}]
    return COMPARISONS.frame(
        pair
        | row
        | {"dtype": "/".join(str(row[c]) for c in comparison.op.dtype_columns if c in row) or None}
        for row in comparison.verdicts or nothing
    )
