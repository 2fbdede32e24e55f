"""The trade between speed and throughput, the best options within limits, and their cost."""

import polars as pl
import streamlit as st

from perflake.ui.components import (
    charts,
    filters,
    frontiers,
    names,
    prices,
    ranking,
    release,
    source,
    tables,
    text,
    url,
)
from perflake.ui.components import runs as run_table
from perflake.ui.components.frontiers import OUTPUT
from perflake.ui.queries import runs, serving
from perflake.ui.queries.serving import Scope, View
from perflake.warehouse.analysis.serving import By, Limits, usual_basis
from perflake.warehouse.analysis.tally import RANKED_BY
from perflake.warehouse.catalog.relations.serving_views import BASES
from perflake.warehouse.words import counted

COST, ENERGY = "usd_per_million_output_tokens", "energy_per_token"
AXES = {OUTPUT: "Output per GPU", COST: "Cost", ENERGY: "Energy"}
RANKINGS: tuple[By, ...] = ("cost", "energy")
SET_UP = ("rank", "hardware", "gpu_count", "framework", "precision", "concurrency")
WHOLE = ("output_throughput", "prefill_throughput")
COSTS = (COST, "gpus_needed", "usd_per_hour", ENERGY, "power_scope")
NOTES = ("throughput_from", "flags", "checkpoint", "framework_version", "differs_in")


def fullest(points: pl.DataFrame, column: str) -> str | None:
    drawn = points.group_by(column).agg(pl.col("is_drawn").sum(), pl.len())
    ordered = drawn.sort("is_drawn", "len", column, descending=[True, True, False])
    return next(iter(ordered[column]), None)


def workload_of(key: str) -> str:
    return key.split(" | ", 1)[-1].removesuffix(" | whole requests").replace(" | ", ", ")


def ask_limits() -> tuple[float | None, float | None, float | None]:
    with places.pop(0):
        ttft = filters.amount("TTFT at most (ms)", "max_ttft_ms", "any", 100.0)
    with places.pop(0):
        speed = filters.amount("Speed at least (tok/s)", "min_speed", "any", 5.0)
    with places.pop(0):
        load = filters.amount("Load (output tok/s)", "load", "none", 1000.0, "To size a fleet for.")
    return ttft, speed, load


def show_ranking(family: str, points: pl.DataFrame, publishers: tuple[str, ...]) -> None:
    with places.pop(0):
        keys = points["comparability_key"].unique().sort()
        usual = fullest(points, "comparability_key")
        key = filters.choice("Workload (tokens)", "workload", keys, usual, workload_of)
    points, basis_place = points.filter(comparability_key=key), places.pop(0)
    limits = ask_limits()
    with places.pop(0):
        by = filters.choice("Rank by", "by", RANKINGS, shown=str.title, remember=False)
    with basis_place:
        basis = filters.choice(
            "Latency statistic",
            "basis",
            [basis for basis in BASES if basis in points["basis"]],
            usual_basis(points, by),
            help="Runs are ranked only against runs that report the same statistic.",
        )
    with places.pop(0):
        usual = ENERGY if by == "energy" else OUTPUT
        figure = filters.choice("Chart", "chart", AXES, usual, AXES.__getitem__, remember=False)

    scope = Scope(family, key, basis, publishers)
    view = release.ask(serving.view, scope, by, limits, release.own_prices({}))
    chart, side = st.columns([4, 1.1], gap="medium")
    with side:
        # A larger set-up may be costed by a larger instance, so a device can have several prices.
        costed = view.points.drop_nulls(["hardware", OUTPUT]).group_by("hardware")
        usual_prices = dict(costed.agg(pl.col("usd_per_gpu_hour").min()).rows())
        given = prices.ask(usual_prices) if usual_prices else {}
    view = release.ask(serving.view, scope, by, limits, release.own_prices(given))
    text.answer(*ranking.sentences(view))
    with chart:
        show_chart(view.points, figure, limits[1])
    show_options(view)
    show_over_time(release.ask(serving.days, scope), Limits(*limits))
    if (offers := release.ask(serving.offers, tuple(sorted(usual_prices)))).height:
        st.header("The lake's prices")
        text.note(
            "Each cloud's cheapest offers. A set-up is costed by your own price, or else by the "
            "cheapest offer on demand of an instance with as many GPUs, up to 8."
        )
        tables.show(offers, "prices", offers.drop("file_id", "source_row").columns)
    st.header("Every run of the model, in all workloads and sources")
    st.text("\n".join(view.tally.lines()))


