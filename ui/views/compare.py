"""Two versions, frameworks, devices or dtypes, shape by shape."""

from typing import Any

import altair as alt
import polars as pl
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from perflake.ui.components import charts, filters, names, release, source, tables, text, url
from perflake.ui.queries import kernels
from perflake.ui.queries.kernels import Table
from perflake.warehouse.analysis.compare import Comparison, Side, compare
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.words import counted, listed

EACH, ALL = "each dtype", "all shapes"
VERDICTS = {
    "slower": "slower",
    "unclear": "not clearly different",
    "same": "the same",
    "faster": "faster",
}
JUDGEMENT = ("verdict", "median_ratio", "ratio_low", "ratio_high", "shapes")


def pick_side(
    op: str, name: str, default: Target, place: DeltaGenerator
) -> tuple[Target, list[str]]:
    with place:
        target = filters.choice(name.title(), name, held[op], default, shown=names.target)
    return target, Table.of_target(snapshot, op, target).dtypes()


def pick() -> tuple[str, Side, Side]:
    places = st.columns([1.2, 2, 2, 1.1, 1.1])
    with places[0]:
        op = filters.choice("Op", "op", held, "gemm", shown=names.words)
    defaults = kernels.usual_pair(snapshot, op, held[op])
    base, base_dtypes = pick_side(op, "base", defaults[0], places[1])
    to, to_dtypes = pick_side(op, "to", defaults[1], places[2])
    # A default that stayed in the URL would go on filtering once the targets have changed.
    with places[3]:
        usual = base_dtypes[0] if base == to and len(base_dtypes) > 1 else EACH
        options = [EACH, *base_dtypes]
        base_dtype = filters.choice("Base dtype", "base_dtype", options, usual, remember=False)
    if base_dtype == EACH or not to_dtypes:
        return op, Side(base), Side(to)
    with places[4]:
        others = [dtype for dtype in to_dtypes if base != to or dtype != base_dtype] or to_dtypes
        to_dtype = filters.choice("To dtype", "to_dtype", others, base_dtype, remember=False)
    return op, Side(base, base_dtype), Side(to, to_dtype)


def summary(found: Comparison, base: Side, to: Side) -> str:
    """It names every dtype, the slowest first."""

    def size(row: dict[str, Any]) -> str:
        where = "" if to.dtype else f"in {found.dtype_of(row) or ALL} "
        return f"{where}({row['median_ratio']:.2f}× the time)"

    first, second = (
        f"{names.target(side.target)} {side.dtype or ''}".strip() for side in (base, to)
    )
    if base.target == to.target and to.dtype:
        first, second = base.dtype or "", f"{to.dtype} on {names.target(to.target)}"
    rows = sorted(found.verdicts, key=lambda row: -row["median_ratio"])
    outcomes = (
        f"{words} {listed(sizes)}"
        for verdict, words in VERDICTS.items()
        if (sizes := [size(row) for row in rows if row["verdict"] == verdict])
    )
    shapes = counted(sum(row["shapes"] for row in rows), "paired shape")
    caution = " The timing methods may differ." if any(row["warning"] for row in rows) else ""
    return f"Against {first}, {second} is {'; '.join(outcomes)}, over {shapes}.{caution}"


def show_map(found: Comparison) -> None:
    by_dtype = {found.dtype_of(row) or ALL: row for row in found.verdicts}
    sizes = [
        c
        for c in found.shape
        if found.pairs[c].dtype.is_integer() and found.pairs[c].n_unique() > 1
    ]
    if len(sizes) < 2:
        return
    st.header("Ratio by shape")
    places = st.columns([1, 1, 1, 2])
    with places[0]:
        worst = max(by_dtype, key=lambda dtype: by_dtype[dtype]["median_ratio"])
        row = by_dtype[filters.choice("Dtype", "dtype", by_dtype, worst)]
    with places[1]:
        across = filters.choice("Across", "across", sizes, found.op.axis, shown=names.column)
    with places[2]:
        down = filters.choice("Down", "down", [c for c in sizes if c != across], shown=names.column)
    pairs = found.pairs.drop_nulls("ratio").filter(
        True, *(pl.col(c).eq_missing(row[c]) for c in found.op.dtype_columns)
    )
    scale = alt.Scale(
        type="log",
        domain=[0.25, 1, 4],
        range=["#2166AC", "#F7F7F7", "#B2182B"],
        clamp=True,
        interpolate="lab",
    )
    legend = alt.Legend(values=[0.25, 0.5, 1, 2, 4], format="~f", gradientLength=300)
    colour = alt.Color(
        "ratio:Q",
        scale=scale,
        legend=legend,
        title="Time over the base's: blue is faster, red is slower",
    )
    cells = pairs.group_by(across, down).agg(pl.col("ratio").median(), shapes=pl.len())
    charts.draw(
        charts.heat_map(cells, across, down, colour, ("ratio", "shapes")),
        "ratios",
        300,
        has_source=False,
    )
    text.note("Each cell is the median over the other sizes.")


def show_worst(found: Comparison) -> None:
    st.header("Worst shapes")
    worst = pl.DataFrame(found.worst(5), schema=found.pairs.schema).sort("ratio", descending=True)
    if row := tables.show(worst, "worst_shapes", selectable=True):
        for side, latency in ((found.base, "base_ms"), (found.to, "to_ms")):
            shape = {name: row[name] for name in (*found.op.dtype_columns, *found.shape)}
            table = Table(snapshot, side.pieces)
            source.show(table.timing(shape | dict(side.dtypes), row[latency], like=row))
    else:
        text.note("Tick a row to see the source of both timings.")


snapshot = release.current()
if not (held := release.ask(kernels.targets_of)):
    text.empty("This release has no kernel tables to compare. Ingest some, or run a sweep.")
op, base, to = pick()
comparison = compare(snapshot, op, base, to)
if base == to:
    text.answer("Choose two different targets or dtypes.")
elif not comparison.verdicts:
    text.answer("These two have no shape in common. Try another target, or name a dtype for each.")
else:
    text.answer(summary(comparison, base, to))
    dtypes = comparison.op.dtype_columns
    st.header("Verdicts")
    text.note("A ratio is the time over the base's, with its 95% interval. Within 5% is the same.")
    tables.show(
        pl.DataFrame(comparison.verdicts), "verdicts", (*dtypes, *JUDGEMENT, "only_base", "only_to")
    )
    for warning in comparison.warnings():
        text.note(warning)
    show_map(comparison)
    st.header("Crossovers")
    if regions := comparison.regions():
        text.note("Where the verdict is not that of the whole dtype.")
        tables.show(pl.DataFrame(regions), "crossovers", (*dtypes, "region", *JUDGEMENT))
    else:
        text.note("None: the verdicts hold across all sizes.")
    show_worst(comparison)

url.link("Trends", "Every kernel that got slower with a new version")