def show_chart(points: pl.DataFrame, figure: str, min_speed: float | None) -> None:
    # Those who measure energy often give no speed per user.
    has_speeds = points.drop_nulls(figure)["user_speed"].count() or figure != ENERGY
    speed = "user_speed" if has_speeds else OUTPUT
    drawn, about = points.drop_nulls([speed, figure]), ""
    if figure == ENERGY and (drawn := drawn.drop_nulls("power_scope")).height:
        # The energy of GPUs cannot share an axis with that of whole systems.
        drawn = drawn.filter(power_scope=(whose := drawn["power_scope"].min()))
        about = f" The energy is that of {'the GPUs' if whose == 'gpus' else 'whole systems'}."
    if drawn.is_empty():
        text.note(f"No set-up has both a speed per user and a figure for {AXES[figure].lower()}.")
        return
    chart = frontiers.today(drawn, speed, figure, min_speed if has_speeds else None)
    charts.draw_with_source(chart, "pareto", 380)
    if lacking := points.height - drawn.height:
        about += f" Not drawn, for want of a figure: {lacking:,}."
    text.note(
        f"{'Up' if figure == OUTPUT else 'Down'} and right is better. Lines are each device's "
        f"frontier, and the ring is the best option. Click a point for its source.{about}"
    )


def show_options(view: View) -> None:
    def show(points: pl.DataFrame, name: str) -> None:
        figures = ("ttft_ms", "user_speed", OUTPUT, *(() if points[OUTPUT].count() else WHOLE))
        columns = (*SET_UP, *figures, *COSTS, *NOTES, "credit", "licence")
        tables.show(points, name, columns, identity="run_id", order="the best first")

    if (options := view.points.filter(outcome="qualified")).height:
        st.header("Best measured options")
        text.note(
            RANKED_BY.get(options["ranked_by"][0])
            or "Cheapest first; those without a price follow by output per GPU. Costs assume that "
            "the GPUs stay as busy as in the benchmark."
        )
        show(options, "options")
    if (unranked := view.points.filter(pl.col("outcome").is_in(ranking.UNRANKED))).height:
        st.header("Within the limits, but not ranked")
        show(unranked, "unranked")
    if view.provenance:
        text.note("\n".join(view.provenance))


def show_over_time(stood: pl.DataFrame, limits: Limits) -> None:
    days = stood.group_by("hardware").agg(pl.col("day").n_unique()).sort("day", "hardware")
    if not (followed := days.filter(pl.col("day") > 1)["hardware"].to_list()):
        return
    st.header("The frontier over time")
    with st.columns(4)[2]:
        device = filters.choice(
            "Frontiers of", "device", sorted(followed), followed[-1], names.device
        )
    left, right = st.columns(2, gap="large")
    with left:
        first = charts.draw(
            frontiers.best_by_day(serving.best_by_day(stood, limits)), "by_day", 280
        )
        text.note(
            "Each device's most productive set-up within the limits. A set-up stands as it was "
            "last measured, and runs without a date are left out."
        )
    with right:
        lines = serving.frontiers_by_day(stood.filter(hardware=device))
        second = charts.draw(frontiers.by_day(lines), "frontiers", 280)
        text.note(f"The frontier of {names.device(device)} as it stood on each of these days.")
    source.show(first)
    source.show(second)


if (every := release.ask(runs.every)).is_empty():
    text.empty(
        "This release has no serving runs. Ingest a folder of benchmark results.",
        "perflake ingest results/",
    )
points = release.ask(serving.choices)
places = [*st.columns([1.6, 1.6, 2, 1.1]), *st.columns(5)]
with places.pop(0):
    publishers = filters.several("Source", "source", every["publisher"].unique().sort(), "all")
if publishers:
    every, points = (one.filter(pl.col("publisher").is_in(publishers)) for one in (every, points))
if (families := every["model_family"].drop_nulls().unique().sort()).is_empty():
    text.answer(f"None of the {counted(every.height, 'run')} names its model, so none is ranked.")
else:
    with places.pop(0):
        usual_family = fullest(points, "model_family")
        family = filters.choice("Model", "model", families, usual_family, names.model)
    every, points = (one.filter(model_family=family) for one in (every, points))
    if points.height:
        show_ranking(family, points, publishers)
    else:
        text.answer(
            f"None of the {counted(every.height, 'run')} of {names.model(family)} can be ranked.",
            "The Runs page has each, with the reason.",
        )

if (apart := every.filter(pl.col("standing").is_in(["flagged", "not comparable"]))).height:
    st.header("Not comparable")
    text.note("These runs are in no ranking, and must not be ranked against each other either.")
    run_table.show(apart)
url.link("Runs", "Browse and search every run")
